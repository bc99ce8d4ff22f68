"""Do one replication again: show its fits, compare them with the stored rows, export its data."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd
from rich.console import Console

from mnlfa.atomic import write_text
from mnlfa.errors import InputError
from simulation.design import load_study
from simulation.display import plain_table
from simulation.grid import select
from simulation.probes import LOGLIK_TOLERANCE, tolerance_of
from simulation.storage.columns import ESTIMAND, INFERENCE, MESSAGE, TABLES, stored_columns
from simulation.storage.folder import Results
from simulation.storage.manifest import first_difference, manifest_for, package_versions
from simulation.storage.parts import Part
from simulation.streams import Streams
from simulation.study import CONVERGED, CRASHED, Cell, Study, describe
from simulation.tasks import Task, carry_out

Records = dict[str, list[dict[str, Any]]]  # rows, by table


def replay(
    results: Results, where: Sequence[str], rep: int, export: Path | None, console: Console
) -> bool:
    """Replay a replication, and return whether it agrees with what is stored."""
    study = load_study(results.design_path())
    if difference := first_difference(results.manifest, manifest_for(study, 1)):
        raise InputError(f"{results.design_path()} has been edited: {difference}. Undo the change.")
    cell = _one_cell(study, where)
    first = rep - (rep - 1) % results.manifest.reps_per_part
    part = Part(cell, range(first, first + results.manifest.reps_per_part))
    stored: Records = {}
    for table in TABLES:
        found = results.read_part(table, part, stored_columns(table, runs_code=cell.runs_code))
        stored[table] = [row for row in found[0].to_pylist() if row["rep"] == rep] if found else []

    console.print(
        f"{study.name}: replication {rep}" + (f" of {describe(cell.levels)}" if cell.levels else "")
    )
    inspection = study.inspect(cell, Streams(study.seed, cell.key, rep)) if study.inspect else None
    if export:
        if inspection is None:
            raise InputError(
                "--export: this replication's data are not a table. Let `generate` return a "
                "DataFrame."
            )
        _export(inspection.data, export, console)
    if any(fit["status"] == CRASHED for fit in stored["fits"]):
        console.print("This replication ended its workers, and may end this process too.")

    rows = carry_out(Task(part, [rep], cell.methods), study.prepare, study.seed, package_versions())
    fresh: Records = {table: getattr(rows, table).to_pylist() for table in TABLES}
    _show(fresh, inspection.parameters() if inspection else {}, console)

    differences = list(_differences(stored, fresh))
    if not stored["fits"]:
        console.print("This replication is not stored, so there is nothing to compare.")
    elif differences:
        console.print("It DIFFERS from the stored rows:", *differences, sep="\n  ")
    elif all(row in fresh[table] for table in TABLES for row in stored[table]):
        console.print("It matches the stored rows exactly.")
    else:
        console.print("It matches the stored rows, but for digits that differ between machines.")
    return not differences


def _one_cell(study: Study, where: Sequence[str]) -> Cell:
    cells = select(study.cells, study.factors, where)
    open_factors = [f for f in study.factors if len({cell.levels[f] for cell in cells}) > 1]
    if open_factors:
        example = " ".join(f"--where {factor}={cells[0].levels[factor]}" for factor in open_factors)
        raise InputError(
            f"That leaves {len(cells)} cells. Name one level of each factor, as in: {example}"
        )
    return cells[0]


def _export(data: Mapping[str, Any], path: Path, console: Console) -> None:
    for_mplus = path.suffix.lower() == ".dat"
    text = pd.DataFrame(data).to_csv(
        index=False, header=not for_mplus, lineterminator="\n", na_rep="." * for_mplus
    )
    if path.exists() and (path.is_dir() or path.read_bytes() != text.encode()):
        raise InputError(f"--export {path}: it exists. Remove it, or give another name.")
    path.parent.mkdir(parents=True, exist_ok=True)
    write_text(path, text)
    console.print(
        f"Its data are in {path}" + (f". In Mplus: NAMES = {' '.join(data)};" if for_mplus else "")
    )


def _show(rows: Records, parameters: dict[str, dict[str, float]], console: Console) -> None:
    def spell(value: object) -> str:
        return "" if value is None else f"{value:.4f}" if isinstance(value, float) else str(value)

    if parameters:
        table = plain_table(["parameter"], list(parameters))
        widest_first = sorted(parameters.values(), key=len, reverse=True)
        for name in dict.fromkeys(name for estimates in widest_first for name in estimates):
            table.add_row(name, *(spell(estimates.get(name)) for estimates in parameters.values()))
        console.print("", table)
    for name, labels, numbers in [
        ("fits", ["scoring", "status"], ["loglik", "iterations", "true_score_r"]),
        ("estimates", list(ESTIMAND), ["truth", "estimate", "se", "p_value"]),
    ]:
        table = plain_table(labels, numbers)
        for row in rows[name]:
            table.add_row(*(spell(row[column]) for column in labels + numbers))
        console.print("", table)
    console.print(
        *(f"\n{fit['scoring']}: {fit[MESSAGE]}" for fit in rows["fits"] if fit.get(MESSAGE))
    )


def _differences(stored: Records, fresh: Records) -> Iterator[str]:
    fits = {fit["scoring"]: fit for fit in fresh["fits"]}
    for old in stored["fits"]:
        new = fits[old["scoring"]]
        if new["status"] != old["status"]:
            yield f"{old['scoring']}: status was {old['status']} and is now {new['status']}"
        elif (
            old["status"] == CONVERGED
            and abs((new["loglik"] or 0) - (old["loglik"] or 0)) > LOGLIK_TOLERANCE
        ):
            yield f"{old['scoring']}: loglik was {old['loglik']:.4f} and is now {new['loglik']:.4f}"
    estimates = {" ".join(row[key] for key in ESTIMAND): row for row in fresh["estimates"]}
    for old in stored["estimates"]:
        name = " ".join(old[key] for key in ESTIMAND)
        for column in INFERENCE[:2]:
            now = estimates.get(name, {}).get(column)
            if old[column] is not None and (
                now is None or abs(now - old[column]) > tolerance_of(old)
            ):
                yield f"{name}: {column} was {old[column]} and is now {now}"
