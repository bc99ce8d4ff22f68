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
from mnlfa.data.names import AbsentColumnError, plain, some
from mnlfa.errors import InputError, suggest
from mnlfa.estimation.extremes import MAX_LOADING
from mnlfa.modelling.bank import Bank, Wording
from mnlfa.modelling.definition import Definition
from mnlfa.modelling.fit import Fit
from mnlfa.modelling.saving import load
from mnlfa.modelling.structure import Structure
from mnlfa.settings import naming_keys

_TEXTS = "item", "group", "text", "labels"
_NUMBER = re.compile(r"loading|specific_loading|a|lowest|(intercept|b|d)([1-9]\d*)?")
_OTHER_MODELS = re.compile(r"ak?\d+|[bd]0|intercept0|c|g|u|guess.*")
# As R's mirt and catR name them.
_ALIASES = {"subdomain": "group", "a1": "a", "alphaj": "a"} | {
    f"betaj{k}": f"b{k}" for k in range(1, 50)
}
_NO_EFFECT = {"g": 0, "c": 0, "u": 1}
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
    table = _read(Path(wording), Options(**options)).rename(columns=plain)
    if not {"text", "labels"} & set(table):
        raise InputError(f"{wording} has no column `text` or `labels`. Add one.")
    return replace(bank, wording={**bank.wording, **_wording(table, bank.structure)})


def _read(path: Path, options: Options) -> pd.DataFrame:
    """The items' names are in `item`, or in a first column with no heading, as R writes them."""
    landmarks = ["item", "loading", "a", "a1", "alphaj"]
    try:
        names = read_file(path, landmarks, [], [], options, needs_all_items=False).names
    except AbsentColumnError:
        raise InputError(
            f"{path} has no column `item` or `loading`. Give the fit.json that `mnlfa fit` wrote, "
            "or a table with a row for each item."
        ) from None
    texts = [name for name in names if _ALIASES.get(plain(name), plain(name)) in _TEXTS]
    others = [name for name in names if plain(name) and name not in texts]
    found = read_file(path, [], others or texts, [], options, texts)
    labels = (
        found.labels
        if "item" in map(plain, texts)
        else found.labels.rename(columns={"row": "item"})
    )
    return labels.join(found.frame[others].drop(columns=labels.columns, errors="ignore"))


def _known_columns(table: pd.DataFrame) -> pd.DataFrame:
    """A column of parameters that was passed over would leave another model than the user's."""
    table = table.rename(columns=lambda name: _ALIASES.get(plain(name), plain(name)))
    for name in table.columns[table.columns.duplicated()]:
        raise InputError(f'two columns mean "{name}". Keep one.')
    for name in table.columns.difference(list(_TEXTS)):
        values = pd.to_numeric(table[name], errors="coerce").dropna()
        is_harmless = name in _NO_EFFECT and (values == _NO_EFFECT[name]).all()
        is_parameter = _OTHER_MODELS.fullmatch(name) or (values % 1).any()
        if is_parameter and not (_NUMBER.fullmatch(name) or is_harmless):
            raise InputError(
                f'the column "{name}" seems to be a parameter of another model or layout. Remove '
                "it, or rename it as loading, specific_loading or intercept1, intercept2, ... "
                "Items are graded or binary, with no guessing."
            )
    return table.reset_index(drop=True)


def _from_table(table: pd.DataFrame) -> Bank:
    table = _known_columns(table)
    if "item" not in table or not len(table) or "" in (names := _texts(table, "item")):
        raise InputError("every row needs a name in the column `item`. Give one row for each item.")
    for name in pd.Series(names)[pd.Series(names).map(plain).duplicated()]:
        raise InputError(f'the item "{name}" is there twice. Keep one.')

    def numbers(*spellings: str, default: float = np.nan) -> np.ndarray:
        found = [read_column(s, table[s], ()).numbers() for s in spellings if s in table]
        if (np.isfinite(found).sum(axis=0) > 1).any():
            raise InputError(f"the columns {some(spellings)} mean the same. Keep one.")
        given = np.fmax.reduce([np.full(len(table), np.nan), *found])
        return np.where(np.isnan(given), default, given)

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
            "has thresholds out of order: intercepts fall, and difficulties go as the loading": (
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
