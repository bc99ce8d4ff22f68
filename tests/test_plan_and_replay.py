import re

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from helpers import snapshot, stored

from mnlfa.estimation.fitting import Estimator
from mnlfa.estimation.specification import without_dif

CELL = "--where=n=150", "--where=slope=0.5"


@pytest.fixture(autouse=True)
def short_pilot(monkeypatch):
    monkeypatch.setattr("simulation.plan.PILOT_SECONDS", 0.5)


def test_a_plan_gives_the_implied_moments_and_predicts_disk_and_precision(
    run, cli, design, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    path = design(("replications = 6", "replications = 500"))
    out = cli("plan", path).out
    assert list(tmp_path.iterdir()) == [path]
    # With slope .5: mean .25, variance 1.5 + .25 / 4, and R-squared 1.8125 / 3.8125.
    assert re.search(r"0\.5 +0\.25 +1\.56 +0\.\d\d-0\.\d\d +0\.4[78]", out)

    folder = run("out", path=path, report=True)
    size = sum(
        len(content)
        for table in ("estimates", "fits")
        for content in snapshot(folder / table).values()
    )
    assert float(re.search(r"([\d.]+) MB, in 16 files", out)[1]) == pytest.approx(
        size / 1e6, rel=0.25
    )
    low, high = map(float, re.search(r"main +x +([\d.]+)-([\d.]+)", out).groups())
    assert low < pd.read_csv(folder / "summary.csv").query("term == 'x'").bias_mcse.mean() < high


def test_a_replay_matches_and_its_export_reproduces_the_stored_estimate(run, cli, tmp_path):
    folder = run("out")
    before = snapshot(folder)
    outcome = cli("replay", folder, *CELL, "--rep", 4, "--export", tmp_path / "rep.csv")
    assert outcome.status == 0
    assert "matches the stored rows exactly" in outcome.out
    assert "y3.intercept:group" in outcome.out
    assert snapshot(folder) == before

    data = pd.read_csv(tmp_path / "rep.csv")
    assert " ".join(data) == "y1 y2 y3 y4 y5 y6 group x eta z"
    data["score"] = Estimator(data.to_numpy()[:, :6], np.ones((150, 1))).fit(without_dif(6)).eap
    rows = stored(folder).query("n == 150 and slope == 0.5 and rep == 4 and scoring == 'plain'")
    expected = smf.ols("z ~ score + x + group", data).fit().params
    np.testing.assert_allclose(rows.estimate, expected[rows.term], rtol=1e-8)


def test_an_export_for_mplus_has_no_header_and_overwrites_nothing(run, cli, tmp_path):
    folder, path = run("out"), tmp_path / "rep.dat"
    assert "NAMES = y1 y2" in cli("replay", folder, *CELL, "--rep", 1, "--export", path).out
    first = np.loadtxt(path, delimiter=",")
    assert first.shape == (150, 10)
    assert cli("replay", folder, *CELL, "--rep", 2, "--export", path).status == 2
    np.testing.assert_array_equal(np.loadtxt(path, delimiter=","), first)


def test_a_failed_fit_can_be_replayed(run, cli, design):
    folder = run("out", path=design(("[150, 201]", "[20]")))
    failed = stored(folder, "fits").query("status != 'converged'").iloc[0]
    outcome = cli("replay", folder, f"--where=slope={failed.slope}", "--rep", failed.rep)
    assert outcome.status == 0
    assert re.search(rf"{failed.scoring} +{failed.status}", outcome.out)


def test_a_replay_that_differs_says_where(run, cli, toy_study):
    toy_study()
    folder = run("out")
    toy_study(shift=0.1)
    outcome = cli("replay", folder, "--where=n=10", "--rep", 1)
    assert outcome.status == 1
    assert "mean normal mu: estimate was" in outcome.out


def test_a_replay_needs_one_cell_and_says_when_nothing_is_stored(run, cli):
    folder = run("out")
    outcome = cli("replay", folder, "--where=n=150", "--rep", 1)
    assert outcome.status == 2
    assert "--where slope=0.2" in outcome.err
    assert "not stored" in cli("replay", folder, *CELL, "--rep", 999).out
