"""Read an item bank from a saved fit, or from a table of item parameters."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from mnlfa.data.coding import MAX_CATEGORIES, ItemCoding
from mnlfa.data.columns import read_column
from mnlfa.data.files import Options, read_file
from mnlfa.data.names import plain, some
from mnlfa.errors import InputError, suggest
from mnlfa.estimation.extremes import MAX_LOADING
from mnlfa.modelling.bank import Bank, Wording
from mnlfa.modelling.definition import Definition
from mnlfa.modelling.fit import Fit
from mnlfa.modelling.saving import load
from mnlfa.modelling.structure import Structure
from mnlfa.settings import naming_keys

_TEXTS = "group", "text", "labels"
_NUMBER = re.compile(r"loading|specific_loading|a|lowest|(intercept|b|d)\d*")
_OTHER_MODELS = re.compile(r"a\d+|c|g|u|guess.*|specific.*")
_MAX_INTERCEPT = 100

Source = Bank | Fit | pd.DataFrame | str | Path


def read_bank(source: Source, wording: str | Path | None = None, **options: Any) -> Bank:
    """Take a fit, a fit.json, or a table or file of item parameters.

    ``wording`` is a table with the columns item, text and labels. ``options`` are those of
    ``Model.read``.
    """
    if isinstance(source, str | Path) and Path(source).suffix.lower() == ".json":
        source = load(source)
    if isinstance(source, str | Path):
        table = _read(path := Path(source), Options(**options))
        try:
            source = _from_table(table)
        except InputError as error:
            raise InputError(f"{path}: {error}") from None
    if isinstance(source, pd.DataFrame):
        source = _from_table(source if source.index.name != "item" else source.reset_index())
    bank = source.bank if isinstance(source, Fit) else source
    if wording is None:
        return bank
    return replace(bank, wording=_wording(_read(Path(wording), Options(**options)), bank.structure))


def _read(path: Path, options: Options) -> pd.DataFrame:
    names = read_file(path, [], ["item"], [], options).names
    numbers = [n for n in names if _NUMBER.fullmatch(plain(n)) or _OTHER_MODELS.fullmatch(plain(n))]
    texts = [name for name in names if plain(name) in _TEXTS]
    found = read_file(path, [], ["item", *numbers], ["item"], options, texts)
    return found.labels.join(found.frame[numbers])


def _from_table(table: pd.DataFrame) -> Bank:
    table = table.rename(columns=plain).reset_index(drop=True)
    if others := list(
        filter(_OTHER_MODELS.fullmatch, table.columns.drop("specific_loading", errors="ignore"))
    ):
        raise InputError(
            f"the columns {some(others)} belong to another model or layout. Give each item a "
            "`loading`, and any `group` and `specific_loading`. There is no guessing parameter."
        )
    if "item" not in table or not len(table) or "" in (names := _texts(table, "item")):
        raise InputError("every row needs a name in the column `item`. Give one row for each item.")
    for name in pd.Series(names)[pd.Series(names).map(plain).duplicated()]:
        raise InputError(f'the item "{name}" is there twice. Keep one.')

    def numbers(*spellings: str, default: float = np.nan) -> np.ndarray:
        found = [read_column(s, table[s], ()).numbers() for s in spellings if s in table]
        if len(found) > 1:
            raise InputError(f"the columns {some(spellings)} mean the same. Keep one.")
        return np.nan_to_num(found[0], nan=default) if found else np.full(len(table), default)

    loadings, specific = numbers("loading", "a"), numbers("specific_loading", default=0)
    kinds = {m[1] for name in table if (m := re.fullmatch(r"(intercept|b|d)\d*", str(name)))}
    if len(kinds) != 1 or ("b" in kinds and specific.any()):
        raise InputError(
            "give the thresholds as columns intercept1, intercept2, ... or, in a bank without "
            "specific loadings, as difficulties b1, b2, ..."
        )
    kind = kinds.pop()
    later = (numbers(f"{kind}{k}") for k in range(2, MAX_CATEGORIES + 1))
    thresholds = np.column_stack([numbers(kind, f"{kind}1"), *later])
    thresholds = -loadings[:, None] * thresholds if kind == "b" else thresholds
    return _assemble(table, names, loadings, specific, thresholds, numbers("lowest", default=0))


def _assemble(
    table: pd.DataFrame,
    names: Sequence[str],
    loadings: np.ndarray,
    specific: np.ndarray,
    thresholds: np.ndarray,
    lowest: np.ndarray,
) -> Bank:
    items, values, groups = {}, dict[str, float](), dict[str, list[str]]()
    spellings: dict[str, str] = {}
    for row, (name, group) in enumerate(zip(names, _texts(table, "group"), strict=True)):
        own = thresholds[row, : np.count_nonzero(~np.isnan(thresholds[row]))]
        problems = {
            f"needs a loading, within {MAX_LOADING:g} of 0": not abs(loadings[row]) <= MAX_LOADING
            or abs(specific[row]) > MAX_LOADING,
            "has a specific loading and no group": specific[row] and not group,
            f"needs thresholds from the first on, within {_MAX_INTERCEPT} logits of 0": not own.size
            or not (abs(own) < _MAX_INTERCEPT).all(),
            "has thresholds out of order: intercepts fall, and difficulties rise": (
                np.diff(own) >= 0
            ).any(),
        }
        for problem in filter(problems.get, problems):
            raise InputError(f'the item "{name}", in data row {row + 1}, {problem}. Mend that row.')
        codes = (lowest[row] + np.arange(own.size + 1)).tolist()
        items[name] = ItemCoding(family="ordinal" if own.size > 1 else "binary", codes=codes)
        numbers = range(1, own.size + 1) if own.size > 1 else [""]
        values |= {f"{name}.intercept{k}": v for k, v in zip(numbers, own, strict=True)}
        values |= {f"{name}.loading": loadings[row], f"{name}.specific_loading": specific[row]}
        if group:
            groups.setdefault(spellings.setdefault(plain(group), group), []).append(name)
    with naming_keys("the bank"):
        definition = Definition(items={n: item.family for n, item in items.items()}, groups=groups)
    structure = Structure(definition, items, {})
    estimates = np.array([values[name] for name in structure.names.all])
    return Bank(structure, estimates, _wording(table, structure))


def _wording(table: pd.DataFrame, structure: Structure) -> dict[str, Wording]:
    table, known, found = table.rename(columns=plain), {plain(n): n for n in structure.items}, {}
    for name, text, listed in zip(
        *(_texts(table, c) for c in ("item", "text", "labels")), strict=True
    ):
        if plain(name) not in known:
            raise InputError(f'"{name}" is not in the bank. {suggest(name, structure.items)}')
        labels = tuple(label.strip() for label in listed.split("|")) if listed else ()
        coding = structure.items[known[plain(name)]]
        if labels and len(labels) != (count := len(coding.listed)):
            raise InputError(
                f'"{name}" has {len(labels)} labels for {count} codes. Part them with |'
            )
        found[known[plain(name)]] = Wording(text, labels)
    return found


def _texts(table: pd.DataFrame, name: str) -> list[str]:
    cells = table.get(name, [None] * len(table))
    texts = ["" if pd.isna(cell) else str(cell).strip() for cell in cells]
    return [text * (name != "group" or plain(text) not in ("na", "nan", ".")) for text in texts]
