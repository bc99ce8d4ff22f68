"""Which replications a run is asked for: some cells, a number of each, and perhaps one shard."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from mnlfa.errors import InputError
from simulation.storage.folder import Results
from simulation.storage.parts import Part
from simulation.study import Cell

MAX_TOTAL_REPLICATIONS = 50_000_000

Share = list[tuple[Part, range]]


class Shard(NamedTuple):
    number: int  # from 1
    of: int


WHOLE = Shard(1, 1)


def parse_shard(text: str) -> Shard:
    match = re.fullmatch(r"\s*(\d+)\s*/\s*(\d+)\s*", text)
    if not match or not 1 <= int(match[1]) <= int(match[2]):
        raise InputError(f"--shard {text}: write I/N with I from 1 to N, as in 2/4.")
    return Shard(int(match[1]), int(match[2]))


def check_size(n_cells: int, replications: int) -> None:
    if n_cells * replications > MAX_TOTAL_REPLICATIONS:
        raise InputError(
            f"{n_cells:,} cells x {replications:,} replications is over the limit of "
            f"{MAX_TOTAL_REPLICATIONS:,}. Lower --reps, or the design's replications."
        )


def split(
    results: Results, cells: Sequence[Cell], replications: int, count: int
) -> dict[int, Share]:
    """Cut the work into ``count`` shards of equal cost. Returns those that get any, by number.

    The parts are laid end to end, and the line is cut evenly. Early replications come first, so a
    run that stops has some of every cell. Cells go by their hashed keys, which mixes cheap and dear
    ones and does not depend on the order of the design file.
    """
    parts = [part for cell in cells for part in results.parts(cell, replications)]
    parts.sort(key=lambda part: (part.reps.start, part.cell.key))
    # Whole microseconds, so that every machine makes exactly the same cuts.
    costs = {cell.key: max(1, round(1e6 * cell.seconds)) for cell in cells}
    total, position = replications * sum(costs.values()), 0
    shares: dict[int, Share] = {}
    for part in parts:
        cost, reps = (
            costs[part.cell.key],
            range(part.reps.start, min(part.reps.stop, replications + 1)),
        )
        while reps:
            number = 1 + position * count // total
            fitting = -((position * count - number * total) // (cost * count))
            taken, reps = reps[:fitting], reps[fitting:]
            shares.setdefault(number, []).append((part, taken))
            position += cost * len(taken)
    return shares
