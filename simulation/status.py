"""What a results folder holds and lacks, from its parts' footers. It is safe on a live run."""

import shlex
from collections import Counter, defaultdict
from dataclasses import dataclass
from functools import reduce
from operator import and_
from typing import Any

from simulation.grid import select
from simulation.shares import Share, split
from simulation.storage.folder import Results, Survey
from simulation.study import describe, describe_extent

_CELLS_SHOWN = 5


@dataclass(frozen=True)
class Status:
    """The fields of ``run-sim status --json``. Counts are of replications, but for ``failed``."""

    name: str
    cells: int
    replications: int  # of each cell
    complete: bool
    done: int
    missing: int
    failed: dict[str, dict[str, int]]  # fits, by scoring and status
    damaged: list[str]
    incomplete_cells: list[dict[str, Any]]  # each has "levels" and "missing"
    missing_shards: list[int]
    shard_commands: list[str]
    command: str | None  # finishes the whole study


def status_of(results: Results, survey: Survey) -> Status:
    manifest = results.manifest
    missing = _count_missing(split(results, manifest.cells, manifest.replications, 1)[1], survey)
    failed: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for footer in survey.footers["fits"].values():
        for method, counts in footer.failed.items():
            failed[method].update(counts)

    def command(replications: int, *options: str) -> str:
        folder = [str(results.path / results.manifest.design_file), "--out", str(results.path)]
        return shlex.join(["run-sim", "run", *folder, "--reps", str(replications), *options])

    shard_commands = {}
    if missing and (sharding := manifest.sharding):
        cells = select(manifest.cells, manifest.factors, sharding.where)
        where = [f"--where={condition}" for condition in sharding.where]
        for number, share in split(results, cells, sharding.replications, sharding.count).items():
            if _count_missing(share, survey):
                shard = "--shard", f"{number}/{sharding.count}"
                shard_commands[number] = command(sharding.replications, *where, *shard)

    complete = not missing and not survey.damaged
    return Status(
        name=manifest.name,
        cells=len(manifest.cells),
        replications=manifest.replications,
        complete=complete,
        done=len(manifest.cells) * manifest.replications - missing.total(),
        missing=missing.total(),
        failed={
            method: dict(sorted(failed[method].items())) for method in manifest.cells[0].methods
        },
        damaged=[str(damage) for damage in survey.damaged],
        incomplete_cells=[
            {"levels": dict(cell.levels), "missing": missing[cell.key]}
            for cell in manifest.cells
            if missing[cell.key]
        ],
        missing_shards=list(shard_commands),
        shard_commands=list(shard_commands.values()),
        command=None
        if complete
        else command(manifest.replications, *(["--verify"] if survey.damaged else [])),
    )


def _count_missing(share: Share, survey: Survey) -> Counter[str]:
    missing = Counter[str]()
    for part, reps in share:
        missing[part.cell.key] += (
            part.mask(reps) & ~reduce(and_, survey.done(part).values())
        ).bit_count()
    return +missing


def spell_status(status: Status) -> str:
    total = status.done + status.missing
    lines = [
        f"{status.name}: {describe_extent(status.cells, status.replications)}",
        f"Done      {status.done:,} ({100 * status.done // total}%)",
        f"Missing   {status.missing:,}",
    ]
    for cell in status.incomplete_cells[:_CELLS_SHOWN]:
        lines.append(f"  {cell['missing']:>7,}  {describe(cell['levels'])}")
    if len(status.incomplete_cells) > _CELLS_SHOWN:
        lines.append(f"           and {len(status.incomplete_cells) - _CELLS_SHOWN} more cells")
    lines.append(
        f"Failed    {sum(sum(counts.values()) for counts in status.failed.values()):,} fits"
    )
    for method, counts in status.failed.items():
        lines += [f"  {count:>7,}  {method}: {name}" for name, count in counts.items()]
    lines += [f"Damaged   {damage}" for damage in status.damaged]
    if status.shard_commands:
        lines += ["These shards are unfinished:", *(f"  {line}" for line in status.shard_commands)]
    lines.append(f"To finish everything:\n  {status.command}" if status.command else "Complete.")
    return "\n".join(lines)
