"""The work of ``mnlfa cat`` and ``mnlfa dif``."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import pandas as pd

from mnlfa.adaptive import terminal
from mnlfa.adaptive.bank_file import read_bank
from mnlfa.adaptive.batch import run_batch
from mnlfa.adaptive.choosing import Rules
from mnlfa.adaptive.dif import check_dif
from mnlfa.adaptive.forms import make_forms
from mnlfa.adaptive.one_person import AdaptiveTest
from mnlfa.command import command_line, console
from mnlfa.data.columns import as_code
from mnlfa.data.files import DataFile, Options, read_file
from mnlfa.data.names import some
from mnlfa.errors import InputError
from mnlfa.modelling.bank import Bank
from mnlfa.modelling.commands import blaming
from mnlfa.modelling.scoring import beside_labels
from mnlfa.output_folder import OutputFolder
from mnlfa.spreadsheets import write_csv

_BATCH_FILES = "scores.csv", "steps.csv", "exposure.csv", "summary.csv"


def take(
    bank: Bank,
    state: Path | None,
    seed: int | None,
    rules: dict[str, Any],
) -> None:
    if state and state.exists():
        test = AdaptiveTest.load(state, bank)
        if Rules.of(test.rules.model_dump() | rules) != test.rules:
            raise InputError(f"{state} was begun under other rules. Leave those options out.")
        console.print(f"Going on from {state}, which holds {len(test.answers)} answers.")
    else:
        test = AdaptiveTest(bank, seed, **rules)
    terminal.take(test, state)


def batch(
    bank_file: Path,
    data: Path | None,
    n_persons: int,
    out: Path,
    seed: int,
    rules: dict[str, Any],
    keep: Sequence[str],
    missing: Sequence[str],
    options: Options,
) -> None:
    bank, folder = (
        read_bank(bank_file, **asdict(options) | {"sheet": None}),
        OutputFolder(out, "batch", _BATCH_FILES),
    )
    Rules.of(rules)
    folder.check(bank_file, *filter(None, [data]))
    found = _read(data, bank, keep, missing, options) if data else None
    with blaming(data or bank_file):
        result = run_batch(bank, found.frame if found else n_persons, seed, **rules)
    labels = pd.DataFrame({"row": result.persons.index + 1})
    labels = labels.join(found.labels.drop(columns="row", errors="ignore")) if found else labels
    tables = (
        beside_labels(labels, result.persons),
        result.steps,
        result.exposure.reset_index(),
        result.summary.astype(float).rename_axis("measure").reset_index(name="value"),
    )
    with folder.writing() as scratch:
        for name, table in zip(_BATCH_FILES, tables, strict=True):
            write_csv(table, scratch / name)
    console.print(str(result), "", *(out / name for name in _BATCH_FILES), sep="\n")


def forms(
    bank: Bank,
    n_forms: int,
    length: int,
    below: float,
    out: Path,
    seed: int,
    rules: dict[str, Any],
) -> None:
    (folder := OutputFolder(out, "forms", ["forms.csv"])).check()
    exposure = run_batch(bank, 1000, seed, **rules).exposure["exposure"]
    if len(items := exposure.index[exposure <= below].tolist()) < length:
        raise InputError(
            f"only {len(items)} items have an exposure of at most {below:g}. Raise --exposure, or "
            "lower --length."
        )
    table = make_forms(items, n_forms, length, seed)
    with folder.writing() as scratch:
        write_csv(table, scratch / "forms.csv")
    counts = table["item"].value_counts()
    console.print(
        f"{len(counts)} items with an exposure of at most {below:g} are each in "
        f"{' or '.join(map(str, sorted(set(counts))))} of {n_forms} forms. For each to get 80 "
        f"answers, give a form to {-(-80 // counts.min()) * n_forms:,} persons.",
        out / "forms.csv",
        sep="\n",
    )


def dif(
    data: Path,
    bank_file: Path,
    out: Path,
    keep: Sequence[str],
    missing: Sequence[str],
    options: Options,
    **how: Any,
) -> None:
    from mnlfa.adaptive.dif_report import FILES, save  # slow to import

    bank = read_bank(bank_file, **asdict(options) | {"sheet": None})
    OutputFolder(out, "dif", FILES).check(data, bank_file)
    found = _read(data, bank, keep, missing, options)
    with console.status("") as status:
        with blaming(data):
            check = check_dif(bank, found.frame, progress=status.update, **how)
        status.update("Writing the report")
        paths = save(check, out, found.labels, command_line())
    console.print(str(check), "", *paths, sep="\n")


def _read(
    path: Path, bank: Bank, keep: Sequence[str], missing: Sequence[str], options: Options
) -> DataFile:
    console.print(str(bank))
    others = bank.structure.definition.other_columns
    found = read_file(path, bank.items, others, [], options, keep, needs_all_items=False)
    if absent := [item for item in bank.items if item not in found.frame]:
        console.print(f"{path} has no column for {len(absent)} of the bank's items: {some(absent)}")
    codes = [as_code(code) for code in missing]
    return replace(found, frame=found.frame.mask(found.frame.isin([*codes, *missing])))
