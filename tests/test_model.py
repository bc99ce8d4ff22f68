"""mnlfa.Model against the dense oracle, and the invariances that it must have."""

import numpy as np
import pandas as pd
import pytest
from fit_helpers import (
    ITEMS,
    TRUTH,
    example_fit,
    example_model,
    graded_data,
    mixed_data,
    mixed_model,
)
from helpers import simulate
from hypothesis import given, settings
from hypothesis import strategies as st
from named_oracle import by_person, log_density
from scipy.stats import chi2, kstest

import mnlfa
from mnlfa.estimation.binary_pooled.likelihood import evaluate
from mnlfa.estimation.binary_pooled.pooling import pool
from mnlfa.estimation.evaluation import OBSERVED
from mnlfa.estimation.general.answers import in_batches, one_by_one
from mnlfa.estimation.general.likelihood import Likelihood


def oracle(frame, estimates, items=ITEMS):
    return by_person(items, frame, frame.filter(["x", "g"]), dict(estimates))


def person_gradients(frame, estimates, items=ITEMS):
    steps = 1e-4 * np.eye(len(estimates))
    ups, downs = (
        [oracle(frame, estimates + s * step, items)[0] for step in steps] for s in (1, -1)
    )
    return (np.array(ups) - downs).T / 2e-4


@pytest.fixture(scope="module")
def mixed():
    frame = mixed_data(1, n=150)
    fit = mixed_model().fit(frame)
    return frame, fit, person_gradients(frame, fit.parameters.estimate)


def test_a_mixed_fit_is_the_maximum_of_the_dense_likelihood(mixed):
    frame, fit, gradients = mixed
    loglik, eap, sd = oracle(frame, fit.parameters.estimate)
    assert set(fit.parameters.index) == set(TRUTH)
    assert fit.loglik == pytest.approx(loglik.sum(), abs=1e-4)
    newton_step = fit.covariance @ gradients.sum(axis=0)
    assert (newton_step.abs() < 1e-3 * fit.parameters.se).all()
    np.testing.assert_allclose(fit.scores(frame)[["score", "sd"]], np.c_[eap, sd], atol=1e-5)


def test_the_covariance_inverts_the_dense_likelihoods_curvature(mixed):
    frame, fit, _ = mixed
    estimates, root = fit.parameters.estimate, np.linalg.cholesky(fit.covariance)
    for direction in np.random.default_rng(1).normal(size=(12, len(root))):
        step = 0.02 * root @ direction / np.linalg.norm(direction)
        down, middle, up = (oracle(frame, estimates + k * step)[0].sum() for k in (-1, 0, 1))
        assert (2 * middle - down - up) / 0.02**2 == pytest.approx(1, abs=1e-3)


def test_map_scores_are_the_modes_and_priors_are_the_models(mixed):
    frame, fit, _ = mixed
    found, p = fit.scores(frame, "map"), fit.parameters.estimate
    near = found.score.to_numpy()[:, None] + [-1e-3, 0, 1e-3]
    down, middle, up = log_density(near, ITEMS, frame, frame[["x", "g"]], dict(p)).T
    np.testing.assert_allclose((up - down) / 2e-3, 0, atol=1e-5)
    np.testing.assert_allclose(found.sd, 1e-3 / np.sqrt(2 * middle - down - up), rtol=1e-5)
    np.testing.assert_allclose(found.prior_mean, p["mean:x"] * frame.x + p["mean:g"] * frame.g)
    np.testing.assert_allclose(found.prior_variance, np.exp(p["logvar:x"] * frame.x))


def test_robust_errors_are_the_sandwich_of_the_dense_gradients(mixed):
    frame, fit, gradients = mixed
    frame, bread = frame.assign(site=np.arange(150) % 40), fit.covariance.to_numpy()
    by_site = pd.DataFrame(gradients).groupby(frame.site).sum().to_numpy()
    for options, totals in ({"se": "sandwich"}, gradients), ({"cluster": "site"}, by_site):
        expected = bread @ totals.T @ totals @ bread * len(totals) / (len(totals) - 1)
        ours = mixed_model().fit(frame, **options).parameters.se
        np.testing.assert_allclose(ours, expected.diagonal() ** 0.5, rtol=1e-4)


def test_rows_that_are_pooled_keep_their_own_clusters():
    frame, _, _ = graded_data(1, 300, 4)
    model = mnlfa.Model(dict.fromkeys(frame, "binary"))
    twice = model.fit(pd.concat([frame, frame]).reset_index(), cluster="index")
    np.testing.assert_allclose(
        twice.parameters.se, model.fit(frame, se="sandwich").parameters.se, 1e-3
    )


def test_mixed_models_recover_their_parameters_with_honest_intervals_and_tests():
    truth, errors, p_values = pd.Series(TRUTH), [], []
    larger = mixed_model(variance="x + g")
    for seed in range(120):
        fit = mixed_model().fit(frame := mixed_data(seed, n=500))
        errors.append((fit.parameters.estimate - truth) / fit.parameters.se)
        if seed < 60:
            other = larger.fit(frame)
            p_values.append([other.lr_test(fit).p_value, other.wald_test("logvar:g").p_value])
    errors = pd.DataFrame(errors)
    assert errors.notna().all(axis=None)
    # 3.3 standard errors, for a mean of 120 and for a share of about 3,500.
    assert errors.mean().abs().max() < 0.3
    assert (errors.abs() < 1.96).mean(axis=None) == pytest.approx(0.95, abs=0.013)
    assert kstest(p_values, "uniform").pvalue.min() > 0.01


@given(st.integers(0, 1000), st.booleans())
def test_the_binary_shortcut_equals_the_general_likelihood(seed, is_shared):
    responses, design, model = simulate(seed, n=150)
    point = np.random.default_rng(seed).normal(0.5, 0.4, model.slot.size)
    short = evaluate(model, pool(responses, design, model.columns_used), point, OBSERVED)
    answers, guess = responses.astype(float), responses.mean(axis=1)
    arranged = (
        in_batches(answers, design, (1,), guess)
        if is_shared
        else one_by_one(answers, design, guess)
    )
    general = Likelihood(model, arranged.answers)(point, OBSERVED)
    assert general.loglik == pytest.approx(short.loglik, abs=1e-4)
    np.testing.assert_allclose(general.gradient, short.gradient, atol=1e-3)
    np.testing.assert_allclose(general.information, short.information, atol=0.02)


def test_few_answers_from_a_large_bank_give_the_information_of_the_dense_way():
    frame, _, _ = graded_data(2, 300, 60, categories=3)
    answers = frame.mask(np.random.default_rng(1).random(frame.shape) < 0.92)
    fixed = {"*.loading": 1.2}
    fit = mnlfa.Model(dict.fromkeys(frame, "binary"), fixed=fixed).fit(answers.clip(0, 1))
    items, estimates = dict.fromkeys(frame, "binary"), fit.parameters.estimate
    step = 0.02 * fit.covariance.iloc[0] / fit.parameters.se.iloc[0]
    down, middle, up = (
        oracle(answers.clip(0, 1), estimates + k * step, items)[0].sum() for k in (-1, 0, 1)
    )
    assert (2 * middle - down - up) / 0.02**2 == pytest.approx(1, abs=1e-3)


@settings(max_examples=6)
@given(st.integers(0, 1000))
def test_the_order_of_rows_and_items_and_the_keying_change_nothing(seed):
    frame, rng = mixed_data(seed), np.random.default_rng(seed)
    plain, shuffled = mixed_model().fit(frame), frame.sample(frac=1, random_state=seed)
    shuffled = shuffled.assign(b1=1 - shuffled.b1, o1=-shuffled.o1, c2=-shuffled.c2)
    keys = mixed_model().definition.model_dump(exclude_defaults=True)
    keys["items"] = {name: ITEMS[name] for name in rng.permutation(list(ITEMS)).tolist()}
    other = mnlfa.Model(**keys).fit(shuffled)
    assert other.loglik == pytest.approx(plain.loglik, abs=1e-3)
    scores = other.scores(shuffled).score.sort_index()
    np.testing.assert_allclose(scores.abs(), plain.scores(frame).score.abs(), atol=1e-3)


@pytest.mark.parametrize(("origin", "unit"), [(2000, -1), (0, 365.25), (1.7e9, 3e7), (0, 1e-6)])
def test_the_units_and_origin_of_a_covariate_or_an_item_change_nothing(origin, unit):
    frame = mnlfa.example_data()
    model = example_model(mean="age * study + age^2 + age^3", variance="age + age^2")
    moved = frame.assign(age=origin + unit * frame.age, distress=1e6 + 1e3 * frame.distress)
    plain, other = model.fit(frame), model.fit(moved)
    assert other.anchor["age"] == pytest.approx(moved.age.mean())
    assert other.loglik + frame.distress.count() * np.log(1e3) == pytest.approx(
        plain.loglik, abs=1e-3
    )
    np.testing.assert_allclose(other.scores(moved).score, plain.scores(frame).score, atol=1e-3)
    cube, tests = "mean:age^3", [fit.wald_test("logvar:*") for fit in (plain, other)]
    assert abs(other.parameters.z[cube]) == pytest.approx(abs(plain.parameters.z[cube]), abs=1e-3)
    assert tests[0][:2] == pytest.approx(tests[1][:2], rel=1e-3)


def test_categorical_covariates_equal_their_dummies():
    frame = mnlfa.example_data()
    dummies = frame.join(pd.get_dummies(frame.study)).assign(code=frame.study.map(ord))
    by_hand = example_model(mean="B + C + age:A + age:B + age:C").fit(dummies)
    for formula in "study + age:study", "C(code) * age", "study[b] + study[C] + age*study":
        fit = example_model(mean=formula).fit(dummies)
        assert (fit.loglik, fit.n_parameters) == pytest.approx((by_hand.loglik, 30), abs=1e-3)
    other = example_model(anchor={"study": "b", "age": 12}).fit(frame)
    assert other.anchor == {"age": 12, "study": "B", "sex": "female"}
    assert other.loglik == pytest.approx(example_fit().loglik, abs=1e-3)
    assert "age = 12, study = B" in " ".join(str(other).split())


def test_constraints_give_the_constrained_maximum(mixed):
    frame, unconstrained, _ = mixed
    fixed, equal = {"c1.loading": -5, "o1.intercept2": 2.0}, [["b1.loading", "o2.loading"]]
    fit = mixed_model(fixed=fixed, equal=equal).fit(frame)
    table = fit.parameters
    assert table.estimate[list(fixed)].to_dict() == fixed
    assert table.se[list(fixed)].isna().all()
    assert table.loc[equal[0], ["estimate", "se"]].nunique().tolist() == [1, 1]
    gradient = pd.Series(person_gradients(frame, table.estimate).sum(axis=0), table.index)
    assert ((fit.covariance @ gradient).abs() <= 1e-3 * table.se.fillna(0)).all()
    test = fit.lr_test(unconstrained)
    statistic = 2 * (unconstrained.loglik - fit.loglik)
    assert test[:3] == pytest.approx((statistic, 3, chi2.sf(statistic, 3)))
    assert fit.bic - fit.aic == pytest.approx(26 * (np.log(150) - 2))


@pytest.mark.parametrize(("origin", "unit"), [(0, 1), (0, -1e4), (37, 0.04)])
def test_a_marker_item_can_set_the_scale_and_everything_can_be_fixed(origin, unit):
    frame = mnlfa.example_data().eval("distress = @origin + @unit * distress")
    plain = example_model().fit(frame)
    marker = {"distress.loading": 1, "distress.intercept": 0}
    fit, p = (
        example_model(fixed=marker, free=["mean", "logvar"]).fit(frame),
        plain.parameters.estimate,
    )
    assert fit.loglik == pytest.approx(plain.loglik, abs=1e-3)
    expected = p["distress.intercept"] + p["distress.loading"] * plain.scores(frame).score
    np.testing.assert_allclose(fit.scores(frame).score, expected, atol=0.01 * abs(unit))
    frozen = example_model(fixed=p.to_dict()).fit(frame)
    assert (frozen.loglik, frozen.n_parameters) == pytest.approx((plain.loglik, 0), abs=1e-4)


def test_wald_tests_equal_their_formulas():
    fit = example_fit()
    names = ["mean:study[B]", "mean:study[C]"]
    b, v = fit.parameters.estimate[names], fit.covariance.loc[names, names].to_numpy()
    assert fit.wald_test("MEAN:study*")[:2] == pytest.approx((b @ np.linalg.solve(v, b), 2))
    gap = (b.iloc[0] - b.iloc[1]) ** 2 / (v[0, 0] + v[1, 1] - 2 * v[0, 1])
    assert fit.wald_test(*names, equal=True)[:3] == pytest.approx((gap, 1, chi2.sf(gap, 1)))


def test_a_likelihood_ratio_needs_the_same_data_and_nested_models():
    frame = mnlfa.example_data()
    for other, message in [
        (example_model(mean="age").fit(frame[1:]), "different data"),
        (example_model(mean="sex").fit(frame), "only the smaller has mean:sex"),
        (example_model(mean="age").fit(frame, se="sandwich"), "kinds of standard error"),
    ]:
        with pytest.raises(mnlfa.InputError, match=message):
            example_fit().lr_test(other)


def test_the_scaled_likelihood_ratio_discounts_repeated_rows():
    frame = mnlfa.example_data()
    small, thrice = example_model(variance=""), pd.concat([frame] * 3)
    once = example_model().fit(frame, se="sandwich").lr_test(small.fit(frame, se="sandwich"))
    robust = example_model().fit(thrice, cluster="id").lr_test(small.fit(thrice, cluster="id"))
    assert robust.statistic == pytest.approx(once.statistic, rel=0.01)


def test_a_very_long_test_with_reversed_items_just_works():
    frame, eta, loadings = graded_data(3, 500, 400)
    frame.iloc[:, ::3] = 1 - frame.iloc[:, ::3]
    loadings[::3] *= -1
    fit = mnlfa.Model(dict.fromkeys(frame, "binary")).fit(frame)
    found = fit.parameters.filter(like="loading", axis=0)
    assert ((found.estimate - loadings * eta.std()) / found.se).std() == pytest.approx(1, abs=0.15)
    assert np.corrcoef(fit.scores(frame).score, eta)[0, 1] > 0.99


def test_large_counts_and_precise_items_are_integrated():
    rng = np.random.default_rng(4)
    eta = rng.normal(size=(300, 1))
    counts = pd.DataFrame(rng.poisson(np.exp(11 + eta * [1, 0.8, 0.5])), columns=list("abc"))
    precise = pd.DataFrame(rng.normal(eta * [1, 1.5, -1], 0.05), columns=list("abc"))
    for frame, family in (counts, "count"), (precise, "continuous"):
        scores = mnlfa.Model(dict.fromkeys("abc", family)).fit(frame).scores(frame)
        errors = (scores.score - (eta[:, 0] - eta.mean()) / eta.std()) / scores.sd
        assert errors.std() == pytest.approx(1, abs=0.2)


def test_simulated_data_give_back_the_fit_and_its_codes():
    fit, frame = example_fit(), mnlfa.example_data()
    drawn = fit.simulate(frame.sample(20_000, replace=True, random_state=1), seed=1)
    again = example_model(anchor=fit.anchor).fit(drawn).parameters
    assert ((again.estimate - fit.parameters.estimate) / again.se).abs().max() < 3.5
    assert set(drawn.worried) == {1, 2, 3, 4}
    assert drawn.eta.var() == pytest.approx(fit.outcome.marginal_variance, rel=0.04)
    pd.testing.assert_frame_equal(fit.simulate(frame, 1), fit.simulate(frame, 1))


def test_plots_show_the_dense_likelihoods_means_and_information(mixed):
    _, fit, _ = mixed
    by, p = {"x": [1.0], "g": [1]}, dict(fit.parameters.estimate)
    means, information = fit.plot_items(by).numbers, fit.plot_information(by).numbers
    eta, total = information.eta.to_numpy(), 0
    for item, family in ITEMS.items():
        values = {
            "binary": np.arange(2),
            "ordinal": np.arange(3 + (item == "o1")),
            "count": np.arange(60),
        }
        values = values.get(family, np.linspace(-60, 160, 4401))
        rows = pd.DataFrame({item: values, "x": 1.0, "g": 1})
        down, middle, up = (
            log_density(eta + h, {item: family}, rows, rows[["x", "g"]], p)
            - log_density(eta + h, {}, rows, rows[["x", "g"]], p)
            for h in (-1e-5, 0, 1e-5)
        )
        weights = np.exp(middle) / np.exp(middle).sum(axis=0)
        np.testing.assert_allclose(means.expected[means.item == item], values @ weights, atol=1e-6)
        total += (weights * ((up - down) / 2e-5) ** 2).sum(axis=0)
    np.testing.assert_allclose(information.information, total, rtol=1e-5)
