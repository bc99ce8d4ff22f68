import json

import numpy as np
import pandas as pd
import pytest
from helpers import reference_case
from scipy.optimize import minimize_scalar
from scipy.stats import multivariate_normal, norm

from mnlfa.exploratory.factor_count import explore
from mnlfa.exploratory.polychoric import polychoric
from mnlfa.exploratory.wlsmv import factor_analysis

INDICES = {"unscaled": "chisq", "chi_square": "chisq.scaled", "df": "df.scaled", "srmr": "srmr"}
INDICES |= {name: f"{name}.scaled" for name in ("rmsea", "cfi", "tli")}
INDICES["p_value"] = "pvalue.scaled"


def answers(seed, n, loadings, cuts=(0.4,)):
    rng, loadings = np.random.default_rng(seed), np.array(loadings)
    unique = np.sqrt(1 - (loadings**2).sum(axis=1)) * rng.normal(size=(n, len(loadings)))
    latent = rng.normal(size=(n, loadings.shape[1])) @ loadings.T + unique
    return np.digitize(latent, cuts).astype(float)


@pytest.mark.parametrize("case", ["i_efa_polychoric_bfi", "i_efa_tetrachoric_ability"])
def test_the_analysis_matches_lavaan(case):
    folder = reference_case(case)
    expected = json.loads((folder / "expected.json").read_text())
    found = explore(polychoric(pd.read_csv(folder / "data.csv").to_numpy(float)))
    np.testing.assert_allclose(found.correlations.matrix(), expected["correlations"], atol=1e-6)
    np.testing.assert_allclose(found.eigenvalues, expected["eigenvalues"], atol=1e-6)
    for solution, name in zip(found.solutions[:2], ["one_factor", "two_factor"], strict=True):
        theirs = expected[name]
        for part in "loadings", "factor_correlations":
            np.testing.assert_allclose(getattr(solution, part), theirs[part], atol=1e-4)
        np.testing.assert_allclose(
            1 - solution.implied.diagonal(), theirs["uniquenesses"], atol=1e-4
        )
        for ours, their in INDICES.items():
            assert getattr(solution.indices, ours) == pytest.approx(theirs["fit"][their], rel=1e-5)


def test_a_correlation_maximises_its_own_tables_likelihood():
    data = answers(1, 400, [[0.8], [-0.7]], cuts=(-1, 0, 0.7))
    data[:150, 0], data[:150, 1] = np.nan, 3  # persons outside the pair have no say
    table = pd.crosstab(*data[150:].T).to_numpy()
    rows, columns = (norm.ppf(np.r_[0, table.sum(a).cumsum()] / 250).clip(-8, 8) for a in (1, 0))
    corners = np.stack(np.meshgrid(rows, columns, indexing="ij"), axis=-1)

    def loss(r):
        cumulative = multivariate_normal(cov=[[1, r], [r, 1]]).cdf(corners)
        return -(table * np.log(np.diff(np.diff(cumulative, axis=0)))).sum()

    best = minimize_scalar(loss, bounds=(-0.9, 0.9)).x
    assert polychoric(data).values == pytest.approx([best], abs=1e-4)


def test_tests_and_errors_hold_their_level_when_some_pairs_were_never_asked():
    solutions = []
    for seed in range(300):
        data = answers(seed, 900, [[0.7]] * 7)
        data[:400, :2] = data[400:, 5:] = np.nan
        solutions.append(factor_analysis(polychoric(data), 1))
    assert {s.indices.df for s in solutions} == {21 - 4 - 7}
    # Each tolerance is about three Monte Carlo errors.
    assert np.mean([s.indices.chi_square for s in solutions]) == pytest.approx(10, abs=0.8)
    loadings = np.array([s.loadings[:, 0] for s in solutions])
    np.testing.assert_allclose(loadings.mean(axis=0), 0.7, atol=0.012)
    errors = np.mean([s.errors for s in solutions], axis=0)
    np.testing.assert_allclose(errors, loadings.std(axis=0), rtol=0.13)


@pytest.mark.parametrize("n_factors", [1, 2, 3])
def test_parallel_analysis_finds_the_factors(n_factors):
    loadings = np.kron(np.eye(n_factors), np.full((5, 1), 0.7))
    found = explore(polychoric(answers(2, 800, loadings)))
    assert found.n_factors == n_factors
    assert ((abs(found.chosen.loadings) > 0.4).sum(axis=0) == 5).all()


def test_empty_corners_constant_items_and_many_values_give_usable_correlations():
    data = answers(3, 3000, [[0.8]] * 4, cuts=np.linspace(-3, 3, 500))
    data[:, 2], data[:, 3] = data[:, 0] > 400, 1
    found = polychoric(data)
    assert found.matrix()[0, 1] == pytest.approx(0.64, abs=0.03)
    assert found.is_smoothed.tolist() == [False, True, False]
    assert abs(found.values).max() < 0.995
    assert np.isnan(found.matrix()[3, :3]).all()
