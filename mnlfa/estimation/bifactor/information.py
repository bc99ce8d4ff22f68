"""What each item would add about the primary dimension, given the answers so far."""

import numpy as np

from mnlfa.arrays import FloatArray, IntArray
from mnlfa.compiled import helper, kernel, kernel_without_allocation
from mnlfa.estimation import lanes
from mnlfa.estimation.bifactor.curves import curve_along_primary, curve_at
from mnlfa.estimation.bifactor.units import (
    N_THRESHOLDS,
    NONE,
    PRIMARY,
    SPECIFIC,
    SUBDOMAIN,
    as_bytes,
    distinct_rows,
    has_specific,
)
from mnlfa.estimation.families import graded
from mnlfa.estimation.lanes import WIDTH, Lanes

# Information only ranks items and draws curves, so fixed nodes will do.
_REACH, _STEP = 10.0, 0.25
_NEGLIGIBLE = 1e-6


def item_information(
    items: IntArray, parameters: FloatArray, theta: FloatArray, responses: FloatArray
) -> FloatArray:
    """Return (n_persons, n_items) Fisher information at each person's ``theta``.

    An item's subdomain is integrated out over its posterior at that theta, so earlier answers in a
    subdomain lower the worth of the rest of it. Equal answers must have equal theta.
    """
    if has_specific(items, parameters) and theta.size:
        # Early in a test, most persons have the same answers as some other.
        first, same = distinct_rows(as_bytes(responses))
        return _with_subdomains(items, parameters, theta[first], responses[first])[same]
    padded = np.zeros(theta.size + WIDTH)
    padded[: theta.size], result = theta, np.empty(responses.shape)
    _on_one_dimension(items, parameters, padded, np.empty((len(items), WIDTH)), result)
    return result


@kernel_without_allocation
def _on_one_dimension(
    items: IntArray, parameters: FloatArray, theta: FloatArray, room: FloatArray, result: FloatArray
) -> None:
    for start in range(0, len(result), WIDTH):
        for item in range(len(items)):
            total = _plain(items, parameters, item, lanes.load(theta, start))
            lanes.store(room, (item, 0), total)
        for person in range(start, min(start + WIDTH, len(result))):
            for item in range(len(items)):
                result[person, item] = room[item, person - start]


@helper
def _plain(items: IntArray, parameters: FloatArray, item: int, theta: Lanes) -> Lanes:
    total = lanes.full(0.0)
    for answer in range(items[item, N_THRESHOLDS] + 1):
        curve = curve_along_primary(items, parameters, item, answer)
        total += graded.information_share(curve, theta)
    return total


@kernel
def _with_subdomains(
    items: IntArray, parameters: FloatArray, theta: FloatArray, responses: FloatArray
) -> FloatArray:
    n_items, n_nodes = len(items), int(2 * _REACH / _STEP)
    n_groups = 1
    for item in range(n_items):
        n_groups = max(n_groups, items[item, SUBDOMAIN] + 1)
    result = np.empty((theta.size, n_items))
    # Each subdomain's posterior, and the derivative of its logarithm by theta.
    weights, slopes = np.empty((n_groups, n_nodes)), np.empty((n_groups, n_nodes))
    for person in range(theta.size):
        for group in range(n_groups):
            for start in range(0, n_nodes, WIDTH):
                s = (lanes.positions() + (start + 0.5)) * _STEP - _REACH
                lanes.store(weights, (group, start), -0.5 * s * s)
                lanes.store(slopes, (group, start), lanes.full(0.0))
        for item in range(n_items):
            if np.isnan(responses[person, item]):
                continue
            curve = curve_at(items, parameters, item, int(responses[person, item]), theta[person])
            for start in range(0, n_nodes, WIDTH):
                place = items[item, SUBDOMAIN], start
                loglik, by_u, _ = graded.at(
                    curve, (lanes.positions() + (start + 0.5)) * _STEP - _REACH
                )
                lanes.store(weights, place, lanes.load(weights, place) + loglik)
                slope = lanes.load(slopes, place) + parameters[items[item, PRIMARY]] * by_u
                lanes.store(slopes, place, slope)
        for group in range(n_groups):
            peak, mass, mean = -np.inf, 0.0, 0.0
            for node in range(n_nodes):
                peak = max(peak, weights[group, node])
            for node in range(n_nodes):
                weights[group, node] = np.exp(weights[group, node] - peak)
                mass += weights[group, node]
                mean += weights[group, node] * slopes[group, node]
            for node in range(n_nodes):
                weights[group, node] /= mass
                slopes[group, node] -= mean / mass

        for item in range(n_items):
            group, loading, total = items[item, SUBDOMAIN], parameters[items[item, PRIMARY]], 0.0
            if items[item, SPECIFIC] == NONE:
                plain = _plain(items, parameters, item, lanes.full(theta[person]))
                result[person, item] = lanes.first(plain)
                continue
            for answer in range(items[item, N_THRESHOLDS] + 1):
                curve = curve_at(items, parameters, item, answer, theta[person])
                probability = derivative = lanes.full(0.0)
                for start in range(0, n_nodes, WIDTH):
                    weight = lanes.load(weights, (group, start))
                    if lanes.any_above(weight, _NEGLIGIBLE):
                        s = (lanes.positions() + (start + 0.5)) * _STEP - _REACH
                        loglik, by_u, _ = graded.at(curve, s)
                        joint = weight * lanes.exp(loglik)
                        probability += joint
                        derivative += joint * (loading * by_u + lanes.load(slopes, (group, start)))
                total += lanes.total(derivative) ** 2 / lanes.total(probability)
            result[person, item] = total
    return result
