from functools import cache

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from scipy.optimize import minimize
from scipy.special import expit, logsumexp
from scipy.stats import norm

import mnlfa
from mnlfa.modelling.regressing import Problem
from mnlfa.two_step.conditioning import Conditioning
from mnlfa.two_step.plausible import condition_on_all

LOADINGS, INTERCEPTS = np.array([1.2, 1.8, 1.5, 2.0, 1.0]), np.array([0.5, -0.5, 0, -1, 1])
MODEL = mnlfa.Model({f"y{k}": "binary" for k in range(5)}, mean="g", intercept_dif={"y0": "g"})
FORMULA, TRUTH = "z ~ score * g + stress", {"score": 1, "g": 0.5, "score:g": 0, "stress": 0.5}


def draw(seed, n):
    rng = np.random.default_rng(seed)
    g, stress = rng.integers(2, size=n), rng.normal(size=n)
    eta = 0.6 * g + 0.6 * stress + 0.8 * rng.normal(size=n)
    logits = INTERCEPTS + LOADINGS * eta[:, None] + np.outer(g, [0.7, 0, 0, 0, 0])
    data = pd.DataFrame(rng.random((n, 5)) < expit(logits)).astype(int).add_prefix("y")
    return data.assign(
        g=g, stress=stress, eta=eta, z=eta + 0.5 * g + 0.5 * stress + rng.normal(size=n)
    )


@cache
def fitted(n=400):
    return MODEL.fit(data := draw(0, n)), data


def dense(fit, data, mean, logvar, outcome=0.0):
    """Return the log-likelihood and the EAPs, with the fit's items."""
    p, nodes = fit.parameters.estimate, np.linspace(-9, 9, 181)[:, None]
    density = norm.logpdf(nodes, mean, np.exp(logvar / 2)) + outcome
    for item in MODEL.definition.items:
        u = p[f"{item}.intercept"] + p.get(f"{item}.intercept:g", 0) * data.g.to_numpy()
        density += np.log(
            expit((2 * data[item].to_numpy() - 1) * (u + p[f"{item}.loading"] * nodes))
        )
    total = logsumexp(density, axis=0)
    return total.sum(), (np.exp(density - total) * nodes).sum(axis=0)


def test_conditioning_maximises_the_dense_likelihood_with_and_without_the_outcome():
    fit, data = fitted()
    x, problem = (
        data[["g", "stress"]].assign(one=1).to_numpy(),
        Problem(fit, FORMULA, data, None, ()),
    )
    nodes, g, z = np.linspace(-9, 9, 181)[:, None], data.g.to_numpy(), data.z.to_numpy()

    def without(p):
        return dense(fit, data, x @ p[:3], p[3] + p[-1] * g)

    def with_outcome(p):
        mean = x @ p[4:7] + (p[7] + p[8] * g) * nodes
        return dense(fit, data, x @ p[:3], p[3] + p[-1] * g, norm.logpdf(z, mean, np.exp(p[9])))

    ours = (
        Conditioning(problem.measurement, *problem.equation.to_condition_on),
        condition_on_all(problem.measurement, problem.equation),
    )
    for found, exact, size in zip(ours, (without, with_outcome), (5, 11), strict=True):
        best = minimize(lambda p, f=exact: -f(p)[0], np.full(size, 0.3)).x
        np.testing.assert_allclose(found.eap, exact(best)[1], atol=1e-3)


def test_the_derivative_by_the_items_matches_refitting():
    fit, data = fitted()
    problem = Problem(fit, FORMULA, data, None, ())
    before = Conditioning(problem.measurement, *problem.equation.to_condition_on)
    step, change = before.linearised, 0.02 * np.cos(np.arange(problem.measurement.items.size))
    problem.measurement.items = problem.measurement.items + change
    after = Conditioning(problem.measurement, *problem.equation.to_condition_on)
    predicted = (step.shape.d_with_items + step.moves_eap @ step.by_items) @ change
    np.testing.assert_allclose(after.eap - before.eap, predicted, atol=0.04 * abs(predicted).max())


@pytest.mark.parametrize("method", ["corrected", "plausible"])
def test_both_methods_remove_the_bias_of_plain_scores(method):
    fit, data = fitted(40_000)
    plain = smf.ols(FORMULA, data.assign(score=fit.scores(data).score)).fit().params
    assert plain.stress > 0.7
    for formula, truth in (FORMULA, TRUTH), ("score ~ g + stress", {"g": 0.6, "stress": 0.6}):
        found = fit.regress(formula, data, method, draws=5).coefficients.loc[list(truth)]
        assert (abs(found.estimate - pd.Series(truth)) < 3 * found.se).all()
        assert found.se.max() < 0.03


def test_errors_match_the_spread_of_estimates_in_own_and_in_other_data():
    found = []
    for seed in range(1, 151):
        fit = MODEL.fit(data := draw(seed, 600))
        cases = {
            "own": fit.regress(FORMULA, data),
            "other": fit.regress(FORMULA, draw(1000 + seed, 600)),
            "outcome": fit.regress("score ~ g + stress", data),
            "plausible": fit.regress(FORMULA, data, "plausible", draws=5, seed=seed),
        }
        found.append(pd.concat({name: case.coefficients for name, case in cases.items()}))
    by_term = pd.concat(found).drop("intercept", level=1).groupby(level=[0, 1])
    ratios = by_term.se.mean() / by_term.estimate.std()
    # An SD from 150 samples is good to about 6%.
    assert ratios.between(0.82, 1.2).all()
    assert ratios.mean() == pytest.approx(1, abs=0.07)


def test_units_order_and_repeated_records_change_nothing_that_they_should_not():
    fit, data = fitted()
    plain = fit.regress(FORMULA, data).coefficients
    moved = fit.regress(FORMULA, data.eval("stress = 2000 + stress / 100")[::-1]).coefficients
    np.testing.assert_allclose(
        moved.loc["stress", :"se"] / 100, plain.loc["stress", :"se"], rtol=1e-3
    )
    twice = pd.concat([data.reset_index(names="id")] * 2)
    refit = mnlfa.Model.of(MODEL.definition.model_copy(update={"id": ["id"]})).fit(twice)
    repeated = refit.regress(FORMULA, twice)
    assert "clusters of id" in repeated.notes
    np.testing.assert_allclose(repeated.coefficients.se, plain.se, rtol=0.02)


def test_plausible_values_are_those_that_regress_pools():
    fit, data = fitted()
    data = data.assign(z=data.z.mask(data.index < 7))
    values, pooled = (
        fit.plausible_values(FORMULA, data, draws=3),
        fit.regress(FORMULA, data, "plausible", draws=3),
    )
    assert values.isna().all(axis=1).tolist() == data.z.isna().tolist()
    by_hand = pd.concat(
        [smf.ols(FORMULA, data.assign(score=v)).fit().params for _, v in values.items()], axis=1
    )
    np.testing.assert_allclose(
        by_hand.mean(axis=1)[list(TRUTH)], pooled.coefficients.estimate[list(TRUTH)]
    )
    assert "which is to these rows" in pooled.notes


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("g ~ score", "the fit conditions on g"),
        ("copy ~ score", "the fit conditions on copy"),
        ("y1 ~ score", "is an item"),
        ("z ~ score + y1", "is an item"),
        ("z ~ stress", "needs `score`"),
        ("z ~ score + z", "no variable on both"),
        ("z ~ score^2", "no powers"),
        ("score + z", "should be like"),
        ("z ~ score + g + copy", "follows from the others"),
        ("z ~ score + stres", 'no column named "stres"'),
    ],
)
def test_a_formula_that_would_condition_wrongly_is_refused(formula, message):
    fit, data = fitted()
    with pytest.raises(mnlfa.InputError, match=message):
        fit.regress(formula, data.eval("copy = 3 - 2 * g"))


def test_the_command_gives_the_table_of_python(mnlfa_cli, tmp_path):
    data = mnlfa.example_data().assign(z=lambda d: np.cos(d.index) + d.age / 9)
    data.to_csv(path := tmp_path / "d.csv", index=False)
    fit = mnlfa.Model.from_file(mnlfa.example.MODEL).fit(data)
    fit.save(tmp_path / "fit.json")
    formula, out = "z ~ score * study + sex", tmp_path / "table.csv"
    outcome = mnlfa_cli(
        "regress", path, "--fit", tmp_path / "fit.json", "--formula", formula, "--out", out
    )
    assert "score:study[B]" in outcome.out
    pd.testing.assert_frame_equal(
        pd.read_csv(out, index_col=0), fit.regress(formula, data).coefficients, atol=1e-6
    )


def test_a_difference_in_variance_does_not_pass_for_an_interaction():
    rng, g = np.random.default_rng(1), np.arange(20_000) % 2
    eta = rng.normal(size=g.size) * (1 + 0.5 * g)
    answers = rng.random((g.size, 5)) < expit(INTERCEPTS + LOADINGS * eta[:, None])
    data = (
        pd.DataFrame(answers.astype(int))
        .add_prefix("y")
        .assign(g=g, z=eta / 2 + rng.normal(size=g.size))
    )
    fit = mnlfa.Model(MODEL.definition.items).fit(data)
    for method in "corrected", "plausible":
        assert (
            abs(
                fit.regress("z ~ score * g", data, method, draws=5).coefficients.estimate["score:g"]
            )
            < 0.06
        )


def test_a_subgroup_can_lack_a_level_of_the_fit():
    data = mnlfa.example_data().assign(z=lambda d: np.cos(d.index))
    fit = mnlfa.Model(
        dict.fromkeys(["sad", "cried", "lonely"], "binary"), mean="study + age + age^2"
    ).fit(data)
    found = fit.regress("z ~ score + age", data.query("study == 'C'"))
    assert np.isfinite(found.coefficients).all(axis=None)
