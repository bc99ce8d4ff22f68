"""The work of the commands that read and write files."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pandas as pd

from mnlfa.command import command_line, console
from mnlfa.data.columns import as_code
from mnlfa.data.files import DataFile, Options, read_file
from mnlfa.data.names import once_each
from mnlfa.errors import InputError
from mnlfa.modelling.definition import Definition
from mnlfa.modelling.hypotheses import PARAMETER_COLUMNS
from mnlfa.modelling.model import Model
from mnlfa.modelling.saving import load, read_saved
from mnlfa.modelling.scoring import COLUMNS, beside_labels, check_method
from mnlfa.output_folder import OutputFolder
from mnlfa.replacing import check_folder, check_table, refuse
from mnlfa.spreadsheets import write_csv

_FIT_FILES = "fit.json", "parameters.csv", "scores.csv"


def fit(
    data: Path,
    model_file: Path,
    out: Path,
    se: str,
    cluster: str | None,
    method: str,
    keep: Sequence[str],
    options: Options,
) -> None:
    model = Model.from_file(model_file)
    check_method(method, model.definition)
    saved, parameters, scores = (out / name for name in _FIT_FILES)
    check_folder(out)
    check_table(parameters, PARAMETER_COLUMNS)
    report = OutputFolder(out, "fit", ["report.html"] * bool(model.definition.groups))
    if has_report := bool(model.definition.groups or report.is_in_use):
        report.check()
    if saved.exists():
        try:
            read_saved(saved)
        except InputError:
            raise refuse(saved) from None
    found = _read(data, model.definition, keep, options, scores, [cluster] if cluster else [])
    with blaming(data, model_file):
        result = model.fit(found.frame, se=se, cluster=cluster)
    out.mkdir(parents=True, exist_ok=True)
    scores.unlink(missing_ok=True)  # an earlier fit's must not stand beside this one
    result.save(saved)
    write_csv(result.parameters.reset_index(), parameters)
    console.print(str(result.summary()), "", saved, parameters, sep="\n")
    if has_report:
        with report.writing() as scratch:  # which also clears an earlier fit's
            if model.definition.groups and result.status == "converged":
                from mnlfa.modelling.bifactor_report import write_bifactor_report

                write_bifactor_report(result, found.frame, scratch, command_line())
                console.print(out / "report.html")
    result.check_converged()
    with blaming(data):
        _write_scores(found, result.scores(found.frame, method), scores)


def score(
    data: Path, fit_file: Path, out: Path, keep: Sequence[str], options: Options, **how: Any
) -> None:
    result = load(fit_file)
    result.check_converged()
    check_method(how["method"], result.structure.definition)
    check_folder(out.parent)
    if out.suffix.lower() not in (".csv", ".txt", ""):
        raise InputError(f"--out {out}: scores are written as CSV. End the name with .csv")
    found = _read(data, result.structure.definition, keep, options, out)
    with blaming(data):
        table = result.scores(found.frame, **how)
    out.parent.mkdir(parents=True, exist_ok=True)
    _write_scores(found, table, out)


def regress(
    data: Path, fit_file: Path, formula: str, out: Path | None, options: Options, **how: Any
) -> None:
    from mnlfa.modelling import regressing
    from mnlfa.modelling.regression_formula import RegressionFormula

    result = load(fit_file)
    result.check_converged()
    definition = result.structure.definition
    if out:
        check_folder(out.parent)
        check_table(out, regressing.COLUMNS)
    others = once_each(
        [*RegressionFormula(formula, result.structure).columns, *definition.other_columns]
    )
    labels = [
        name for name in (how["cluster"] or result.outcome.cluster, *definition.id[:1]) if name
    ]
    found = read_file(data, list(definition.items), others, [], options, texts=labels)
    with blaming(data):
        regression = result.regress(formula, found.frame, **how)
    console.print(str(regression))
    if out:
        out.parent.mkdir(parents=True, exist_ok=True)
        write_csv(regression.coefficients.reset_index(), out)
        console.print("", out, sep="\n")


def plot(fit_file: Path, out: Path, by: Sequence[str], items: Sequence[str]) -> None:
    from mnlfa.modelling.plots import MAX_PANELS

    result, values = load(fit_file), {}
    check_folder(out)
    for condition in by:
        name, _, listed = condition.partition("=")
        values[name.strip()] = [as_code(value) for value in listed.split(",") if value.strip()]
    charts = (
        {}
        if result.structure.definition.groups
        else {"information": result.plot_information(values)}
    )
    items = items or list(result.structure.items)
    for page, start in enumerate(range(0, len(items), MAX_PANELS), 1):
        charts["items" if page == 1 else f"items_{page}"] = result.plot_items(
            values, items[start : start + MAX_PANELS]
        )
    for name, chart in charts.items():
        check_table(numbers := out / f"{name}.csv", chart.numbers.columns.tolist())
        for picture in numbers.with_suffix(".png"), numbers.with_suffix(".pdf"):
            if picture.exists() and not numbers.exists():
                raise refuse(picture)
    out.mkdir(parents=True, exist_ok=True)
    for name, chart in charts.items():
        console.print(*chart.save(out / name), sep="\n")


def _read(
    path: Path,
    definition: Definition,
    keep: Sequence[str],
    options: Options,
    scores: Path,
    texts: Sequence[str] = (),
) -> DataFile:
    """Read the data, and check that their scores can go where they are asked for."""
    items, covariates = list(definition.items), definition.other_columns
    found = read_file(path, items, covariates, definition.id, options, keep, texts)
    check_table(scores, COLUMNS, found.names)
    if scores.exists() and scores.samefile(path):
        raise refuse(scores)
    if found.n_empty_rows:
        console.print(f"{path}: {found.n_empty_rows:,} empty rows were skipped.")
    return found


def _write_scores(found: DataFile, scores: pd.DataFrame, path: Path) -> None:
    write_csv(beside_labels(found.labels, scores), path)
    notes = scores["note"].value_counts(sort=False)
    unscored = "".join(
        f"; {count:,} not: {note}" for note, count in notes.items() if note and count
    )
    console.print(f"{path} ({notes['']:,} of {len(scores):,} rows scored{unscored})")


@contextmanager
def blaming(data: Path, model_file: Path | None = None) -> Iterator[None]:
    """Put the data's file name on errors that have none."""
    try:
        yield
    except InputError as error:
        is_placed = model_file is not None and str(error).startswith(f"{model_file}:")
        raise InputError(str(error) if is_placed else f"{data}: {error}") from None
