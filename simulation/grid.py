"""Cross factors into cells, and pick cells out again."""

import itertools
from collections.abc import Iterable, Sequence

from mnlfa.errors import InputError, suggest
from simulation.study import Cell, Factors, Level, Levels


def cross(factors: Factors) -> list[Levels]:
    return [dict(zip(factors, row, strict=True)) for row in itertools.product(*factors.values())]


def select(cells: Sequence[Cell], factors: Factors, where: Iterable[str]) -> list[Cell]:
    """Keep the cells that meet every ``FACTOR=LEVEL[,LEVEL]``."""
    wanted = parse_where(factors, where)
    if not (chosen := [cell for cell in cells if meets(cell.levels, wanted)]):
        raise InputError("--where names only cells that the design leaves out. Name others.")
    return chosen


def meets(levels: Levels, wanted: Factors) -> bool:
    return all(levels[factor] in wanted[factor] for factor in wanted)


def parse_where(factors: Factors, where: Iterable[str]) -> dict[str, list[Level]]:
    """Read conditions like ``FACTOR=LEVEL[,LEVEL]``. Repeats of a factor add up."""
    wanted: dict[str, list[Level]] = {}
    for condition in where:
        factor, equals, levels = (part.strip() for part in condition.partition("="))
        try:
            if not equals:
                raise InputError("write FACTOR=LEVEL, or FACTOR=LEVEL,LEVEL for several.")
            found = [find_level(factors, factor, text.strip()) for text in levels.split(",")]
        except InputError as error:
            raise InputError(f"--where {condition}: {error}") from None
        wanted.setdefault(factor, []).extend(found)
    return wanted


def find_level(factors: Factors, factor: str, spelling: Level) -> Level:
    """Return the level of ``factor`` that is spelt so."""
    for level in levels_of(factors, factor):
        if _is_spelt(level, spelling):
            return level
    raise InputError(f'{factor} has no level "{spelling}". {suggest(spelling, factors[factor])}')


def levels_of(factors: Factors, factor: object) -> Sequence[Level]:
    if not isinstance(factor, str) or factor not in factors:
        raise InputError(f'"{factor}" is not a factor. {suggest(factor, factors)}')
    return factors[factor]


def _is_spelt(level: Level, spelling: Level) -> bool:
    """Compare numbers by value, so that .33 is 0.33, and text exactly."""
    try:
        return level == (spelling if isinstance(level, str) else float(spelling))
    except ValueError:
        return False
