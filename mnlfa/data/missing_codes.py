"""Notice numbers such as -999 that stand for a missing value and were not declared."""

import re
from collections.abc import Collection, Sequence

import numpy as np

from mnlfa.data.columns import Code, Column, spell
from mnlfa.errors import InputError

# Such as 9, 77, 98, 999, 996, -1, -9, -66, -99.9 and -9999.
_USUAL_CODE = re.compile(r"-\d|-?([5-9])\1+(\.\1+)?|-?9+[0-8]|-?9*[789](\.9+)?")
_MOST_CODES = 6
# The tail of a count can end in one of these by chance, but seldom does so more than twice.
_OFTEN_REAL, _MOST_BY_CHANCE = {7, 8, 9, 55, 66, *range(90, 97)}, 2


def check_for_missing_codes(
    column: Column, ordered: Sequence[float], allowed: Collection[Code], *, is_scale: bool = False
) -> None:
    """Refuse usual codes that stand far from the other ``ordered`` distinct values.

    ``is_scale`` is for categories, which leave few gaps.
    """
    for sign, values in (-1, ordered), (1, ordered[::-1]):
        if (
            is_scale
            and len(values) > 2
            and _is_off_scale(values)
            and not _is_allowed(values[0], allowed)
        ):
            raise _refuse(column, values[0])
        for last, code in enumerate(values[: min(_MOST_CODES, len(values) - 1)]):
            if sign * code < 0 or not _is_usual(code, allowed):
                break
            # Codes at the other end are no part of the real range either.
            rest = list(values[last + 1 :])
            while len(rest) > 1 and abs(rest[-1]) > 66 and _is_usual(rest[-1], allowed):
                rest.pop()
            is_rare = code in _OFTEN_REAL and (column.values == code).sum() <= _MOST_BY_CHANCE
            if _breaks_scale(code, rest) if is_scale else _stands_apart(code, rest) and not is_rare:
                raise _refuse(column, values[0])


def check_range(
    column: Column, low: float, high: float, allowed: Collection[Code], *, is_count: bool = False
) -> None:
    """Refuse values in new data that are far outside those of the fit. No row affects another."""
    values = column.numbers()
    for value in np.unique(values[(values < low) | (values > high)]).tolist():
        nearest, farthest = (low, high) if value < low else (high, low)
        rest = [nearest, (low + high) / 2, farthest]
        is_code = _is_usual(value, allowed) and _stands_apart(value, rest)
        is_stray = is_far(value, low, high, 20 if is_count else 3) and not _is_allowed(
            value, allowed
        )
        if is_stray or (is_code and not (is_count and value in _OFTEN_REAL)):
            raise column.refuse(
                value,
                f"which is far outside the {low:g} to {high:g} of the fit",
                f"{column.if_missing(value)}If the units are right and it is real, allow it with "
                "--extrapolate, or extrapolate=True.",
            )


def is_far(value: float, low: float, high: float, widths: float = 3) -> bool:
    return max(low - value, value - high) > widths * (high - low)


def _is_usual(value: float, allowed: Collection[Code]) -> bool:
    return bool(_USUAL_CODE.fullmatch(spell(value))) and not _is_allowed(value, allowed)


def _is_allowed(value: float, allowed: Collection[Code]) -> bool:
    return spell(value) in map(spell, allowed)


def _is_off_scale(values: Sequence[float]) -> bool:
    """Say whether the first value, whatever it is, can hardly be a category beside the others."""
    gap, span = abs(values[0] - values[1]), abs(values[-1] - values[1])
    return gap > max(span, 3) or (values[0] == -1 and values[1] == 0 and values[-1] > 1)


def _breaks_scale(code: float, rest: Sequence[float]) -> bool:
    """``rest`` are the other values, the nearest first."""
    gap = abs(code - rest[0])
    return bool(gap > abs(np.diff(rest)).max()) if len(rest) > 1 else gap > 5


def _stands_apart(code: float, rest: Sequence[float]) -> bool:
    gap, span, is_only_negative = abs(code - rest[0]), abs(rest[-1] - rest[0]), code < 0 <= rest[0]
    if abs(code) < 9:  # too common as a real value to judge, unless all else is far and positive
        return is_only_negative and len(rest) > 2 and rest[0] > 1 and gap > span / 4
    return gap > max(span, 3) or (is_only_negative and (code < -9 or gap > span / 20))


def _refuse(column: Column, code: float) -> InputError:
    return column.refuse(
        code,
        "which looks like a code for a missing value",
        f"If it is one, declare it in the model: missing = [{spell(code)}]. If it is a real value, "
        f"say so: not_missing = [{spell(code)}].",
    )
