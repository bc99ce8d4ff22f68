import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from helpers import CURRAN_TEXT, curran, curran_cell, curran_data, stored
from oracle import dense

from mnlfa.estimation.fitting import Estimator
from simulation.design import load_study
from simulation.streams import Streams

LEVELS = (500, 6, "MMMV", "large", 0.33)
WHERE = [f"--where={factor}={level}" for factor, level in curran_cell(*LEVELS).levels.items()]
FORMULAS = {
    "z1": "z1 ~ score",
    "z2": "z2 ~ score + age + sex + study",
    "z3": "z3 ~ score + age + sex + study + stress",
    "z2_interaction": "z2 ~ score + age + sex + study + score:study",
}
TRUTHS = {"score": 1, "age": 0.5, "sex": 0.5, "study": -1, "stress": 1, "score:study": 0}


def test_stored_rows_equal_a_replication_done_by_other_means(run):
    folder, cell = run("out", "--reps", 2, *WHERE, path="curran2018"), curran_cell(*LEVELS)
    sample = curran().prepare(cell).population.draw(Streams(2018, cell.key, 2))
    responses, design, models = curran_data(LEVELS, 2)
    scores, fits = {"true_score": sample.variables["eta"]}, stored(folder, "fits").query("rep == 2")
    for name, model in models.items():
        expected = dense(
            model, responses, design, Estimator(responses, design).fit(model).parameters
        )
        scores[name] = expected.eap if name == "unconditional" else -0.01 + 0.71**0.5 * expected.eap
        assert fits.set_index("scoring").loglik[name] == pytest.approx(expected.loglik, abs=1e-3)

    estimates = (
        stored(folder).query("rep == 2").set_index(["scoring", "regression", "term"]).sort_index()
    )
    assert len(estimates) == 4 * 15
    for name, score in scores.items():
        data = pd.DataFrame(sample.variables).assign(score=score)
        assert fits.set_index("scoring").true_score_r[name] == pytest.approx(
            data.score.corr(data.eta), abs=1e-5
        )
        for regression, formula in FORMULAS.items():
            ols = smf.ols(formula, data).fit()
            expected = pd.concat([ols.params, ols.bse, ols.conf_int(), ols.pvalues], axis=1).iloc[
                1:
            ]
            rows = estimates.loc[name, regression].loc[expected.index]
            np.testing.assert_allclose(
                rows[["estimate", "se", "ci_low", "ci_high", "p_value"]], expected, atol=1e-4
            )
            assert list(rows.truth) == [TRUTHS[term] for term in expected.index]


def test_the_scoring_models_have_the_papers_parameters():
    replication = curran().prepare(curran_cell(*LEVELS))
    columns = ["1", *map(":".join, replication.terms)]
    names = {
        scoring: {
            name for name in model.names([f"y{i + 1}" for i in range(6)], columns) if ":" in name
        }
        for scoring, model in replication.specifications.items()
    }
    impact = {
        "mean:age",
        "mean:study",
        "mean:age:study",
        "logvar:age",
        "logvar:sex",
        "logvar:study",
    }
    dif = {
        f"{y}.{part}:{x}"
        for y in ("y2", "y3")
        for part in ("intercept", "loading")
        for x in ("age", "sex", "study")
    }
    assert names == {"unconditional": set(), "impact_only": impact, "impact_dif": impact | dif}


def test_the_marginal_scale_gives_eta_mean_0_and_variance_1(design):
    text = CURRAN_TEXT.replace('scale = "population"', 'scale = "marginal"')
    study = load_study(design(("[500, 1000, 2000]", "[500, 40000]"), text=text))
    cell = next(
        cell
        for cell in study.cells
        if cell.levels["n"] == 40000 and cell.levels["impact"] == "LMSV"
    )
    replication = study.prepare(cell)
    sample = replication.population.draw(Streams(1, cell.key, 1))
    fit = replication.estimator(sample)[0].fit(replication.specifications["impact_dif"])
    shift, unit = replication._scale("impact_dif", fit, sample)
    score = shift + unit * fit.eap
    error_variance = np.mean(fit.eap_sd**2) * score.var() / fit.eap.var()
    assert score.mean() == pytest.approx(0, abs=0.01)
    assert score.var() + error_variance == pytest.approx(1, abs=0.01)


def score_rows(run, path, scoring):
    folder = run("out", "--reps", 30, path=path)
    assert (stored(folder, "fits").status == "converged").all()
    return stored(folder).query(f"term == 'score' and scoring == '{scoring}'")


LARGE = "[150, 201]", "[1500]"
NO_GROUP_TERM = "score + x + group", "score + x"


@pytest.mark.parametrize("sign", ["", "-"])
def test_scores_point_the_way_of_eta_however_the_items_are_keyed(run, design, sign):
    keyed = ("loading = 1.2", "loading = -1.9"), ("loading = 1.0", f"loading = {sign}1.0")
    rows = score_rows(run, design(LARGE, *keyed), "full")
    assert rows.estimate.min() > 0.7


def test_a_covariate_far_from_zero_gives_unbiased_scores(run, design):
    years = ("[0, 1]", "[2010, 2012]"), (", dif = { intercept = { group = 0.5 } }", "")
    recentred = ("[0.2, 0.5]", "[0.25]"), ("mean = { group", "mean = { intercept = -502.75, group")
    moderated = 'mean = "group"', 'mean = "group"\nvariance = "group"'
    rows = score_rows(run, design(LARGE, *years, *recentred, moderated), "full")
    assert rows.estimate.mean() == pytest.approx(1, abs=3 * rows.estimate.sem())
    assert rows.estimate.std() < 0.08


def test_the_population_marginal_scale_recovers_a_slope_whatever_etas_variance(run, design):
    path = design(
        LARGE,
        NO_GROUP_TERM,
        ("baseline = 1.5", "baseline = 4"),
        ('"marginal"', '"population_marginal"'),
    )
    rows = score_rows(run, path, "plain")
    assert rows.estimate.mean() == pytest.approx(1, abs=0.02)
