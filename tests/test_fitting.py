import dataclasses

import numpy as np
import pytest
from helpers import curran_data, simulate
from hypothesis import given, settings
from hypothesis import strategies as st
from oracle import central_differences, dense

from mnlfa.estimation import optimiser
from mnlfa.estimation.binary_pooled.likelihood import evaluate
from mnlfa.estimation.binary_pooled.pooling import pool
from mnlfa.estimation.evaluation import OBSERVED
from mnlfa.estimation.fitting import Estimator
from mnlfa.estimation.quadrature import FINE
from mnlfa.estimation.specification import Specification, without_dif

seeds = st.integers(0, 10**6)

# The least information, the widest priors, the narrowest posteriors and the largest sums.
HARDEST_CELLS = {
    (500, 6, "SMLV", "large", 0.66): 40,
    (500, 6, "MMMV", "large", 0.66): 10,
    (500, 6, "LMSV", "large", 0.66): 10,
    (500, 24, "SMLV", "large", 0.66): 2,
    (2000, 6, "SMLV", "large", 0.66): 2,
    (2000, 24, "SMLV", "large", 0.66): 2,
}


@pytest.mark.parametrize(("levels", "reps"), HARDEST_CELLS.items())
def test_fits_are_the_maximum_of_the_dense_likelihood(levels, reps):
    checked = 0
    for rep in range(1, reps + 1):
        responses, design, models = curran_data(levels, rep)
        for model in models.values():
            fit = Estimator(responses, design).fit(model)
            if fit.status != "converged":
                continue
            data = pool(responses, design, model.columns_used)
            information = evaluate(model, data, fit.parameters, OBSERVED).information[1]
            gradient = dense(model, responses, design, fit.parameters).gradient
            maximum = fit.parameters + np.linalg.solve(information, gradient)
            expected = dense(model, responses, design, maximum)
            assert abs(expected.gradient).max() < 1e-3
            assert fit.loglik == pytest.approx(expected.loglik, abs=0.01)
            np.testing.assert_allclose(fit.parameters, maximum, atol=0.002)
            np.testing.assert_allclose(fit.eap, expected.eap, atol=0.002)
            np.testing.assert_allclose(fit.eap_sd, expected.eap_sd, atol=0.002)
            checked += 1
    assert checked >= 0.9 * 3 * reps


def test_a_converged_fit_is_a_peak_of_the_dense_likelihood():
    responses, design, models = curran_data((500, 6, "SMLV", "large", 0.66), 1)
    model = models["impact_dif"]
    fit = Estimator(responses, design).fit(model)
    hessian = central_differences(
        lambda p: dense(model, responses, design, p).gradient, fit.parameters
    )
    assert fit.status == "converged"
    assert np.linalg.eigvalsh(hessian).max() < 0


def assert_same_fit(a, b, persons=slice(None)):
    assert a.status == b.status
    if a.status == "converged":
        assert a.loglik == pytest.approx(b.loglik, abs=1e-4)
        np.testing.assert_allclose(a.eap[persons], b.eap, atol=1e-3)


@given(seeds)
def test_row_order_does_not_matter(seed):
    responses, design, model = simulate(seed)
    order = np.random.default_rng(seed).permutation(len(design))
    shuffled = Estimator(responses[order], design[order]).fit(model)
    assert_same_fit(Estimator(responses, design).fit(model), shuffled, order)


@given(seeds)
def test_item_order_does_not_matter(seed):
    responses, design, model = simulate(seed)
    backwards = dataclasses.replace(
        model, intercept_dif=model.intercept_dif[::-1], loading_dif=model.loading_dif[::-1]
    )
    assert_same_fit(
        Estimator(responses, design).fit(model),
        Estimator(responses[:, ::-1], design).fit(backwards),
    )


@given(seeds, st.sampled_from([1e-6, -3.0, 1e6]))
def test_covariate_units_do_not_matter(seed, unit):
    responses, design, model = simulate(seed)
    units = np.array([1, 1, unit])
    plain, scaled = (Estimator(responses, x).fit(model) for x in (design, design * units))
    assert_same_fit(plain, scaled)
    np.testing.assert_allclose(scaled.parameters * units[model.column], plain.parameters, atol=1e-3)


@given(seeds, st.sampled_from([-13, 100, 2000]))
def test_a_covariates_origin_only_moves_the_scale(seed, origin):
    responses, design, _ = simulate(seed, n=800)
    dif = ((), (1, 2, 3), (), (), (), ())
    model = Specification(dif, dif, (1, 2, 3), (2,))
    near, far = (
        np.c_[design[:, :2], x, x * design[:, 1]] for x in (design[:, 2], design[:, 2] + origin)
    )
    estimator = Estimator(responses, far)
    plain, moved = Estimator(responses, near).fit(model), estimator.fit(model)
    assert moved.status == plain.status
    if plain.status == "converged":
        assert moved.loglik == pytest.approx(plain.loglik, abs=1e-4)
        assert np.corrcoef(moved.eap, plain.eap)[0, 1] > 1 - 1e-7
        assert moved.eap.std() == pytest.approx(plain.eap.std(), rel=0.1)


def test_parameters_are_those_of_the_design_as_it_came():
    responses, design, _ = simulate(1)
    design[:, 1] += 10
    model = Specification(((), (1,), (), (), (), ()), ((), (1,), (), (), (), ()))
    fit = Estimator(responses, design).fit(model)
    assert dense(model, responses, design, fit.parameters).loglik == pytest.approx(
        fit.loglik, abs=1e-4
    )


@given(seeds, st.integers(0, 2))
def test_reverse_keyed_items_change_nothing_else(seed, n_reversed):
    responses, design, model = simulate(seed, n=800, n_items=8)
    keyed = responses ^ (np.arange(8) < n_reversed)
    assert_same_fit(Estimator(responses, design).fit(model), Estimator(keyed, design).fit(model))


def test_the_factor_points_the_way_that_most_loadings_do():
    responses, design, model = simulate(1)
    # The item that the search starts from is the reversed one, so the fit has to be turned round.
    responses[:, 0] = responses.sum(axis=1) + np.random.default_rng(1).logistic(size=400) < 3
    fit = Estimator(responses, design).fit(model)
    estimates = dict(zip(model.names("abcdef", "1gx"), fit.parameters, strict=True))
    assert estimates["a.loading"] < 0 < min(estimates[f"{item}.loading"] for item in "bcdef")
    assert fit.marginal_mean > 0
    np.testing.assert_allclose(
        fit.eap, dense(model, responses, design, fit.parameters).eap, atol=1e-4
    )


def test_a_fit_does_not_depend_on_which_others_were_asked_for():
    responses, design, model = simulate(2)
    busy = Estimator(responses, design)
    busy.fit(without_dif(6, (2,)))
    busy.fit(without_dif(6))
    np.testing.assert_array_equal(busy.fit(model).eap, Estimator(responses, design).fit(model).eap)


def test_a_long_test_converges():
    responses, design, model = simulate(3, n=1000, n_items=200)
    fit = Estimator(responses, design).fit(model)
    assert fit.status == "converged"
    assert abs(dense(model, responses, design, fit.parameters).gradient).max() < 0.05


@given(seeds, st.integers(0, 1), st.integers(0, 1), st.booleans())
def test_an_item_that_one_group_all_answer_alike_is_a_boundary(seed, group, answer, loading_dif):
    responses, design, model = simulate(seed)
    responses[design[:, 1] == group, 1] = answer
    if not loading_dif:
        model = dataclasses.replace(model, loading_dif=((),) * 6)
    assert Estimator(responses, design).fit(model).status == "boundary"


@given(seeds, st.integers(0, 1))
def test_a_constant_item_is_a_boundary(seed, answer):
    responses, design, model = simulate(seed)
    responses[:, 3] = answer
    assert Estimator(responses, design).fit(model).status == "boundary"


@given(seeds)
def test_a_duplicated_item_is_a_boundary(seed):
    responses, design, model = simulate(seed)
    responses[:, 3] = responses[:, 4]
    assert Estimator(responses, design).fit(model).status == "boundary"


@given(seeds)
def test_impact_with_no_anchor_item_is_singular(seed):
    responses, design, _ = simulate(seed, n=1000)
    model = Specification(((1,),) * 6, ((),) * 6, mean=(1,))
    assert Estimator(responses, design).fit(model).status == "singular"


@settings(max_examples=100)
@given(seeds, st.integers(0, 300))
def test_collinear_covariates_are_singular(seed, multiple):
    responses, design, model = simulate(seed)
    design[:, 2] = multiple / 7 * design[:, 1]
    assert Estimator(responses, design).fit(model).status == "singular"


def test_running_out_of_iterations_is_reported_as_that(monkeypatch):
    monkeypatch.setattr(optimiser, "MAX_ITERATIONS", 1)
    monkeypatch.setattr(optimiser, "_STEPS_PER_INFORMATION", 1)
    monkeypatch.setattr(optimiser, "_POLISHING_STEPS", 0)
    responses, design, model = simulate(5)
    assert Estimator(responses, design).fit(model).status == "iteration_limit"


@given(seeds, st.integers(10, 60))
def test_tiny_samples_end_in_a_status_that_is_true(seed, n):
    responses, design, model = simulate(seed, n)
    fit = Estimator(responses, design).fit(model)
    gradient = dense(model, responses, design, fit.parameters).gradient
    assert fit.status != "converged" or abs(gradient).max() < 0.01


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda y, x: (y + 1, x), "0 or 1"),
        (lambda y, x: (y[1:], x), "one row per person"),
        (lambda y, x: (y, x * [1, 1, np.nan]), "finite"),
        (lambda y, x: (y, x[:, ::-1]), "first column"),
        (lambda y, x: (y[:, 1:], x), "6 items"),
        (lambda y, x: (y, x[:, :2]), "column 2"),
    ],
)
def test_arrays_that_do_not_suit_the_model_are_refused(spoil, message):
    responses, design, model = simulate(6)
    with pytest.raises(ValueError, match=message):
        Estimator(*spoil(responses, design)).fit(model)


def test_information_that_is_kept_from_the_search_follows_a_reversed_factor():
    responses, design, model = simulate(2, n=300, n_items=90)
    estimator = Estimator(responses, design)
    fit = estimator.fit(model)
    optimum, objective = estimator._optima[model, False], estimator.problem(model).objective
    ending = objective(optimum.parameters, OBSERVED, FINE)
    estimator._optima[model, False] = optimum._replace(evaluation=ending)
    for parameters in fit.parameters, fit.reversed(model).parameters:
        fresh = objective(parameters, OBSERVED, FINE).information[1]
        np.testing.assert_allclose(estimator.information(model, parameters), fresh, atol=1e-3)
