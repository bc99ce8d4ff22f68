"""One column of a DataFrame as numbers or as labels, with its missing values as NaN."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from mnlfa.arrays import BoolArray, FloatArray
from mnlfa.data.names import plain
from mnlfa.data.text_numbers import MISSING_MARKS
from mnlfa.errors import InputError

Code = float | str
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?")
_TRUTH = {"false": 0.0, "true": 1.0}


@dataclass(frozen=True)
class Column:
    name: str
    values: FloatArray  # numbers, or else places in ``labels``
    labels: list[Code] | None = None
    is_categorical: bool = False  # pandas had it so, and ``labels`` are in its order
    is_ordered: bool = False

    def only(self, rows: BoolArray) -> "Column":
        """Return the column with the other rows missing, so that rows keep their numbers."""
        return replace(self, values=np.where(rows, self.values, np.nan)).simplified()

    def simplified(self) -> "Column":
        """Return the column as numbers, if that is all that its labels spell."""
        is_text = self.labels is None or any(isinstance(code, str) for code in self.distinct())
        return self if is_text or self.is_categorical else Column(self.name, self.numbers())

    def distinct(self) -> list[Code]:
        found = np.unique(self.values).tolist()
        found = found[:-1] if found and np.isnan(found[-1]) else found
        return found if self.labels is None else [self.labels[int(place)] for place in found]

    def keys(self) -> np.ndarray:
        """Return each row's code in the form that compares equal, or None."""
        found = self.distinct()
        places = np.nan_to_num(self.places(found, "codes"), nan=-1).astype(np.intp)
        return np.array([*map(key, found), None], object)[places]

    def numbers(self, remedy: str = "") -> FloatArray:
        if self.labels is None:
            return self.values
        for code in self.distinct():
            if isinstance(code, str):
                raise self.refuse(code, "which is not a number", self.if_missing(code) + remedy)
        return self._recode([np.nan if isinstance(code, str) else code for code in self.labels])

    def places(self, codes: Sequence[Code], kind: str) -> FloatArray:
        """Return each value's place among ``codes``."""
        if self.labels is None and codes == [*range(len(codes))]:
            values = self.values
            if not ((values < 0) | (values >= len(codes)) | (values > np.floor(values))).any():
                return values
        index, found = {key(code): place for place, code in enumerate(codes)}, self.distinct()
        for code in found:
            if key(code) not in index:
                problem = f"which is not one of its {kind} ({', '.join(map(spell, codes))})"
                raise self.refuse(code, problem, f"Recode it. {self.if_missing(code)}")
        if self.labels is not None:
            return self._recode([index.get(key(code), np.nan) for code in self.labels])
        return np.array([*(index[code] for code in found), np.nan])[
            np.searchsorted(found, self.values)
        ]

    def refuse(self, code: Code, problem: str, remedy: str) -> InputError:
        rows = np.flatnonzero(self.values == (self.labels.index(code) if self.labels else code))
        where = f"in {rows.size:,} rows, first in" if rows.size > 1 else "in 1 row,"
        return InputError(
            f"{self.name} holds {spell(code, quoted=True)} {where} data row {rows[0] + 1:,}, "
            f"{problem}. {remedy}".strip()
        )

    def if_missing(self, code: Code) -> str:
        return f"If it marks a missing value, declare it: missing = [{spell(code, quoted=True)}]. "

    def _recode(self, by_label: Sequence[float]) -> FloatArray:
        return np.array([*by_label, np.nan])[np.nan_to_num(self.values, nan=-1).astype(np.intp)]


def read_numbers(name: str, values: FloatArray, missing: Collection[Code]) -> Column:
    if numeric := [code for code in map(as_code, missing) if not isinstance(code, str)]:
        # Stata and others keep single precision, in which -99.9 is another number.
        values = np.where(np.isin(values, [*numeric, *map(_single, numeric)]), np.nan, values)
    column = Column(name, values)
    if (is_infinite := np.isinf(values)).any():
        raise column.refuse(values[is_infinite][0], "which is not finite", "Mend or remove it.")
    return column


def read_column(
    name: str, series: "pd.Series[Any]", missing: Collection[Code], real: Collection[Code] = ()
) -> Column:
    if series.dtype.kind in "mM":
        raise InputError(f"{name} holds dates or times. Give it as a number, such as years.")
    if series.dtype.kind in "biuf":
        return read_numbers(name, series.to_numpy(float, na_value=np.nan), missing)

    absent = {key(as_code(code)) for code in (*missing, *MISSING_MARKS)} - set(map(key, real))
    is_categorical = isinstance(series.dtype, pd.CategoricalDtype)
    places, found = (
        (series.cat.codes, series.cat.categories) if is_categorical else pd.factorize(series)
    )
    # Spellings that differ only in letter case or spaces are one label.
    codes = [as_code(value) for value in found]
    spelling: dict[Code, Code] = {}
    for code in codes if is_categorical else sorted(codes, key=str):
        if key(code) not in absent:
            spelling.setdefault(key(code), code)
    index = {label: place for place, label in enumerate(spelling)}
    values = np.array([*(index.get(key(code), np.nan) for code in codes), np.nan])[places]
    is_ordered = is_categorical and bool(series.cat.ordered)
    return Column(name, values, list(spelling.values()), is_categorical, is_ordered).simplified()


def as_code(value: object) -> Code:
    """Return a number if the value is one or spells one, and else its tidied text."""
    text = " ".join(str(value).split())
    return float(text) if _NUMBER.fullmatch(text.lower()) else _TRUTH.get(text.lower(), text)


def key(code: Code) -> Code:
    return plain(code) if isinstance(code, str) else code


def spell(code: Code, *, quoted: bool = False) -> str:
    if isinstance(code, str):
        return f'"{code}"' if quoted else code
    is_single = not float(code).is_integer() and code == _single(code)
    return str(np.float32(code)) if is_single else f"{code:.15g}"


def _single(number: float) -> float:
    return float(np.float32(number)) if abs(number) < 1e38 else number
