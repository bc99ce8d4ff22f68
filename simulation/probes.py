"""A few known results, which show whether an upgrade has changed the numbers."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from simulation.storage.parts import Part
from simulation.storage.rows import Rows
from simulation.streams import Streams
from simulation.study import CONVERGED, Cell, Study
from simulation.tasks import Task

Probes = dict[str, tuple[float, float]]

_CELLS = 3
_CHEAP_SECONDS = 0.05
# Processors differ in their last bits, which now and then ends a search one step sooner.
LOGLIK_TOLERANCE = 0.01
TOLERANCE_IN_SES = 0.005


def probe_tasks(cells: Sequence[Cell], known: Probes) -> list[Task]:
    """Return tasks for replication 0, which no study uses, of a few cheap cells."""
    probed = {name.split()[1] for name in known}
    ranked = sorted(
        cells, key=lambda c: (c.key not in probed, max(c.seconds, _CHEAP_SECONDS), c.key)
    )
    cheap = (c for c in ranked[1:_CELLS] if c.seconds <= _CHEAP_SECONDS and not c.runs_code)
    chosen = [ranked[0], *cheap]
    return [Task(Part(cell, range(1)), [0], cell.methods) for cell in chosen]


def known_draws(study: Study) -> Probes:
    stream = Streams(study.seed, "probe", 0)("probe")
    draws = {"uniform": stream.random(), "normal": stream.standard_normal()}
    return {f"the {kind} draw": (value, 1e-12) for kind, value in draws.items()}


def tolerance_of(row: Mapping[str, Any]) -> float:
    return float(
        TOLERANCE_IN_SES * (row["se"] if _has_se(row) else 1e-3 * max(abs(row["estimate"]), 1))
    )


def _has_se(row: Mapping[str, Any]) -> bool:
    return 0 < (row["se"] or 0) < math.inf


def known_results(cell: Cell, rows: Rows) -> Probes:
    probes = {}
    for fit in rows.fits.to_pylist():
        probes[f"probe {cell.key} {fit['scoring']} converged"] = (
            float(fit["status"] == CONVERGED),
            0.0,
        )
        if fit["status"] == CONVERGED and fit["loglik"] is not None:
            probes[f"probe {cell.key} {fit['scoring']} loglik"] = fit["loglik"], LOGLIK_TOLERANCE
    for row in rows.estimates.to_pylist():
        name = f"probe {cell.key} {row['scoring']} {row['regression']} {row['term']}"
        for column in ("estimate", "se") if _has_se(row) else ("estimate",):
            probes[f"{name} {column}"] = row[column], tolerance_of(row)
    return probes
