"""Steps from a factored information matrix, corrected by the gradients seen since (L-BFGS)."""

import math

import numpy as np
from scipy.linalg.lapack import dpotrf

from mnlfa.arrays import FloatArray
from mnlfa.compiled import summing_kernel

_GRADIENTS, _STEPS, _CHANGES = range(3)


def cholesky(matrix: FloatArray) -> FloatArray | None:
    """Return upper triangular U with U'U = ``matrix``, or None if it is not positive definite."""
    factor, failure = dpotrf(matrix.T, lower=1, clean=0)
    return None if failure else np.asarray(factor.T)


def new_memory(max_steps: int, n_parameters: int) -> FloatArray:
    return np.empty((max_steps + 1, 3, n_parameters))


@summing_kernel
def propose_step(
    factor: FloatArray,
    memory: FloatArray,
    n_steps: int,
    last_size: float,
    gradient: FloatArray,
    rescale: bool,
    step: FloatArray,
    metric: FloatArray,
) -> tuple[float, float]:
    """Write the next ``step``, and return its length and its decrement.

    ``n_steps`` proposals have been taken with this ``memory``, the last at ``last_size`` of its
    length. With ``rescale``, the factor's overall size is learnt from that last step. The work is
    the usual two loops, in coordinates where the factored information is the identity.

    Row a of ``metric`` holds the mean products of parameter a's design column with those of a,
    a + 1, ... in the same slot, then NaN. Length is the largest root mean square change in a slot.
    """
    n = gradient.size
    whitened, direction = memory[n_steps, _GRADIENTS], memory[n_steps, _STEPS]
    for a in range(n):
        whitened[a] = gradient[a]
    for a in range(n):
        direction[a] = whitened[a] = value = whitened[a] / factor[a, a]
        for b in range(np.uint64(a + 1), np.uint64(n)):
            whitened[b] -= factor[a, b] * value
    for a in range(n if n_steps else 0):
        memory[n_steps - 1, _STEPS, a] *= last_size
        memory[n_steps - 1, _CHANGES, a] = memory[n_steps - 1, _GRADIENTS, a] - whitened[a]

    inverse_curvature, shares, scale = np.zeros(n_steps), np.empty(n_steps), 1.0
    for k in range(n_steps - 1, -1, -1):
        curvature = change_squared = along = 0.0
        for a in range(n):
            curvature += memory[k, _STEPS, a] * memory[k, _CHANGES, a]
            change_squared += memory[k, _CHANGES, a] ** 2
            along += memory[k, _STEPS, a] * direction[a]
        if curvature > 1e-3 * change_squared:  # else the likelihood was not concave there
            inverse_curvature[k] = 1 / curvature
            if rescale and k == n_steps - 1:
                scale = curvature / change_squared
        shares[k] = share = inverse_curvature[k] * along
        for a in range(n):
            direction[a] -= share * memory[k, _CHANGES, a]
    for a in range(n):
        direction[a] *= scale
    for k in range(n_steps):
        along = 0.0
        for a in range(n):
            along += memory[k, _CHANGES, a] * direction[a]
        share = shares[k] - inverse_curvature[k] * along
        for a in range(n):
            direction[a] += share * memory[k, _STEPS, a]

    longest = in_slot = decrement = 0.0
    for a in range(n - 1, -1, -1):
        known = 0.0
        for b in range(np.uint64(a + 1), np.uint64(n)):
            known += factor[a, b] * step[b]
        step[a] = (direction[a] - known) / factor[a, a]
        decrement += step[a] * gradient[a]
        if np.isnan(metric[a, 1]):  # the last parameter of a slot
            longest, in_slot = max(longest, in_slot), 0.0
        in_slot += metric[a, 0] * step[a] ** 2
        offset = 1
        while not np.isnan(metric[a, offset]):
            in_slot += 2 * metric[a, offset] * step[a] * step[a + offset]
            offset += 1
    return math.sqrt(max(longest, in_slot)), decrement
