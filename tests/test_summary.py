import json

import numpy as np
import pandas as pd
import pytest
from helpers import reference_case, snapshot, stored
from scipy.stats import norm

from analysis.measures import SUMS, measures, sums_by_group
from analysis.summary import summarise
from simulation.storage.folder import Results


def measures_of(estimate, se, truth):
    estimate, margin = np.asarray(estimate, dtype=float), norm.ppf(0.975) * np.asarray(se)
    rows = {
        "truth": np.full(estimate.size, truth),
        "estimate": estimate,
        "ci_low": estimate - margin,
        "ci_high": estimate + margin,
        "p_value": 2 * norm.sf(abs(estimate) / np.asarray(se)),
    }
    sums = pd.DataFrame(sums_by_group(rows, np.zeros(estimate.size, int), 1), columns=SUMS)
    return measures(sums, pd.Series([truth])).iloc[0]


@pytest.mark.parametrize("case", ["k_simsum_misim", "k_simsum_relhaz"])
def test_measures_match_rsimsum(case):
    folder = reference_case(case)
    data, expected = (
        pd.read_csv(folder / "data.csv"),
        json.loads((folder / "expected.json").read_text()),
    )
    model, answers = expected["model"], pd.DataFrame(expected["measures"])
    keys = [model["method_column"], *model["by"]]
    for key, rows in data.groupby([data[column].astype(str) for column in keys]):
        ours = measures_of(rows[model["estimate_column"]], rows.se, model["true_value"])
        ours["mse"], ours["mse_mcse"] = ours.rmse**2, 2 * ours.rmse * ours.rmse_mcse
        theirs = answers[(answers[keys] == list(key)).all(axis=1)].set_index("stat")
        names = {
            "bias": "bias",
            "relative_bias": "rbias",
            "mse": "mse",
            "coverage": "cover",
            "rejection_rate": "power",
        }
        for name, stat in names.items():
            np.testing.assert_allclose(
                ours[[name, f"{name}_mcse"]],
                theirs.loc[stat, ["est", "mcse"]].astype(float),
                atol=1e-9,
            )


def test_monte_carlo_errors_are_the_spread_of_the_measures():
    rng = np.random.default_rng(1)
    studies = pd.DataFrame([measures_of(rng.normal(-0.4, 0.2, 400), 0.2, -0.5) for _ in range(400)])
    for name in "bias", "relative_bias", "rmse", "coverage", "rejection_rate":
        # An SD from 400 studies is good to 3.5%.
        assert studies[f"{name}_mcse"].mean() == pytest.approx(studies[name].std(), rel=0.12)


def test_what_is_undefined_is_null():
    assert measures_of([], 1, 1.0).isna().all()
    one = measures_of([1.5], 1, 1.0)
    assert list(one.index[one.isna()]) == [name for name in one.index if name.endswith("_mcse")]
    null = measures_of([0.1, -0.3], 1, 0.0)
    assert list(null.index[null.isna()]) == ["relative_bias", "relative_bias_mcse"]


def test_the_summary_equals_pandas_on_the_stored_rows(run):
    folder = run("out", "--reps", 260, "--where", "n=150", report=True)
    keys, rows = ["n", "slope", "scoring", "regression", "term"], stored(folder)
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
            "rmse": groups.squared.mean() ** 0.5,
            "coverage": groups.covered.mean(),
            "rejection_rate": groups.rejected.mean(),
        }
    )
    for summary in pd.read_parquet(folder / "summary.parquet"), pd.read_csv(folder / "summary.csv"):
        pd.testing.assert_frame_equal(
            summary.set_index(keys).sort_index()[list(expected)], expected
        )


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
    assert len(summarise(Results.open(folder))) == 24
    assert snapshot(folder) == before
