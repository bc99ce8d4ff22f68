"""Generated data against the paper's statements, with the values written out again here."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from helpers import curran, curran_cell

from simulation.factor_scores.conditions import Conditions
from simulation.factor_scores.population import Population
from simulation.streams import Streams

N = 400_000  # so a mean or a correlation has a standard error of about .002
IMPACT = {
    "SMLV": ([-0.01, 0.13, 0.21, -0.05], [np.log(0.58), 0.50, -1.00, 0.50]),
    "MMMV": ([-0.01, 0.22, 0.37, -0.09], [np.log(0.71), 0.35, -0.60, 0.30]),
    "LMSV": ([-0.02, 0.34, 0.56, -0.14], [np.log(0.65), 0.25, -0.05, 0.05]),
}
SIGNS = np.array([[0, 0, 0], [1, -1, 1], [-1, 1, 1], [1, 0, 0], [0, -1, 1], [0, 0, 0]])
SIZES = {"small": ([0.125, 0.5, 0.5], [0.05, 0.2, 0.2]), "large": ([0.25, 1, 1], [0.075, 0.3, 0.3])}


def population(impact="LMSV", items=6, dif_size="large", dif_share=0.66, size=N):
    settings = curran_cell(500, items, impact, dif_size, dif_share).settings
    return Population(Conditions.from_sections({**settings, "sample": {"size": size}}))


def draw(**levels):
    sample = population(**levels).draw(Streams(1, str(levels), 1))
    return pd.DataFrame(sample.variables), sample.responses


def test_covariates_have_the_stated_distributions():
    data, _ = draw()
    for study, male, ages in (-1, 0.35, range(10, 18)), (1, 0.65, range(9, 16)):
        group, trials = data[data.study == study], len(ages) - 1
        assert len(group) == N / 2
        assert set(group.sex) == {-1, 1}
        assert (group.sex == 1).mean() == pytest.approx(male, abs=0.004)
        assert set(group.age + 13) == set(ages)
        assert group.age.mean() + 13 == pytest.approx(np.mean(ages), abs=0.012)
        assert group.age.var() == pytest.approx(trials / 4, abs=0.02)
        assert group.age.corr(group.sex) == pytest.approx(0, abs=0.008)


@pytest.mark.parametrize("impact", IMPACT)
def test_eta_stress_and_outcomes_have_the_stated_moments(impact):
    data, _ = draw(impact=impact)
    # The paper's 0 and 1 hold to .01, and SMLV's heavy tails add .005 of sampling error.
    assert data.eta.mean() == pytest.approx(0, abs=0.015)
    assert data.eta.var() == pytest.approx(1, abs=0.025)
    correlations = data.corr().stress
    assert correlations.eta == pytest.approx(0.35, abs=0.006)
    np.testing.assert_allclose(correlations[["age", "sex", "study"]], 0, atol=0.006)
    np.testing.assert_allclose([data.stress.mean(), data.stress.std()], [0, 1], atol=0.006)

    ones, (mean, logvar) = np.ones(N), IMPACT[impact]
    mean_design = np.column_stack([ones, data.age, data.study, data.age * data.study])
    variance_design = np.column_stack([ones, data.age, data.sex, data.study])
    z = (data.eta - mean_design @ mean) / np.exp(variance_design @ logvar / 2)
    np.testing.assert_allclose(sm.OLS(z, mean_design).fit().params, 0, atol=0.008)
    np.testing.assert_allclose(sm.OLS(z**2, variance_design).fit().params, [1, 0, 0, 0], atol=0.01)

    slopes = {"const": 10, "eta": 1, "age": 0.5, "sex": 0.5, "study": -1, "stress": 1}
    for outcome, n_terms, r_squared in ("z1", 2, 0.17), ("z2", 5, 0.35), ("z3", 6, 0.43):
        fit = sm.OLS(data[outcome], data.assign(const=1)[list(slopes)[:n_terms]]).fit()
        assert (abs(fit.params - pd.Series(slopes)[:n_terms]) < 4 * fit.bse).all()
        # The paper gives two decimals, and says that they vary by .01 over the kinds of impact.
        assert fit.rsquared == pytest.approx(r_squared, abs=0.015)


@pytest.mark.parametrize("dif_size", SIZES)
def test_items_follow_the_stated_curves(dif_size):
    data, responses = draw(dif_size=dif_size, size=100_000)
    x = data.assign(const=1)[["const", "age", "sex", "study"]].to_numpy()
    intercept_size, loading_size = SIZES[dif_size]
    for item, signs in enumerate(SIGNS):
        expected = [
            -0.5 - 0.4 * item,
            *signs * intercept_size,
            1 + 0.3 * item,
            *signs * loading_size,
        ]
        predictors = np.hstack([x, x * data[["eta"]].to_numpy()])
        fit = sm.GLM(responses[:, item], predictors, family=sm.families.Binomial()).fit()
        assert (abs(fit.params - expected) < 4 * fit.bse).all()


@pytest.mark.parametrize(
    ("items", "share", "expected"),
    [
        (6, 0.33, [2, 3]),
        (12, 0.33, [2, 3, 4, 5]),
        (24, 0.33, [2, 3, 4, 5, 8, 9, 10, 11]),
        (6, 0.66, [2, 3, 4, 5]),
        (24, 0.66, [item for item in range(1, 25) if item % 6 > 1]),
    ],
)
def test_the_right_items_carry_dif(items, share, expected):
    found = population(items=items, dif_share=share)
    for dif in found.answers.intercept_dif, found.answers.loading_dif:
        assert [item for item, effects in enumerate(dif, start=1) if effects] == expected


def test_an_odd_sample_is_split_as_evenly_as_it_can_be():
    assert draw(size=501)[0].study.value_counts().to_dict() == {-1: 251, 1: 250}


def test_every_cell_replication_and_purpose_has_its_own_stream():
    firsts = [
        Streams(seed, cell.key, rep)(purpose).random()
        for seed in (1, 11)
        for cell in curran().cells
        for rep in (1, 2, 11)
        for purpose in ("eta", "items", "1/eta")
    ]
    assert len(set(firsts)) == len(firsts)


def test_streams_give_the_draws_that_stored_studies_were_made_from():
    streams = Streams(2018, curran_cell(500, 6, "LMSV", "large", 0.33).key, 1)
    assert streams("items").random() == 0.02557857330217561
    assert streams("eta").standard_normal() == -1.2975310246083995


def test_the_true_score_control_is_unbiased_and_holds_its_level():
    cell, reps = curran_cell(500, 6, "SMLV", "large", 0.66), 3000
    replicate = curran().prepare(cell)
    results = [replicate(Streams(1, cell.key, rep), ["true_score"])[0] for rep in range(reps)]
    estimate, _, low, high, p_value = np.stack([result.estimates for result in results], axis=1)
    truth = np.array([truth for _, _, truth in cell.estimands])
    assert (abs(estimate.mean(axis=0) - truth) < 3.5 * estimate.std(axis=0) / reps**0.5).all()
    chance = 3.5 * (0.05 * 0.95 / reps) ** 0.5
    np.testing.assert_allclose(((low < truth) & (truth < high)).mean(axis=0), 0.95, atol=chance)
    assert (p_value[:, truth == 0] < 0.05).mean() == pytest.approx(0.05, abs=chance)


def test_each_outcome_has_residuals_of_its_own():
    cell = curran_cell(2000, 6, "MMMV", "small", 0.33)
    data = curran().prepare(cell).population.draw(Streams(1, cell.key, 1)).variables
    known = np.column_stack(
        [np.ones(2000), *(data[n] for n in ("eta", "age", "sex", "study", "stress"))]
    )
    outcomes = np.column_stack([data[name] for name in ("z1", "z2", "z3")])
    residuals = outcomes - known @ np.linalg.lstsq(known, outcomes)[0]
    assert abs(np.triu(np.corrcoef(residuals.T), 1)).max() < 4 / 2000**0.5
