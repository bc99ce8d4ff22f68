import numpy as np
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st

from mnlfa.regression import Regressions


@given(st.integers(0, 10**6), st.integers(8, 500), st.sampled_from([0, 1e5]))
def test_regressions_equal_statsmodels(seed, n, offset):
    rng = np.random.default_rng(seed)
    data = rng.normal(size=(6, 6)) @ rng.normal(size=(6, n)) + offset
    models = [[0, 5], [3, 1, 2, 4], [0, 1, 2, 3, 5]]
    expected = []
    for *predictors, outcome in models:
        fit = sm.OLS(data[outcome] - offset, sm.add_constant(data[predictors].T - offset)).fit()
        expected.append(np.column_stack([fit.params, fit.bse, fit.conf_int(), fit.pvalues])[1:])
    np.testing.assert_allclose(
        Regressions(models, n).fit(data).T, np.vstack(expected), rtol=1e-6, atol=1e-12
    )


def test_only_regressions_that_the_data_do_not_determine_are_nan():
    x, z = np.random.default_rng(1).normal(size=(2, 30))
    data = np.array([x, 0.1 * x + 3, np.full(30, 0.1), z])
    result = Regressions([[0, 1, 3], [2, 3], [0, 3]], 30).fit(data)
    np.testing.assert_array_equal(np.isnan(result), [[True, True, True, False]] * 5)


def test_no_residual_degrees_of_freedom_gives_nan():
    assert np.isnan(
        Regressions([[0, 1, 2]], 3).fit(np.random.default_rng(2).normal(size=(3, 3)))
    ).all()
