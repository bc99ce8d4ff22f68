"""Evenly spaced nodes for the primary dimension and each subdomain, which all persons share."""

import math
from typing import NamedTuple

import numpy as np

from mnlfa.arrays import FloatArray, IntArray
from mnlfa.estimation.bifactor.units import NONE, PRIMARY, SPECIFIC, Part, Units
from mnlfa.estimation.lanes import WIDTH
from mnlfa.estimation.quadrature import Rule, step_for

_MAX_NODES = 1024


class Nodes(NamedTuple):
    primary: FloatArray
    counts: IntArray  # by subdomain: multiples of WIDTH
    specific: FloatArray  # (n_subdomains, most): the first ``counts`` of each row are in use
    log_weights: FloatArray  # of those


def lay_nodes(
    rule: Rule, items: IntArray, parameters: FloatArray, part: Part, margins: FloatArray
) -> Nodes | None:
    """Resolve the narrowest posterior. ``margins`` widen the primary and the specific nodes."""
    units = part.units
    own = items[units.entry_item]
    primary = parameters[own[:, PRIMARY]]
    specific = np.where(own[:, SPECIFIC] == NONE, 0, parameters[own[:, SPECIFIC]])
    # About the most that an answer can say of its predictor.
    weight = np.where((units.entry_answer > 0) & (units.entry_answer < own[:, -1]), 0.4, 0.25)
    by_primary, mixed, by_specific = _by_unit(
        units, weight * np.array([primary**2, primary * specific, specific**2])
    )
    left = part.membership @ (by_primary - mixed**2 / (1 + by_specific))
    reaches = math.sqrt(-2 * math.log(rule.negligible_density)) + 0.5 + margins

    def count(reach: float, information: FloatArray, loadings: FloatArray) -> int:
        step = step_for(rule, 0, information.max(initial=0), abs(loadings).max(initial=0))
        return WIDTH * math.ceil(min(2 * reach / step, 2 * _MAX_NODES) / WIDTH)

    counts = np.full(units.entry_starts.size - 1, WIDTH)
    for group in range(counts.size):
        loadings = specific[slice(*units.entry_starts[group : group + 2])]
        if loadings.any():
            information = by_specific[slice(*units.unit_starts[group : group + 2])]
            counts[group] = count(reaches[1], information, loadings)
    if max(n_primary := count(reaches[0], left, primary), counts.max()) > _MAX_NODES:
        return None
    nodes, log_weights = np.zeros((2, counts.size, counts.max()))
    for group, size in enumerate(counts):
        nodes[group, :size] = _spaced(reaches[1] if size > WIDTH else min(reaches[1], 4), size)
        log_weights[group, :size] = log_prior(nodes[group, :size])
    return Nodes(_spaced(reaches[0], n_primary), counts, nodes, log_weights)


def log_prior(nodes: FloatArray) -> FloatArray:
    return -(nodes**2) / 2 - math.log(np.exp(-(nodes**2) / 2).sum())


def _spaced(reach: float, count: int) -> FloatArray:
    return (np.arange(count) - (count - 1) / 2) * (2 * reach / count)


def _by_unit(units: Units, by_entry: FloatArray) -> FloatArray:
    offsets = np.repeat(units.entry_starts[:-1], np.diff(units.answer_starts[units.unit_starts]))
    if not offsets.size:
        return np.zeros((3, 0))
    return np.add.reduceat(by_entry[:, units.answers + offsets], units.answer_starts[:-1], axis=1)
