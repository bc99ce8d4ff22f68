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

from mnlfa.estimation.fitting import Estimator
from mnlfa.estimation.specification import Specification

R_ANSWERS = Path(__file__).parent / "r_answers"
IDA, CUT_OFF_ROW = "e_mnlfa_binary_ida", 12  # two tests below deal with this one score


def fit_named(frame, names):
    """Fit the model that has the named parameters, and return it with its estimates by name."""
    items = [column for column in frame if f"{column}.loading" in names]
    columns = [
        "1",
        *(column for column in frame if any(name.endswith(f":{column}") for name in names)),
    ]

    def moderators(slot):
        return tuple(index for index, column in enumerate(columns) if f"{slot}:{column}" in names)

    dif = (
        tuple(moderators(f"{item}.{part}") for item in items) for part in ("intercept", "loading")
    )
    model = Specification(*dif, moderators("mean"), moderators("logvar"))
    design = np.column_stack([np.ones(len(frame)), frame[columns[1:]]])
    fit = Estimator(frame[items].to_numpy(), design).fit(model)
    assert fit.status == "converged"
    return fit, dict(zip(model.names(items, columns), fit.parameters, strict=True))


def fit_reference(case):
    folder = reference_case(case)
    expected = json.loads((folder / "expected.json").read_text())
    expected["estimates"] = {name: value["est"] for name, value in expected["parameters"].items()}
    return *fit_named(pd.read_csv(folder / "data.csv"), expected["estimates"]), expected


@pytest.mark.parametrize("case", ["two_parameter", "latent_regression", "two_groups"])
def test_fit_matches_r_mirt_on_simulated_data(case):
    expected = json.loads((R_ANSWERS / "answers.json").read_text())["fits"][case]
    fit, estimates = fit_named(pd.read_csv(R_ANSWERS / "data.csv"), expected["estimates"])
    assert fit.loglik == pytest.approx(expected["loglik"], abs=0.01)
    assert estimates == pytest.approx(expected["estimates"], abs=0.002)
    np.testing.assert_allclose(fit.eap[expected["rows"]], expected["eap"], atol=0.002)


@pytest.mark.parametrize(
    "case",
    [
        "a_2pl_lsat7",
        "c_latreg_verbagg",
        "d_twogroup_binary_anxiety",
        "d_twogroup_binary_fims",
        IDA,
        "e_mnlfa_binary_mnlfa01",
        "e_mnlfa_binary_spi_neuroticism",
    ],
)
def test_fit_matches_r_on_public_data(case):
    fit, estimates, expected = fit_reference(case)
    assert fit.loglik == pytest.approx(expected["loglik"], abs=0.01)
    assert estimates == pytest.approx(expected["estimates"], abs=0.002)
    rows = [row for row in range(20) if (case, row) != (IDA, CUT_OFF_ROW)]
    np.testing.assert_allclose(fit.eap[rows], np.take(expected["scores"]["eap"], rows), atol=0.002)
    np.testing.assert_allclose(fit.eap_sd[:20], expected["scores"]["eap_sd"], atol=0.002)


@pytest.mark.xfail(strict=True, reason="the exact score is 0.0021 from regDIF's; see the next test")
def test_the_highest_ida_score_matches_regdif():
    fit, _, expected = fit_reference(IDA)
    assert fit.eap[CUT_OFF_ROW] == pytest.approx(expected["scores"]["eap"][CUT_OFF_ROW], abs=0.002)


def test_that_score_differs_because_regdifs_grid_ends_at_7():
    fit, estimates, expected = fit_reference(IDA)
    frame = pd.read_csv(reference_case(IDA) / "data.csv")
    responses, design = frame.to_numpy()[:, :6], np.c_[np.ones(500), frame.to_numpy()[:, 6:]]
    dif = ((), (1, 2, 3), (1, 2, 3), (1, 2, 3), (), ())
    model = Specification(dif, dif, (1, 2, 3), (1, 2, 3))
    theirs = np.array([expected["estimates"][name] for name in estimates])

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
    np.testing.assert_allclose(fit.eap, dense(model, responses, design, exact).eap, atol=2e-4)


def test_fit_matches_mplus_on_the_authors_replication():
    fit, estimates, expected = fit_reference("m_mplus_xstudy")
    # Mplus integrated by Monte Carlo, with 1,000 points. Dense quadrature gives -2740.717.
    assert fit.loglik == pytest.approx(expected["loglik"], abs=0.5)
    assert fit.loglik == pytest.approx(-2740.717, abs=0.01)
    assert estimates == pytest.approx(expected["estimates"], abs=0.02)
