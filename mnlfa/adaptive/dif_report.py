"""Write the folder of a DIF check, and its report."""

from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from mnlfa.adaptive.dif import DifCheck
from mnlfa.adaptive.recalibrating import FEWEST_FOR_SPECIFIC
from mnlfa.modelling.bifactor_report import proportions_chart
from mnlfa.modelling.scoring import beside_labels
from mnlfa.output_folder import OutputFolder
from mnlfa.reporting.chart import Chart
from mnlfa.reporting.page import write_report
from mnlfa.reporting.scatter import Cloud, scatter
from mnlfa.reporting.tables import tabulate
from mnlfa.spreadsheets import write_csv

FILES = "report.html", "items.csv", "scores.csv"


def save(
    check: DifCheck, folder: Path, labels: pd.DataFrame | None = None, command: str = ""
) -> list[Path]:
    items = check.items.reset_index()
    shown = items.drop(columns="flagged")
    noted = shown[items["item"].isin(check.noted.index)].sort_values("slope")
    tables = {
        "noted": tabulate("Items to look at.", noted),
        "slopes": tabulate("Every item.", shown),
    }
    fitted = {name: found for name, found in check.recalibrations.items() if found.fit}
    if fitted:
        loadings = next(iter(fitted.values())).loadings
        flagged = loadings[loadings.index.isin(check.flagged)].reset_index()
        tables["flagged_loadings"] = tabulate("Standardised loadings of flagged items.", flagged)
        tables["loadings"] = tabulate("Standardised loadings.", loadings.reset_index())
    scores = check.scores.reset_index(drop=True)
    labels = pd.DataFrame({"row": scores.index + 1}) if labels is None else labels
    with OutputFolder(folder, "dif", FILES).writing() as scratch:
        write_csv(items, scratch / "items.csv")
        write_csv(beside_labels(labels, scores), scratch / "scores.csv")
        for name, found in fitted.items():
            assert found.fit
            found.fit.save(scratch / f"{name.replace(' ', '_')}.json")
        write_report(
            Path(__file__).with_name("dif_report.html"),
            scratch,
            tables,
            _charts(check),
            title="DIF in a new population",
            check=check,
            fewest_for_specific=FEWEST_FOR_SPECIFIC,
            command=command,
        )
    return [folder / name for name in FILES]


def _charts(check: DifCheck) -> Iterator[tuple[str, Chart]]:
    if len(tested := check.items.dropna(subset="slope")):
        cloud = Cloud(
            "", tested["implied"], tested["slope"], check.flagged, check.settings["limit"]
        )
        caption = "Each tested item's slope. Those under the horizontal line are flagged."
        labels = "Slope that the original calibration implies", "Slope in the new sample"
        yield "slopes", scatter([cloud], *labels, tested.reset_index(), caption)
    if not (fitted := {name: found for name, found in check.recalibrations.items() if found.fit}):
        return
    clouds = [Cloud(name, f.scores["original"], f.scores["new"]) for name, f in fitted.items()]
    numbers = pd.concat([f.scores.add_suffix(f", {name}") for name, f in fitted.items()], axis=1)
    caption = "Scores of the new sample under the two calibrations, from the same items."
    yield "scores", scatter(clouds, "Original calibration", "New calibration", numbers, caption)

    clouds = [
        Cloud(
            name,
            found.loadings["primary original"],
            found.loadings["primary new"],
            found.loadings.index.intersection(check.flagged).tolist(),
        )
        for name, found in fitted.items()
    ]
    numbers = pd.concat({n: f.loadings for n, f in fitted.items()}, names=["items"]).reset_index()
    caption = "Standardised primary loadings. Each calibration has its own population's scale."
    yield "loadings", scatter(clouds, "Original calibration", "New calibration", numbers, caption)
    yield "proportions", proportions_chart([*fitted.values()][-1].proportions)
