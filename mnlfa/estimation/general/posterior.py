"""Posteriors of eta for one batch. Every family's is log-concave, which the searches rely on."""

import math

import numpy as np

from mnlfa.arrays import FloatArray
from mnlfa.compiled import routine
from mnlfa.estimation import lanes
from mnlfa.estimation.families import dispatch
from mnlfa.estimation.families.base import ORDINAL
from mnlfa.estimation.general.answers import Answers
from mnlfa.estimation.general.workspace import (
    BY_U,
    BY_W,
    LOGLIK,
    MAX_BLOCKS,
    N_KINDS,
    PEAK,
    PERSONS,
    PRIOR_LOGVAR,
    PRIOR_MEAN,
    PRIOR_PRECISION,
    Layout,
    Workspace,
    curve_of,
    family_of,
    slot_value,
)
from mnlfa.estimation.lanes import WIDTH
from mnlfa.estimation.quadrature import Rule, lay_grid

_MAX_NEWTON_STEPS = 200
_LOG_ROOT_2_PI = 0.5 * math.log(2 * math.pi)


@routine
def read_batch(
    layout: Layout, parameters: FloatArray, data: Answers, batch: int, work: Workspace
) -> bool:
    """Find each row's prior and each entry's curve. Return whether thresholds are in order."""
    first_row, first_entry = data.batch_row_starts[batch], data.batch_entry_starts[batch]
    mean_slot = layout.extra_starts[-1]
    no_slot, in_order = mean_slot + 2, True
    for index in range(data.batch_row_starts[batch + 1] - first_row):
        row = first_row + index
        logvar = slot_value(layout, parameters, data.design, row, mean_slot + 1)
        work.rows[index, PRIOR_MEAN] = slot_value(layout, parameters, data.design, row, mean_slot)
        work.rows[index, PRIOR_LOGVAR] = logvar
        work.rows[index, PRIOR_PRECISION] = math.exp(-logvar) if logvar else 1.0

    for entry in range(data.batch_entry_starts[batch + 1] - first_entry):
        item = int(np.int64(data.entry_item[first_entry + entry]))
        family, answer = layout.family[item], data.entry_answer[first_entry + entry]
        first, stop = layout.extra_starts[item], layout.extra_starts[item + 1]
        both, only_w = dispatch.extra_slots(family, answer, first, stop - first, no_slot)
        shared = slot_value(layout, parameters, data.design, first_row, both)
        curve = dispatch.curve(
            family,
            slot_value(layout, parameters, data.design, first_row, 2 * item) + shared,
            slot_value(layout, parameters, data.design, first_row, 2 * item + 1),
            slot_value(layout, parameters, data.design, first_row, only_w) - shared,
            answer,
            only_w != no_slot,
        )
        for field in range(len(curve)):
            work.curves[entry, field] = curve[field]
        work.slots[entry, 0], work.slots[entry, 1] = 2 * item, 2 * item + 1
        work.slots[entry, 2], work.slots[entry, 3], work.slots[entry, N_KINDS] = (
            both,
            only_w,
            family,
        )
        # With DIF they could cross at a category that nobody here chose.
        n_parameters = np.int64(layout.slot_starts[stop] - layout.slot_starts[first])
        if family == ORDINAL and n_parameters > stop - first:
            above = np.inf
            for slot in range(first, stop):
                threshold = slot_value(layout, parameters, data.design, first_row, slot)
                in_order, above = in_order and threshold < above, threshold
    return in_order


@routine
def find_mode(n_entries: int, eta: float, tolerance: float, work: Workspace) -> tuple[float, float]:
    """Return the mode and the curvature of a batch's only posterior, looking from ``eta``.

    The search ends with a step of under ``tolerance`` posterior SDs.
    """
    mean, prior_precision = work.rows[0, PRIOR_MEAN], work.rows[0, PRIOR_PRECISION]
    low, high, reach, last_step = -np.inf, np.inf, 2 / math.sqrt(prior_precision), np.inf
    for _ in range(_MAX_NEWTON_STEPS):
        slope, precision = (mean - eta) * prior_precision, prior_precision
        for entry in range(n_entries):
            family, curve = family_of(work, entry), curve_of(work, entry)
            _, by_u, by_w = dispatch.at(family, curve, lanes.full(eta))
            slope += curve.loading * lanes.first(by_u)
            by_u_twice = lanes.first(dispatch.curvature(family, curve, by_u, by_w)[0])
            precision += curve.loading**2 * by_u_twice
        step = slope / precision
        if step**2 * precision < tolerance**2:
            return eta + step, precision
        low, high = (eta, high) if slope > 0 else (low, eta)
        if math.isinf(high - low):
            step, reach = max(-reach, min(step, reach)), 2 * reach
        elif not (low < eta + step < high and abs(step) < abs(last_step) / 2):
            step = (low + high) / 2 - eta
        eta, last_step = eta + step, step
    return np.nan, np.nan


@routine
def lay_nodes(
    rule: Rule, data: Answers, batch: int, precision: float, work: Workspace
) -> tuple[int, float]:
    """Tabulate blocks of nodes outward until every posterior has faded at both ends.

    ``precision`` is a posterior's curvature, if known. Returns the number of blocks, which is 0 if
    there is no room for them, and the step.
    """
    first_row = data.batch_row_starts[batch]
    n_rows = data.batch_row_starts[batch + 1] - first_row
    n_entries = data.batch_entry_starts[batch + 1] - data.batch_entry_starts[batch]
    # The coarsest rule counts on slack in the bound on precision, which a known curvature lacks.
    is_coarse = rule.step_in_error_sds > 2
    information, steepest, logvar, centre = precision * (1 + is_coarse), 0.0, np.inf, 0.0
    for entry in range(n_entries):
        steepest = max(steepest, curve_of(work, entry).steepness)
    for index in range(n_rows):
        own, row = 0.0, first_row + index
        for answer in range(data.row_starts[row], data.row_starts[row + 1]):
            own += curve_of(work, int(data.row_entries[answer])).precision
        information, logvar = max(information, own), min(logvar, work.rows[index, PRIOR_LOGVAR])
        centre += data.centre[row] / n_rows
        work.rows[index, PEAK] = -np.inf
    step = lay_grid(rule, 0.0, logvar, information, steepest).step
    negligible = math.log(rule.negligible_density)

    # One block can hold a whole posterior under a coarse rule. Else two start at the centre.
    lowest = highest = np.floor(centre / step) - (WIDTH // 2 - 1 if is_coarse else -1)
    top = bottom = 0
    for block in range(MAX_BLOCKS):
        is_upward = is_downward = False
        for index in range(n_rows if block else 0):
            limit = work.rows[index, PEAK] + negligible
            is_upward |= work.posterior[top, index, WIDTH - 1] > limit
            is_downward |= work.posterior[bottom, index, 0] > limit
        if is_downward:
            lowest, bottom = lowest - WIDTH, block
        elif is_upward:
            highest, top = highest + WIDTH, block
        elif block:
            return block, step
        eta = ((lowest if is_downward else highest) + lanes.positions()) * step
        lanes.store(work.eta, (block, 0), eta)
        for entry in range(n_entries):
            loglik, by_u, by_w = dispatch.at(family_of(work, entry), curve_of(work, entry), eta)
            lanes.store(work.tables, (block, LOGLIK, entry, 0), loglik)
            lanes.store(work.tables, (block, BY_U, entry, 0), by_u)
            lanes.store(work.tables, (block, BY_W, entry, 0), by_w)
            lanes.store(work.tables, (block, PERSONS, entry, 0), lanes.full(0.0))
        for index in range(n_rows):
            row, deviation = first_row + index, eta - work.rows[index, PRIOR_MEAN]
            density = (-0.5 * work.rows[index, PRIOR_PRECISION]) * deviation * deviation
            for answer in range(data.row_starts[row], data.row_starts[row + 1]):
                density += lanes.load(work.tables, (block, LOGLIK, data.row_entries[answer], 0))
            lanes.store(work.posterior, (block, index, 0), density)
            work.rows[index, PEAK] = max(work.rows[index, PEAK], lanes.largest(density))
    return 0, step


@routine
def integrate(
    rule: Rule,
    data: Answers,
    batch: int,
    n_blocks: int,
    step: float,
    work: Workspace,
    moments: FloatArray,
    counts_persons: bool,
) -> float:
    """Normalise each row's posterior, and return the batch's log-likelihood.

    Writes the means and variances into (2, n_rows) ``moments``, and may count each entry's
    persons at each node.
    """
    first_row, loglik = data.batch_row_starts[batch], 0.0
    for index in range(data.batch_row_starts[batch + 1] - first_row):
        row, peak = first_row + index, work.rows[index, PEAK]
        origin, frequency = data.centre[row], data.frequency[row]
        mass = first = second = lanes.full(0.0)
        for block in range(n_blocks):
            density = lanes.exp(lanes.load(work.posterior, (block, index, 0)) - peak)
            lanes.store(work.posterior, (block, index, 0), density)
            distance = lanes.load(work.eta, (block, 0)) - origin
            mass += density
            first += density * distance
            second += density * distance * distance
        share = 1 / lanes.total(mass)
        shift = lanes.total(first) * share
        moments[0, row], moments[1, row] = origin + shift, lanes.total(second) * share - shift**2
        scale = math.log(step / share) - 0.5 * work.rows[index, PRIOR_LOGVAR] - _LOG_ROOT_2_PI
        loglik += frequency * (peak + scale)
        for block in range(n_blocks if counts_persons else 0):
            probability = lanes.load(work.posterior, (block, index, 0)) * share
            lanes.store(work.posterior, (block, index, 0), probability)
            if lanes.any_above(probability, 1e-3 * rule.negligible_density):
                for answer in range(data.row_starts[row], data.row_starts[row + 1]):
                    place = block, PERSONS, data.row_entries[answer], 0
                    persons = lanes.load(work.tables, place) + frequency * probability
                    lanes.store(work.tables, place, persons)
    return loglik


@routine
def draw(
    data: Answers,
    batch: int,
    n_blocks: int,
    step: float,
    work: Workspace,
    moments: FloatArray,
    shares: FloatArray,
) -> None:
    """Turn uniform ``shares`` into draws, from the densities that ``integrate`` left.

    A draw is spread over its node's cell, and then shrunk so that its variance stays exact.
    """
    first_row = data.batch_row_starts[batch]
    for index in range(data.batch_row_starts[batch + 1] - first_row):
        row, mass = first_row + index, 0.0
        for block in range(n_blocks):
            mass += lanes.total(lanes.load(work.posterior, (block, index, 0)))
        mean, shrinkage = moments[0, row], math.sqrt(1 / (1 + step**2 / 12 / moments[1, row]))
        for number in range(shares.shape[1]):
            left, value = shares[row, number] * mass, mean
            for node in range(n_blocks * WIDTH):
                density = work.posterior[node // WIDTH, index, node % WIDTH]
                if left < density:
                    value = work.eta[node // WIDTH, node % WIDTH] + step * (left / density - 0.5)
                    break
                left -= density
            shares[row, number] = mean + shrinkage * (value - mean)
