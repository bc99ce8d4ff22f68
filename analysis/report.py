"""Write a results folder's summary, tables, figures and page."""

from pathlib import Path

from rich.console import Console

from analysis import tables
from analysis.claims import check_claims
from analysis.figures.drawing import NEAREST, report_views
from analysis.figures.saving import figure_drawer
from analysis.freshness import distrust_report, record_report, sources_of_report
from analysis.headline import headline, incomparable, tally, terminal_headline
from analysis.messages import messages_table
from analysis.meta_models import fit_meta_models
from analysis.page import describe_extent, prepare_page
from analysis.source import Source
from mnlfa.atomic import atomic_writer, write_text
from mnlfa.reporting.tables import Table
from mnlfa.spreadsheets import write_csv
from simulation.storage.folder import Results
from simulation.study import describe


def write_report(
    results: Results, width: int, cores: int, design_text: str | None = None
) -> tuple[str, list[str]]:
    """Return the headline, as text of this width, and the files written within the folder.

    ``design_text`` is the design to show, if it is not the folder's own.
    """
    distrust_report(results)
    sources, source, folder = sources_of_report(results), Source(results), results.path
    with figure_drawer(cores) as drawer:
        if source.summary.empty:
            record_report(results, "", [], "")
            return "No rows are stored yet.", []
        for name in "tables", "figures":
            (folder / name).mkdir(exist_ok=True)
        drawer.start(views := report_views(source), folder / "figures")
        written, made = _write_summaries(source), _make_tables(source)
        for name, table in made.items():
            written += table.save(folder / "tables" / name)
        page = prepare_page(source, made, design_text)
        figures = drawer.finish()
    write_text(folder / "report.html", page(figures))
    written = [folder / "report.html", *written, *(f for figure in figures for f in figure.files)]

    remarks = [
        f"{name} shows the nearest slice that was run: "
        + describe({factor: found[0] for factor, found in view.spec.where.items()})
        for name, view in views.items()
        if view.remark == NEAREST
    ]
    if warning := incomparable(source):
        remarks.insert(0, warning.strip())
    if "messages" in made:
        commonest = made["messages"].numbers[:3].itertuples(index=False)
        remarks += [f"{method}, {count:,} times: {text}" for method, _, text, count in commonest]
    if source.plan.claims:
        remarks.insert(0, f"Published findings: {tally(made['claims'].numbers['verdict'])}")
    text = "\n".join(
        [*_spell_headline(source, made["headline"], width), *([""] if remarks else []), *remarks]
    )
    files = [path.relative_to(folder).as_posix() for path in written]
    record_report(results, sources, files, text)
    return text, files


def _write_summaries(source: Source) -> list[Path]:
    folder = source.results.path
    with atomic_writer(parquet := folder / "summary.parquet") as file:
        source.summary.to_parquet(file, index=False)
    frames = {
        folder / "summary.csv": source.summary,
        folder / "tables" / "differences.csv": source.differences,
    }
    for path, frame in frames.items():
        write_csv(frame, path)
    return [parquet, *frames]


def _make_tables(source: Source) -> dict[str, Table]:
    effects = fit_meta_models(source.summary, source.factors)
    specs = tables.usual_tables(source) | source.plan.tables
    return {name: tables.measure_table(source, spec) for name, spec in specs.items()} | {
        "headline": headline(source),
        "failures": tables.failures_table(source, source.failures, ["scoring"]),
        "failures_by_cell": tables.failures_table(
            source, source.failures, [*source.factors, "scoring"]
        ),
        "meta_models": tables.largest_effects_table(source, effects),
        **({"messages": messages_table(source)} if source.manifest.runs_code else {}),
        **({"claims": check_claims(source)} if source.plan.claims else {}),
    }


def _spell_headline(source: Source, table: Table, width: int) -> list[str]:
    console = Console(width=width, color_system=None, markup=False, emoji=False)
    with console.capture() as capture:
        console.print(terminal_headline(table.numbers))
    title = f"{source.manifest.name}: {describe_extent(source)}" + " (partial)" * source.is_partial
    title += ", counting those that every scoring could use" * (source.usable == "common")
    return [title, "", *(line.rstrip() for line in capture.get().splitlines())]
