"""The rule for integrating over eta: evenly spaced nodes, laid afresh for each batch.

The integrands are smooth and die away, so the trapezoid rule converges geometrically. Its step
must resolve the narrowest posterior and the steepest item curve. Nodes are added on either side
of the prior mean for as long as anyone's posterior has mass there.
"""

import math
from typing import NamedTuple

from mnlfa.compiled import helper
from mnlfa.estimation import lanes
from mnlfa.estimation.lanes import Lanes

# Each of these three leaves an error of about 1e-6 in one person's log-likelihood, at most.
STEP_IN_POSTERIOR_SDS = 1.2
STEP_IN_LOGITS = 1.4
NEGLIGIBLE_LOG_DENSITY = -15.0

MAX_NODES = 4096
CENTRE = MAX_NODES // 2


class Grid(NamedTuple):
    """A normal prior and its nodes. Node ``CENTRE`` sits on the mean."""

    mean: float
    sd: float
    step: float


@helper
def lay_grid(mean: float, logvar: float, max_information: float, max_loading: float) -> Grid:
    sd = math.exp(0.5 * logvar)
    narrowest_posterior = 1 / math.sqrt(max_information + 1 / (sd * sd))
    step = min(STEP_IN_POSTERIOR_SDS * narrowest_posterior, STEP_IN_LOGITS / max_loading)
    return Grid(mean, sd, step)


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
