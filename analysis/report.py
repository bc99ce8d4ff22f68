"""Write a results folder's summary and figures."""

from rich.console import Console

from analysis.figures import bar_chart, nearest_slice
from analysis.freshness import distrust_report, record_report, sources_of_report
from analysis.headline import headline
from analysis.summary import summarise, summarise_fits, write_summary
from mnlfa.plot_style import save_figure
from simulation.storage.folder import Results
from simulation.study import describe


def write_report(results: Results, width: int) -> tuple[str, list[str]]:
    """Return the headline, as text of this width, and the files written within the folder."""
    distrust_report(results)
    manifest, sources, summary = results.manifest, sources_of_report(results), summarise(results)
    if summary.empty:
        record_report(results, "", [], "")
        return "No rows are stored yet.", []
    files = [path.name for path in write_summary(summary, results.path)]
    fits = summarise_fits(results)

    stored = fits.groupby("cell")["fits"].max()
    title = f"{manifest.name}: {len(stored)} of {len(manifest.cells)} cells, "
    title += f"{stored.sum():,} replications"
    console = Console(width=width, color_system=None, markup=False, emoji=False)
    with console.capture() as table:
        console.print(headline(summary, fits))
    lines = [title + (" (partial)" if summary["partial"].any() else ""), ""]
    lines += [line.rstrip() for line in table.get().splitlines()]

    for name, figure in manifest.report["figures"].items():
        (results.path / "figures").mkdir(exist_ok=True)
        save_figure(bar_chart(summary, manifest, figure), results.path / "figures" / name)
        files += [f"figures/{name}.png", f"figures/{name}.pdf"]
        if (where := nearest_slice(summary, figure["where"])) != figure["where"]:
            lines.append(f"{name} shows the nearest slice that was run: {describe(where)}")
    record_report(results, sources, files, "\n".join(lines))
    return "\n".join(lines), files
