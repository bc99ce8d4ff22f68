import numpy as np
import pytest
from helpers import curran_data, simulate
from hypothesis import given
from hypothesis import strategies as st
from oracle import central_differences, dense
from scipy.linalg import eigh

from mnlfa.estimation.binary_pooled.likelihood import evaluate
from mnlfa.estimation.binary_pooled.pooling import pool
from mnlfa.estimation.evaluation import COMPLETE, OBSERVED
from mnlfa.estimation.fitting import Estimator
from mnlfa.estimation.specification import without_dif


def somewhere(model, design, seed, loading=1.5):
    """Return parameters away from the maximum, where no term of the Hessian vanishes."""
    coefficients = np.random.default_rng(seed).normal(0, 0.15, (design.shape[1], model.n_slots))
    coefficients[0, model.loadings] += loading
    coefficients[0, model.intercepts] -= 0.5
    return model.parameters(coefficients)


def assert_equals_oracle(model, responses, design, parameters, **grid):
    data = pool(responses, design, model.columns_used)
    ours, expected = (
        evaluate(model, data, parameters),
        dense(model, responses, design, parameters, **grid),
    )
    mean, variance = ours.moments[:, data.row]
    # Far inside the 0.01 and 0.002 that fits must meet.
    assert ours.loglik == pytest.approx(expected.loglik, abs=1e-3)
    np.testing.assert_allclose(mean, expected.eap, atol=1e-4)
    np.testing.assert_allclose(variance**0.5, expected.eap_sd, atol=2e-4)
    np.testing.assert_allclose(ours.gradient, expected.gradient, atol=5e-3)


CASES = {
    "every kind of parameter": lambda: simulate(1),
    "a DIF model of the study": lambda: _dif_model((500, 12, "SMLV", "large", 0.66)),
}


def _dif_model(levels):
    responses, design, models = curran_data(levels, 1)
    return responses, design, models["impact_dif"]


@pytest.mark.parametrize("case", CASES)
def test_gradient_and_hessian_match_central_differences(case):
    responses, design, model = CASES[case]()
    data, point = pool(responses, design, model.columns_used), somewhere(model, design, 2)
    ours = evaluate(model, data, point, OBSERVED)
    gradient = central_differences(lambda p: evaluate(model, data, p).loglik, point)
    hessian = central_differences(lambda p: evaluate(model, data, p).gradient, point)
    # Entries run to hundreds. The differences also feel the nodes move, which derivatives ignore.
    np.testing.assert_allclose(ours.gradient, gradient, atol=2e-3)
    np.testing.assert_allclose(ours.information[1], -hessian, atol=1e-2)


def test_hessian_matches_central_differences_of_the_oracle():
    responses, design, model = simulate(3)
    point = somewhere(model, design, 4)
    hessian = central_differences(lambda p: dense(model, responses, design, p).gradient, point)
    ours = evaluate(model, pool(responses, design, model.columns_used), point, OBSERVED)
    np.testing.assert_allclose(ours.information[1], -hessian, atol=5e-3)


def test_the_oracles_gradient_matches_its_own_central_differences():
    responses, design, model = simulate(5, n=100)
    point = somewhere(model, design, 6)
    differences = central_differences(lambda p: dense(model, responses, design, p).loglik, point)
    np.testing.assert_allclose(
        dense(model, responses, design, point).gradient, differences, atol=1e-6
    )


@given(
    seed=st.integers(0, 10**6),
    n=st.integers(1, 700),
    n_items=st.integers(2, 30),
    loading=st.floats(-3, 3),
)
def test_likelihood_equals_dense_quadrature(seed, n, n_items, loading):
    responses, design, model = simulate(seed, n, n_items)
    assert_equals_oracle(
        model, responses, design, somewhere(model, design, seed, loading), reach=12
    )


def test_a_continuous_covariate_gives_each_person_a_grid():
    responses, design, model = simulate(7, n=150)
    design[:, 2] += np.random.default_rng(7).normal(size=150)
    assert_equals_oracle(model, responses, design, somewhere(model, design, 8))


def test_a_very_long_test_neither_overflows_nor_underflows():
    responses, design, _ = simulate(9, n=60, n_items=1500)
    responses[0], responses[1] = 0, 1
    model = without_dif(1500, (1,), (2,))
    point = somewhere(model, design, 10) / 2
    assert_equals_oracle(model, responses, design, point, reach=14, n_nodes=2001)


def test_the_grid_follows_a_person_far_outside_the_prior():
    model, design = without_dif(40), np.ones((1, 1))
    responses, point = np.ones((1, 40), np.uint8), np.tile([-9.0, 1.0], 40)
    assert dense(model, responses, design, point, reach=20).eap[0] > 9
    assert_equals_oracle(model, responses, design, point, reach=20)


@pytest.mark.parametrize("wild", [1e4, np.inf, np.nan])
def test_parameters_too_extreme_to_integrate_give_nan(wild):
    responses, design, model = simulate(11, n=50)
    data = pool(responses, design, model.columns_used)
    for index in range(model.slot.size):
        point = somewhere(model, design, 12)
        point[index] = wild
        assert np.isnan(evaluate(model, data, point, OBSERVED).loglik)


@given(seed=st.integers(0, 10**6), n=st.integers(1, 3000), n_items=st.integers(2, 14))
def test_pooling_loses_nobody(seed, n, n_items):
    responses, design, _ = simulate(seed, n, n_items)
    data = pool(responses, design, (0, 2))
    batch = np.searchsorted(data.batches.bounds, data.row, side="right") - 1
    np.testing.assert_array_equal(data.batches.responses.T[data.row], responses)
    np.testing.assert_array_equal(data.batches.design[batch], design * [1, 0, 1])
    np.testing.assert_array_equal(
        np.bincount(data.row), data.batches.frequency[: data.row.max() + 1]
    )
    np.testing.assert_array_equal(np.bincount(batch), data.persons)


def test_the_information_that_steers_lies_between_the_observed_and_the_complete():
    responses, design, model = simulate(4, n=2000)
    data, peak = (
        pool(responses, design, model.columns_used),
        Estimator(responses, design).fit(model),
    )
    complete, observed = evaluate(model, data, peak.parameters, OBSERVED).information
    (steering,) = evaluate(model, data, peak.parameters, COMPLETE).information
    shares, plain = (eigh(observed, matrix, eigvals_only=True) for matrix in (steering, complete))
    assert eigh(steering, complete, eigvals_only=True).max() < 1 + 1e-9
    assert 2 * plain.min() < shares.min() < shares.max() < 1.05
