"""The rule for integrating over eta: evenly spaced nodes, laid afresh for each batch.

The integrands are smooth and die away, so the trapezoid rule converges geometrically. Its step
must resolve the narrowest posterior and the steepest item curve. Nodes are added on either side
for as long as anyone's posterior has mass there.
"""

import math
from typing import NamedTuple

from mnlfa.compiled import helper
from mnlfa.estimation import lanes
from mnlfa.estimation.lanes import Lanes


class Rule(NamedTuple):
    """How fine and how wide a grid must be."""

    step_in_error_sds: float  # of measurement, where the test is most precise
    step_in_prior_sds: float
    step_in_logits: float
    negligible_density: float  # as a share of a posterior's peak


# Every reported number comes from FINE, which errs by about 1e-7 in a person's log-likelihood.
# The other two, with about 60% and 35% of its nodes, only help the search on its way.
FINE, MEDIUM, ROUGH = range(3)
RULES = Rule(1.05, 0.8, 1.1, 3e-8), Rule(1.5, 0.95, 1.7, 1e-5), Rule(2.15, 1.3, 2.7, 2e-3)

MAX_NODES = 4096
CENTRE = MAX_NODES // 2
# Keeps a batch's working arrays in the processor's cache, however many persons share covariates.
MAX_BATCH_ROWS = 128


class Grid(NamedTuple):
    """A normal prior and its nodes. Node ``CENTRE`` sits on the mean."""

    mean: float
    sd: float
    step: float
    negligible_density: float


@helper
def lay_grid(
    rule: Rule, mean: float, logvar: float, max_information: float, max_loading: float
) -> Grid:
    sd = math.exp(0.5 * logvar)
    precision = max_information / rule.step_in_error_sds**2 + 1 / (rule.step_in_prior_sds * sd) ** 2
    step = min(1 / math.sqrt(precision), rule.step_in_logits / max_loading)
    return Grid(mean, sd, step, rule.negligible_density)


def step_for(rule: Rule, logvar: float, max_information: float, max_loading: float) -> float:
    """Return the step of ``lay_grid``, outside a kernel."""
    grid = lay_grid.py_func(rule, 0, logvar, max_information, max(max_loading, 1e-9))  # type: ignore[attr-defined]
    return float(grid.step)


@helper
def eta_at(grid: Grid, node: int) -> float:
    return grid.mean + (node - CENTRE) * grid.step


@helper
def eta_from(grid: Grid, node: int) -> Lanes:
    """Return eta at ``node`` and at the nodes that follow it."""
    return eta_at(grid, node) + lanes.positions() * grid.step


@helper
def z_from(grid: Grid, node: int) -> Lanes:
    """Return the same nodes as ``eta_from``, in prior standard deviations from the mean."""
    return (lanes.positions() + float(node - CENTRE)) * (grid.step / grid.sd)


@helper
def log_node_width(grid: Grid) -> float:
    """Return what turns -z ** 2 / 2 into the log of a node's prior probability."""
    return math.log(grid.step / (grid.sd * math.sqrt(2 * math.pi)))
