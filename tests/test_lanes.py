import numba
import numpy as np

from mnlfa.estimation import lanes


@numba.njit
def apply(values, logarithm):
    result = np.empty_like(values)
    for index in range(0, values.size, lanes.WIDTH):
        x = lanes.load(values, index)
        lanes.store(result, index, lanes.log(x) if logarithm else lanes.exp(x))
    return result


def test_exp_is_as_accurate_as_stated():
    x = np.linspace(-700, 708, 80_000)
    np.testing.assert_allclose(apply(x, False), np.exp(x), rtol=1e-11)


def test_exp_bottoms_out_in_place_of_wrapping_round():
    np.testing.assert_allclose(apply(np.full(8, -1e9), False), np.exp(-700), rtol=1e-11)


def test_log_is_as_accurate_as_stated():
    x = np.concatenate([np.geomspace(1e-300, 1e300, 40_000), np.linspace(0.5, 2, 40_000)])
    np.testing.assert_allclose(apply(x, True), np.log(x), rtol=0, atol=1e-12)
