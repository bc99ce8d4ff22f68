"""What each item would add about the primary dimension, given the answers so far."""

import numpy as np

from mnlfa.arrays import FloatArray, IntArray
from mnlfa.compiled import kernel
from mnlfa.estimation import lanes
from mnlfa.estimation.bifactor.curves import curve_at
from mnlfa.estimation.bifactor.units import N_THRESHOLDS, NONE, PRIMARY, SPECIFIC, SUBDOMAIN
from mnlfa.estimation.families import graded
from mnlfa.estimation.lanes import WIDTH

# Information only ranks items and draws curves, so fixed nodes will do.
_REACH, _STEP = 10.0, 0.25
_NEGLIGIBLE = 1e-6


@kernel
def item_information(
    items: IntArray, parameters: FloatArray, theta: FloatArray, responses: FloatArray
) -> FloatArray:
    """Return (n_persons, n_items) Fisher information at each person's ``theta``.

    An item's subdomain is integrated out over its posterior at that theta, so earlier answers in a
    subdomain lower the worth of the rest of it.
    """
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
            for answer in range(items[item, N_THRESHOLDS] + 1):
                curve = curve_at(items, parameters, item, answer, theta[person])
                if items[item, SPECIFIC] == NONE:
                    loglik, by_u, _ = graded.at(curve, lanes.full(0.0))
                    total += np.exp(lanes.first(loglik)) * (loading * lanes.first(by_u)) ** 2
                    continue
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
