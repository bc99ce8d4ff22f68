import json

import numpy as np
import pandas as pd
import pytest
from helpers import made_rows, reference_case, snapshot, store_rows, stored
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import norm

import analysis
from analysis.measures import Replications, differences, measures
from simulation.storage.columns import DIFFERENCES, MEASURES


def replications(error, se, truth):
    error, se = np.broadcast_arrays(np.asarray(error, dtype=float), se)
    se = np.where(np.isnan(error), np.nan, se)
    margin, p_value = norm.ppf(0.975) * se, 2 * norm.sf(abs(error + truth) / se)
    return Replications(error, se, error - margin, error + margin, p_value, np.tanh(1 + error))


def undefined(errors, truth):
    found = measures(replications(errors, 1.0, truth), np.array(truth))
    return [{name for name in found if np.isnan(found[name][part])} for part in (0, 1)]


@pytest.mark.parametrize("case", ["k_simsum_misim", "k_simsum_relhaz"])
def test_every_statistic_matches_rsimsum(case, tmp_path):
    folder = reference_case(case)
    expected = json.loads((folder / "expected.json").read_text())
    model, method = expected["model"], expected["model"]["method_column"]
    names = {"dataset": "rep", method: "scoring", model["estimate_column"]: "estimate"}
    rows = pd.read_csv(folder / "data.csv", dtype=dict.fromkeys(model["by"], str))
    rows = rows.rename(columns=names).assign(truth=model["true_value"])
    assert rows.scoring[0] == model["reference_method"]
    study = analysis.load(store_rows(tmp_path, rows, model["by"]))
    keys = ["scoring", *model["by"]]
    paired = study.differences[study.differences.versus == model["reference_method"]]
    ours = study.summary.merge(
        paired[[*keys, "relative_precision", "relative_precision_mcse"]], "left"
    )
    ours = ours.fillna({"relative_precision": 0, "relative_precision_mcse": 0}).set_index(keys)
    plain = {
        "nsim": ours.reps_used,
        "thetamean": ours.truth + ours.bias,
        "thetamedian": ours.truth + ours.median_bias,
        "se2mean": ours.model_se**2,
        "se2median": ours.median_se**2,
    }
    with_error = {
        "bias": "bias",
        "rbias": "relative_bias",
        "empse": "empirical_se",
        "mse": "mse",
        "relprec": "relative_precision",
        "modelse": "model_se",
        "relerror": "model_se_error",
        "cover": "coverage",
        "becover": "bias_eliminated_coverage",
        "power": "rejection_rate",
    }
    answers = pd.DataFrame(expected["measures"]).rename(columns=names).set_index(keys)
    assert set(answers.stat) == {*plain, *with_error}
    for stat, theirs in answers.groupby("stat"):
        if stat in plain:
            np.testing.assert_allclose(plain[stat][theirs.index], theirs.est, atol=1e-9)
        else:
            found = ours.loc[theirs.index, [with_error[stat], f"{with_error[stat]}_mcse"]]
            percent = 100 if stat in ("relprec", "relerror") else 1
            np.testing.assert_allclose(percent * found, theirs[["est", "mcse"]], 1e-8, 1e-9)


def test_monte_carlo_errors_are_the_spread_of_the_measures():
    rng, shape = np.random.default_rng(1), (1500, 400)
    shared = rng.normal(0.1, 0.2, shape)
    errors = np.array([shared, 0.8 * shared + rng.normal(0.05, 0.15, shape)])
    errors[rng.random(errors.shape) < 0.1] = np.nan
    reps = replications(errors, rng.lognormal(-1.6, 0.2, errors.shape), -0.5)
    found = measures(reps.each(lambda values: values[0]), np.full(shape[0], -0.5))
    found |= differences(reps, [(1, 0)])[0]
    assert set(found) == {*MEASURES, *DIFFERENCES}
    for name, (values, mcse) in found.items():
        # An SD from 1,500 studies is good to 1.8%. This one treats the mean estimate as known.
        tolerance = 0.12 if name == "bias_eliminated_coverage" else 0.07
        assert mcse.mean() == pytest.approx(values.std(), rel=tolerance), name


def test_what_is_undefined_is_null():
    assert undefined([np.nan, np.nan], 1.0) == [set(MEASURES)] * 2
    assert undefined([0.5, np.nan], 1.0) == [{"empirical_se", "model_se_error"}, set(MEASURES)]
    assert undefined([0.1, -0.3], 0.0) == [{"relative_bias"}] * 2


@given(st.lists(st.floats(-5, 5) | st.just(np.nan), min_size=1, max_size=30), st.floats(-2, 2))
def test_failures_and_order_change_nothing_and_no_error_is_negative(errors, truth):
    usable = [error for error in errors if not np.isnan(error)] or [np.nan]
    ours, plain = (
        measures(replications(values, 1.0, truth), np.array(truth))
        for values in (errors, usable[::-1])
    )
    for name in "bias", "rmse", "median_bias", "empirical_se", "coverage":
        np.testing.assert_allclose(ours[name], plain[name], atol=1e-7)
    assert not any(mcse < 0 for _, mcse in ours.values())
    np.testing.assert_allclose(ours["median_bias"].value, np.median(usable), atol=1e-12)


@pytest.fixture
def with_failures(tmp_path):
    rows = made_rows(reps=300, n=[10, 20])
    rows.loc[(rows.scoring == "b") & (rows.n == 10) & (rows.rep % 7 == 0), "estimate"] = np.nan
    rows.loc[(rows.scoring == "a") & (rows.term == "x") & (rows.rep == 255), "estimate"] = np.nan
    return store_rows(tmp_path, rows, ["n"]), rows


def test_failures_are_counted_by_cell_method_and_status(with_failures):
    failures = analysis.load(with_failures[0]).failures.drop(columns="partial")
    assert list(failures.columns[-2:]) == ["failed_boundary", "failed_no_estimate"]
    assert failures.to_numpy().tolist() == [
        [10, "a", 300, 1, 0, 1],
        [10, "b", 300, 42, 42, 0],
        [20, "a", 300, 1, 0, 1],
        [20, "b", 300, 0, 0, 0],
    ]


def test_common_replications_and_paired_differences_equal_pandas(with_failures):
    folder, rows = with_failures
    rows["error"] = rows.estimate - rows.truth
    wide = rows.pivot(index=["n", "term", "rep"], columns="scoring", values="error")
    for usable, errors in ("own", wide), ("common", wide.dropna()):
        study = analysis.load(folder, usable)
        ours = study.summary.set_index(["n", "term", "scoring"]).sort_index()
        theirs = errors.groupby(["n", "term"])
        np.testing.assert_allclose(ours.bias, theirs.mean().stack())
        np.testing.assert_array_equal(ours.reps_used, theirs.count().stack())
        assert (ours.usable == usable).all()
        assert ours.reps_failed.sum() == rows.estimate.isna().sum()

        paired = study.differences.set_index(["n", "term"]).sort_index()
        gaps, rmse = (wide.b - wide.a).groupby(["n", "term"]), (wide.dropna() ** 2)
        rmse = rmse.groupby(["n", "term"]).mean() ** 0.5
        assert (paired.scoring + paired.versus == "ba").all()
        np.testing.assert_array_equal(paired.reps_used, gaps.count())
        np.testing.assert_allclose(paired.bias_difference, gaps.mean())
        np.testing.assert_allclose(paired.bias_difference_mcse, gaps.sem())
        np.testing.assert_allclose(paired.rmse_difference, rmse.b - rmse.a)


def test_a_cell_that_is_read_in_batches_gives_the_same(with_failures, monkeypatch):
    whole, batched = (analysis.load(with_failures[0]) for _ in range(2))
    expected = whole.summary, whole.differences, whole.failures
    monkeypatch.setattr("analysis.cell_rows._MAX_ESTIMATES", 1)
    for pair in zip(
        expected, (batched.summary, batched.differences, batched.failures), strict=True
    ):
        pd.testing.assert_frame_equal(*pair)


def test_the_summary_equals_pandas_on_the_stored_rows(run):
    folder = run("out", "--reps", 260, "--where", "n=150", report=True)
    keys, rows = ["n", "slope", "scoring", "regression", "term"], stored(folder)
    rows = rows.merge(stored(folder, "fits"))
    error = rows.estimate - rows.truth
    groups = rows.assign(
        error=error,
        squared=error**2,
        covered=rows.truth.between(rows.ci_low, rows.ci_high),
        rejected=rows.p_value < 0.05,
    ).groupby(keys)
    expected = pd.DataFrame(
        {
            "reps_used": groups.size(),
            "bias": groups.error.mean(),
            "bias_mcse": groups.error.sem(),
            "relative_bias": groups.error.mean() / groups.truth.first().replace(0, np.nan),
            "median_bias": groups.error.median(),
            "empirical_se": groups.estimate.std(),
            "true_score_r": groups.true_score_r.mean(),
            "true_score_r_mcse": groups.true_score_r.sem(),
            "rmse": groups.squared.mean() ** 0.5,
            "coverage": groups.covered.mean(),
            "rejection_rate": groups.rejected.mean(),
        }
    )
    for summary in pd.read_parquet(folder / "summary.parquet"), pd.read_csv(folder / "summary.csv"):
        pd.testing.assert_frame_equal(
            summary.set_index(keys).sort_index()[list(expected)], expected
        )


@pytest.mark.whole_report
def test_a_method_that_always_fails_keeps_its_rows(run, design):
    folder = run("out", path=design(("intercept = 0.3", "intercept = 30")), report=True)
    summary = pd.read_parquet(folder / "summary.parquet")
    assert len(summary) == 4 * 2 * 3
    assert (summary.reps_failed == 6).all()
    assert summary.bias.isna().all()
    assert stored(folder).dtypes.equals(stored(run("usual")).dtypes)


def test_summarising_changes_nothing(run):
    folder = run("out")
    before = snapshot(folder)
    assert len(analysis.load(folder).summary) == 24
    assert snapshot(folder) == before
