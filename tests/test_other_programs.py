"""The estimator against other programs' answers."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import reference_case
from oracle import central_differences, dense
from scipy.special import expit
from scipy.stats import bernoulli, norm

import mnlfa
from mnlfa.estimation.specification import Specification

R_ANSWERS = Path(__file__).parent / "r_answers"
IDA, CUT_OFF_ROW = "e_mnlfa_binary_ida", 12  # two tests below deal with this one score


def fit_named(frame, names, family="binary"):
    """Fit the model that has the named parameters, and return it with its EAPs."""
    items = [column for column in frame if any(name.startswith(f"{column}.") for name in names)]

    def formula(slot):
        return [name.partition(":")[2] for name in names if name.startswith(f"{slot}:")]

    def dif(part):
        return {item: terms for item in items if (terms := formula(f"{item}.{part}"))}

    fit = mnlfa.Model(
        dict.fromkeys(items, {"graded": "ordinal", "poisson": "count"}.get(family, family)),
        mean=formula("mean"),
        variance=formula("logvar"),
        intercept_dif=dif("intercept"),
        loading_dif=dif("loading"),
        residual_dif=dif("logresvar"),
        equal=["*.loading"] * ("all.loading" in names),
    ).fit(frame)
    assert fit.status == "converged"
    assert fit.n_parameters == len(names)
    return fit, fit.scores(frame)


def fit_reference(case):
    folder = reference_case(case)
    expected = json.loads((folder / "expected.json").read_text())
    theirs = pd.DataFrame(expected["parameters"]).T
    frame = pd.read_csv(folder / "data.csv")
    fit, eap = fit_named(frame, theirs.index, expected["model"]["item_type"])
    names = [name if name in theirs.index else "all.loading" for name in fit.parameters.index]
    return fit, eap, expected | {"parameters": theirs.loc[names], "frame": frame}


@pytest.mark.parametrize("case", ["two_parameter", "latent_regression", "two_groups"])
def test_fit_matches_r_mirt_on_simulated_data(case):
    expected = json.loads((R_ANSWERS / "answers.json").read_text())["fits"][case]
    fit, eap = fit_named(pd.read_csv(R_ANSWERS / "data.csv"), expected["estimates"])
    assert fit.loglik == pytest.approx(expected["loglik"], abs=0.01)
    assert fit.parameters.estimate.to_dict() == pytest.approx(expected["estimates"], abs=0.002)
    np.testing.assert_allclose(eap.score[expected["rows"]], expected["eap"], atol=0.002)


@pytest.mark.parametrize(
    "case",
    [
        "a_2pl_lsat7",
        "b_graded_bfi_neuroticism",
        "c_latreg_anxiety",
        "c_latreg_verbagg",
        "d_twogroup_binary_anxiety",
        "d_twogroup_binary_fims",
        "d_twogroup_graded_anxiety",
        IDA,
        "e_mnlfa_binary_mnlfa01",
        "e_mnlfa_binary_spi_neuroticism",
        "e_mnlfa_graded_spi_anxiety",
        "f_continuous_hs_verbal",
        "f_continuous_hs_verbal_resvar",
        "g_poisson_epil",
    ],
)
def test_fit_matches_r_on_public_data(case):
    fit, eap, expected = fit_reference(case)
    assert fit.loglik == pytest.approx(expected["loglik"], abs=0.01)
    np.testing.assert_allclose(fit.parameters.estimate, expected["parameters"].est, atol=0.002)
    np.testing.assert_allclose(fit.parameters.se, expected["parameters"].se, rtol=0.01)
    rows = [row for row in range(20) if (case, row) != (IDA, CUT_OFF_ROW)]
    scores, modal = expected["scores"], fit.scores(expected["frame"][:20], "map")
    np.testing.assert_allclose(eap.score[rows], np.take(scores["eap"], rows), atol=0.002)
    for ours, name in (eap.sd[:20], "eap_sd"), (modal.score, "map"), (modal.sd, "map_se"):
        np.testing.assert_allclose(ours, scores[name], atol=0.002)


@pytest.mark.xfail(strict=True, reason="the exact score is 0.0021 from regDIF's; see the next test")
def test_the_highest_ida_score_matches_regdif():
    _, eap, expected = fit_reference(IDA)
    assert eap.score[CUT_OFF_ROW] == pytest.approx(
        expected["scores"]["eap"][CUT_OFF_ROW], abs=0.002
    )


def test_that_score_differs_because_regdifs_grid_ends_at_7():
    _, eap, expected = fit_reference(IDA)
    frame = expected["frame"]
    responses, design = frame.to_numpy()[:, :6], np.c_[np.ones(500), frame.to_numpy()[:, 6:]]
    dif = ((), (1, 2, 3), (1, 2, 3), (1, 2, 3), (), ())
    model = Specification(dif, dif, (1, 2, 3), (1, 2, 3))
    theirs = expected["parameters"].est.to_numpy()

    *items, mean, logvar = design[CUT_OFF_ROW] @ model.coefficients(theirs, 4)
    eta = np.linspace(-7, 7, 57)
    p = expit(items[0::2] + np.outer(eta, items[1::2]))
    posterior = bernoulli.pmf(responses[CUT_OFF_ROW], p).prod(axis=1) * norm.pdf(
        eta, mean, np.exp(logvar / 2)
    )
    assert np.average(eta, weights=posterior) == pytest.approx(
        expected["scores"]["eap"][CUT_OFF_ROW], abs=1e-8
    )

    def gradient(parameters):
        return dense(model, responses, design, parameters).gradient

    exact = theirs - np.linalg.solve(central_differences(gradient, theirs), gradient(theirs))
    np.testing.assert_allclose(eap.score, dense(model, responses, design, exact).eap, atol=2e-4)


def test_fit_matches_mplus_on_the_authors_replication():
    fit, _, expected = fit_reference("m_mplus_xstudy")
    # Mplus integrated by Monte Carlo, with 1,000 points. Dense quadrature gives -2740.717.
    assert fit.loglik == pytest.approx(expected["loglik"], abs=0.5)
    assert fit.loglik == pytest.approx(-2740.717, abs=0.01)
    np.testing.assert_allclose(fit.parameters.estimate, expected["parameters"].est, atol=0.02)
