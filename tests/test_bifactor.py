import itertools
import json

import numpy as np
import pandas as pd
import pytest
from bank_helpers import SMALL, brute_force, small_data
from helpers import reference_case
from oracle import central_differences
from scipy.stats import kstest

import mnlfa
from mnlfa.adaptive import read_bank
from mnlfa.estimation.bifactor.likelihood import Likelihood
from mnlfa.estimation.evaluation import OBSERVED

GROUPS = {"a": ["y1", "y2", "y3"], "b": ["y4", "y5", "y6"]}
ITEMS = {f"y{k}": "binary" if k in (2, 7) else "ordinal" for k in range(1, 9)}


@pytest.mark.parametrize("kind", ["binary", "graded"])
def test_fits_match_r_mirt(kind):
    folder = reference_case(f"h_bifactor_{kind}_spi_neuroticism")
    expected, data = (
        json.loads((folder / "expected.json").read_text()),
        pd.read_csv(folder / "data.csv"),
    )
    numbers = pd.Series(expected["model"]["specific_factor"], data.columns)
    groups = {str(number): items.index.tolist() for number, items in numbers.groupby(numbers)}
    fit = mnlfa.Model(dict.fromkeys(data, kind.replace("graded", "ordinal")), groups=groups).fit(
        data
    )
    theirs = pd.DataFrame(expected["parameters"]).T.loc[fit.parameters.index]
    assert fit.loglik == pytest.approx(expected["loglik"], abs=0.01)
    np.testing.assert_allclose(fit.parameters.estimate, theirs.est, atol=0.002)
    np.testing.assert_allclose(fit.parameters.se, theirs.se, rtol=0.01)
    for ours, name in ("score", "eap"), ("sd", "eap_sd"):
        np.testing.assert_allclose(
            fit.scores(data[:20])[ours], expected["scores"][name], atol=0.002
        )
    assert fit.unidimensional_test[:2] == pytest.approx(
        list(expected["lr_test"].values()), abs=0.02
    )


def test_the_reduced_integral_equals_brute_force():
    bank, data = read_bank(SMALL), small_data(40)
    point = Likelihood(bank.table, bank.responses(data))(bank.estimates)
    exact = np.array([brute_force(SMALL, row) for _, row in data.iterrows()])
    assert point.loglik == pytest.approx(exact[:, 0].sum(), abs=1e-4)
    np.testing.assert_allclose(bank.moments(bank.responses(data)), exact[:, 1:].T, atol=1e-5)


def test_derivatives_match_central_differences(monkeypatch):
    monkeypatch.setattr("mnlfa.estimation.bifactor.units._ANSWERS_AT_ONCE", 200)
    bank = read_bank(SMALL)
    responses = bank.responses(small_data(80))
    likelihood = Likelihood(bank.table, responses)
    point = likelihood(bank.estimates, OBSERVED)
    slopes = central_differences(lambda p: likelihood(p).loglik, bank.estimates)
    np.testing.assert_allclose(point.gradient, slopes, atol=1e-4)
    curvature = central_differences(lambda p: likelihood(p).gradient, bank.estimates)
    np.testing.assert_allclose(point.information[1], -curvature, atol=1e-4)
    own = Likelihood(bank.table, responses[5:6])(bank.estimates).gradient
    np.testing.assert_allclose(
        likelihood.row_gradients(bank.estimates)[:, likelihood.row[5]], own, atol=1e-5
    )


def test_nodes_follow_a_person_far_out_on_a_subdomain():
    bank = pd.DataFrame({"item": [f"y{k}" for k in range(60)], "group": ["a", "b"] * 30})
    bank = bank.assign(loading=3.0, specific_loading=1.2, intercept1=9.0, intercept2=-9.0)
    answers = pd.Series([0, 2] * 30, bank.item)
    found = read_bank(bank).moments(answers.to_numpy(float)[None])
    exact = brute_force(bank, answers, np.linspace(-12, 12, 121), np.linspace(-3, 3, 41))
    np.testing.assert_allclose(np.ravel(found), exact[1:], atol=1e-4)


def test_a_fit_recovers_its_loadings_and_does_not_depend_on_order(tmp_path):
    data = small_data(6000, seed=2)
    fit = mnlfa.Model(ITEMS, groups=GROUPS).fit(data)
    truth = read_bank(SMALL)
    assert abs((fit.estimates - truth.estimates) / fit.errors).max() < 3.5
    assert fit.bank.loadings.primary["y8"] == pytest.approx(1.1 / np.hypot(1.1, 1.702), abs=0.04)
    assert fit.bank.proportions(data).eval("abs(observed - expected)").max() < 0.01
    plain = mnlfa.Model(ITEMS).fit(data)
    assert fit.lr_test(plain)[:2] == pytest.approx(fit.unidimensional_test[:2])
    turned = mnlfa.Model(dict(reversed(ITEMS.items())), groups=GROUPS).fit(
        data[::-1], se="sandwich"
    )
    pd.testing.assert_series_equal(
        turned.parameters.estimate[fit.parameters.index], fit.parameters.estimate, atol=1e-3
    )
    np.testing.assert_allclose(turned.parameters.se[fit.parameters.index], fit.errors, rtol=0.2)
    fit.save(tmp_path / "fit.json")
    again = mnlfa.load(tmp_path / "fit.json")
    pd.testing.assert_frame_equal(again.scores(data[:50]), fit.scores(data)[:50], atol=1e-5)
    assert again.unidimensional_test == fit.unidimensional_test
    curve = fit.plot_items(items="y2").numbers.set_index("eta").expected
    drawn = fit.simulate(200_000, seed=1)
    assert curve.iloc[80] == pytest.approx(drawn.query("0.95 < eta < 1.05").y2.mean(), abs=0.02)


def test_draws_come_from_the_posterior():
    bank = read_bank(SMALL)
    data = bank.simulate(2000, seed=3)
    draws = bank.draws(data, 200, seed=4)
    ranks = draws.lt(data.eta, axis=0).sum(axis=1) + np.random.default_rng(5).random(2000)
    assert kstest(ranks / 201, "uniform").pvalue > 0.01
    sd = bank.moments(bank.responses(data))[1]
    assert draws.var(axis=1).mean() == pytest.approx((sd**2).mean(), rel=0.01)


def test_listed_codes_that_nobody_gave_are_scored_as_their_neighbours():
    data = small_data(300)
    fit = mnlfa.Model(ITEMS, codes=[0, 1, 2, 3]).fit(data)
    assert "3 as 2" in str(fit)
    pd.testing.assert_frame_equal(fit.scores(data.replace({"y1": {2: 3}})), fit.scores(data))


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"groups": {"a": ["y1", "y2"]}}, r'equal = \[\["y1.specific_loading"'),
        ({"groups": {"a": "y*"}}, "needs 3, and not all"),
        ({"groups": GROUPS | {"c": "y1"}}, 'groups.c: "y1" is in a too'),
        ({"groups": {"a": "z*"}}, "is not an item"),
        ({"groups": GROUPS, "mean": "eta"}, "no covariates"),
    ],
)
def test_a_bad_bifactor_model_is_named(keys, message):
    with pytest.raises(mnlfa.InputError, match=message):
        mnlfa.Model(ITEMS, **keys).fit(small_data(300))


def test_a_pair_with_equal_loadings_is_identified():
    pair = ["y1.specific_loading", "y2.specific_loading"]
    fit = mnlfa.Model(ITEMS, groups={"a": ["y1", "y2"]}, equal=[pair]).fit(small_data(1500))
    assert fit.unidimensional_test.df == 1
    assert all(a == b > 0 for a, b in itertools.pairwise(fit.parameters.estimate[pair]))
