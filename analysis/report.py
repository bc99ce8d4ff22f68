"""Write a results folder's summary and figures, and print the headline."""

from rich.console import Console

from analysis.figures import bar_chart, nearest_slice
from analysis.headline import headline
from analysis.summary import summarise, summarise_fits, write_summary
from mnlfa.plot_style import save_figure
from simulation.storage.folder import Results
from simulation.study import describe


def write_report(results: Results, console: Console) -> None:
    manifest, summary = results.manifest, summarise(results)
    if summary.empty:
        return
    files = write_summary(summary, results.path)
    fits = summarise_fits(results)

    stored, planned = (
        fits.groupby("cell")["fits"].min(),
        len(manifest.cells) * manifest.replications,
    )
    extent = f"{len(stored)} of {len(manifest.cells)} cells, {stored.sum():,} replications"
    console.print(f"\n{manifest.name}: {extent}{'' if stored.sum() == planned else ' (partial)'}\n")
    console.print(headline(summary, fits))
    console.print(f"\nSummary   {'  '.join(map(str, files))}")

    folder = results.path / "figures"
    for name, figure in manifest.report["figures"].items():
        folder.mkdir(exist_ok=True)
        save_figure(bar_chart(summary, manifest, figure), folder / name)
        where = nearest_slice(summary, figure["where"])
        remark = "" if where == figure["where"] else f"  (of the nearest slice: {describe(where)})"
        console.print(f"Figure    {folder / name}.png, .pdf{remark}")
