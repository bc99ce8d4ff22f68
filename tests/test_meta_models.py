import numpy as np
import pytest
import statsmodels.formula.api as smf
from helpers import made_rows, store_rows
from scipy.stats import ttest_ind
from statsmodels.stats.anova import anova_lm

import analysis
from analysis.meta_models import REMAINDER

FACTORS = {"n": [1, 2, 3], "kind": ["p", "q"], "share": [0.1, 0.2]}


@pytest.fixture
def rows():
    rows, rng = made_rows(reps=30, **FACTORS), np.random.default_rng(2)
    rows["estimate"] += rng.normal(0, 0.1 * rows.n) + 0.1 * (rows.kind == "q") * (rows.n == 2)
    rows.loc[rng.random(len(rows)) < 0.1 * rows.n, "estimate"] = np.nan
    return rows


def effects_of(folder, rows, order=3, response="error"):
    effects = analysis.load(store_rows(folder, rows, FACTORS)).meta_models(order)
    chosen = effects.query("scoring == 'b' and term == 'x' and response == @response")
    return chosen.set_index("effect")


def fit_to_rows(rows, order, power=1, **options):
    rows = rows.query("scoring == 'b' and term == 'x'").dropna()
    terms = " + ".join(f"C({factor}, Sum)" for factor in FACTORS)
    rows = rows.assign(y=(rows.estimate - rows.truth) ** power)
    return smf.ols(f"y ~ ({terms}) ** {order}", rows).fit(**options)


def by_effect(table):
    return table.rename(lambda name: name.replace("C(", "").replace(", Sum)", ""))


@pytest.mark.parametrize(("response", "power"), [("error", 1), ("squared_error", 2)])
def test_effect_sizes_equal_those_of_a_fit_to_every_row(tmp_path, rows, response, power):
    ours, fit = effects_of(tmp_path, rows, 2, response), fit_to_rows(rows, 2, power)
    remainder, ours = ours.loc[REMAINDER], ours.drop(REMAINDER)
    theirs = by_effect(anova_lm(fit, typ=3)).loc[ours.index]
    assert len(ours) == 6
    np.testing.assert_allclose(ours[["df", "sum_sq"]], theirs[["df", "sum_sq"]])
    np.testing.assert_allclose(ours.eta_squared, theirs.sum_sq / fit.centered_tss)
    np.testing.assert_allclose(ours.partial_eta_squared, theirs.sum_sq / (theirs.sum_sq + fit.ssr))
    assert remainder.sum_sq == pytest.approx(fit.ssr - fit_to_rows(rows, 3, power).ssr)


def test_tests_equal_the_robust_tests_of_a_fit_to_every_row(tmp_path, rows):
    ours = effects_of(tmp_path, rows)
    theirs = by_effect(anova_lm(fit_to_rows(rows, 3), typ=3, robust="hc2")).loc[ours.index]
    np.testing.assert_allclose(ours.f, theirs.F)


def test_two_cells_of_unequal_size_get_welchs_test(tmp_path, rows):
    rows = rows.query("kind == 'p' and share == 0.1 and (n == 1 or (n == 3 and rep < 8))")
    groups = rows.query("scoring == 'b' and term == 'x'").dropna().groupby("n").estimate
    welch = ttest_ind(*(values for _, values in groups), equal_var=False)
    assert effects_of(tmp_path, rows).p_value["n"] == pytest.approx(welch.pvalue)


def test_a_partial_grid_gets_only_the_effects_that_it_can_separate(tmp_path, rows):
    holed = rows[(rows.n != 3) | (rows.kind != "q")]
    assert list(effects_of(tmp_path / "holed", holed).index) == [*FACTORS, REMAINDER]
    confounded = rows[(rows.kind == "p") == (rows.share == 0.1)]
    assert effects_of(tmp_path / "confounded", confounded).empty
