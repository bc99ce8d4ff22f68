"""Find a model's columns among a table's, whatever their letter case and stray spaces."""

import re
import unicodedata
from collections.abc import Collection, Iterable, Sequence
from functools import lru_cache

from mnlfa.errors import InputError, closest

_NAMES_SHOWN = 8


class AbsentColumnError(InputError):
    """A table lacks a column that was asked for."""


def plain(name: object) -> str:
    return _plain_text(str(name))


@lru_cache(maxsize=1 << 14)
def _plain_text(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text).split()).casefold()


def once_each(names: Iterable[str]) -> list[str]:
    return list({plain(name): name for name in names}.values())


def find_columns(wanted: Iterable[str], names: Sequence[object]) -> dict[str, int]:
    """Return the position of each wanted column."""
    positions: dict[str, list[int]] = {}
    for position, name in enumerate(names):
        positions.setdefault(plain(name), []).append(position)
    found, absent = {}, []
    for name in wanted:
        candidates = positions.get(plain(name), [])
        if len(candidates) > 1:
            exact = [position for position in candidates if names[position] == name]
            if len(exact) != 1:
                places = " and ".join(str(position + 1) for position in candidates)
                raise InputError(f'columns {places} are both named "{name}". Rename one of them.')
            candidates = exact
        if candidates:
            found[name] = candidates[0]
        else:
            absent.append(name)
    if absent:
        others = [name for position, name in enumerate(names) if position not in found.values()]
        guess = f'Did you mean "{close}"? ' if (close := closest(absent[0], others)) else ""
        raise AbsentColumnError(
            f"there is no column named {some(absent)}. {guess}The columns are {some(names)}. Mend "
            "the name, or for an item that was not asked add an empty column."
        )
    return found


def matching(pattern: str, names: Sequence[str]) -> list[int]:
    """Return the positions of the names that a pattern means. A star stands for any text."""
    first, *others = map(re.escape, plain(pattern).split("*"))
    # Each piece is taken at its first place, which keeps matching linear.
    middle = "".join(f"(?>.*?{piece})" for piece in others[:-1])
    matcher = re.compile(first + middle + "".join(f".*{last}" for last in others[-1:]))
    return [position for position, name in enumerate(names) if matcher.fullmatch(plain(name))]


def count_named(wanted: Collection[str], cells: Iterable[object]) -> int:
    """Count the wanted names, which must be ``plain`` already, among a row's cells."""
    return len({plain(cell) for cell in cells}.intersection(wanted))


def some(values: Sequence[object]) -> str:
    """List the first few values, in quotes."""
    rest = f" and {len(values) - _NAMES_SHOWN:,} more" if len(values) > _NAMES_SHOWN else ""
    return ", ".join(f'"{str(value)[:40]}"' for value in values[:_NAMES_SHOWN]) + rest
