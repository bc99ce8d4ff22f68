"""Write the workflow's folder, and its report."""

import json
from pathlib import Path

import pandas as pd
import tomli_w

from mnlfa.data.names import find_columns
from mnlfa.ida.cautions import cautions
from mnlfa.ida.figures import all_figures
from mnlfa.ida.plan import spell_term
from mnlfa.ida.tables import all_tables
from mnlfa.ida.workflow import Result
from mnlfa.modelling.scoring import beside_labels
from mnlfa.output_folder import OutputFolder
from mnlfa.reporting.page import write_report
from mnlfa.spreadsheets import write_csv

FILES = "report.html", "scores.csv", "fit.json", "parameters.csv", "model.toml", "calibration.csv"


def save(
    result: Result, folder: Path, labels: pd.DataFrame | None = None, command: str = ""
) -> list[Path]:
    """``labels`` say who each row is. By default they are the plan's ID, study and time."""
    data, fit, plan = result.data, result.built.fit, result.data.plan

    def columns(*names: str) -> pd.DataFrame:
        positions = find_columns(names, data.frame.columns.tolist())
        return data.frame.iloc[:, list(dict.fromkeys(positions.values()))]

    labels = columns(plan.id, plan.study, plan.time) if labels is None else labels
    definition = fit.structure.definition
    calibration = columns(
        plan.id, plan.study, plan.time, *definition.other_columns, *definition.items
    )
    flagged = result.description.flags["item"][:1].tolist()
    with OutputFolder(folder, "ida", FILES).writing() as scratch:
        fit.save(scratch / "fit.json")
        write_csv(fit.parameters.reset_index(), scratch / "parameters.csv")
        write_csv(beside_labels(labels, result.scores), scratch / "scores.csv")
        write_csv(calibration[data.in_calibration], scratch / "calibration.csv")
        result.built.model.save(scratch / "model.toml")
        write_report(
            Path(__file__).with_name("report.html"),
            scratch,
            all_tables(result),
            all_figures(result),
            title=plan.title,
            result=result,
            cautions=list(cautions(result)),
            term_names=list(map(spell_term, plan.terms)),
            drop_line=f"drop_items = {json.dumps(flagged, ensure_ascii=False)}",
            model=(scratch / "model.toml").read_text(encoding="utf-8"),
            plan_text=tomli_w.dumps(plan.model_dump(exclude_defaults=True) | {"seed": plan.seed}),
            command=command,
        )
    return [folder / name for name in FILES]
