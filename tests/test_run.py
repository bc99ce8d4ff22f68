"""``run-sim run``: what it stores, and resuming."""

import json
import os
import pty
import subprocess

import pandas as pd
import pyarrow.parquet as pq
import pytest
from helpers import RUN_SIM, SMALL_DESIGN, assert_same_rows, run_process, snapshot, stored


def test_a_run_stores_the_documented_tables_and_says_where(cli, design, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    outcome, folder = cli("run", design(), "--jobs", 1), tmp_path / "results" / "small"
    estimates, fits = (pd.read_parquet(folder / table) for table in ("estimates", "fits"))
    assert outcome.status == 0
    assert (
        " ".join(estimates)
        == "n slope rep scoring regression term truth estimate se ci_low ci_high p_value"
    )
    assert " ".join(fits) == "n slope rep scoring status loglik iterations true_score_r"
    assert len(fits) == 4 * 6 * 2
    assert set(fits.rep) == {1, 2, 3, 4, 5, 6}
    assert len(estimates) == 3 * (fits.status == "converged").sum()
    assert (folder / "design.toml").read_text() == SMALL_DESIGN
    manifest = json.loads((folder / "manifest.json").read_text())
    assert manifest["cells"][0]["settings"]["scorings.full"]["scale"] == "population"
    for phrase in (
        "24 of 24 replications",
        "Worst relative bias",
        "Type I error",
        "results/small/summary.csv",
    ):
        assert phrase in outcome.out
    assert "\x1b" not in outcome.out


def test_no_report_stores_raw_rows_only(run):
    assert {path.name for path in run("out").iterdir()} == {
        "estimates",
        "fits",
        "manifest.json",
        "design.toml",
    }


def test_rows_do_not_depend_on_workers_or_on_threads(run, design, tmp_path):
    environment = os.environ | {"OMP_NUM_THREADS": "16", "OPENBLAS_NUM_THREADS": "16"}
    result = run_process(
        "run", design(), "--out", tmp_path / "two", "--jobs", 2, "--no-report", env=environment
    )
    assert (result.returncode, result.stderr) == (0, "")
    assert_same_rows(run("one"), tmp_path / "two")


def test_replications_carry_over_from_one_part_into_the_next(run):
    one_cell = "--where", "n=150", "--where", "slope=.2"
    run("pieces", "--reps", 240, *one_cell)
    folder = run("pieces", "--reps", 260, *one_cell)
    assert_same_rows(folder, run("whole", "--reps", 260, *one_cell))
    assert sorted(stored(folder, "fits").query("scoring == 'plain'").rep) == list(range(1, 261))


def test_running_again_does_nothing(run):
    before = snapshot(run("out"))
    assert snapshot(run("out")) == before == snapshot(run("out", "--reps", 3))


def test_comments_and_order_are_no_change(run, design):
    run("out", "--reps", 3)
    reordered = design(
        ("n = [150, 201]\nslope = [0.2, 0.5]", "slope = [0.5, 0.2]  # note\nn = [201, 150]"),
        ("{ eta = 1, x = -0.5 }", "{ x = -0.5, eta = 1.0 }"),
        ("z ~ score + x", "z~score+x"),
    )
    assert_same_rows(run("out", path=reordered), run("whole"))
    assert (
        len({str(pq.read_schema(part).names) for part in (reordered.parent / "out/fits").iterdir()})
        == 1
    )


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("seed = 1", "seed = 2", "seed was 1 and is now 2"),
        ("loading = 1.0", "loading = 1.1", "items.block[2].loading was 1.0 and is now 1.1"),
        ('scale = "population"', 'scale = "marginal"', "scorings.full.scale was"),
        ("x = -0.5", "x = -0.5, group = 1", "outcomes.z.mean.group is new"),
        ('"marginal"', '"marginal"\nmean = "x"', "scorings.plain.mean is new"),
        ("[150, 201]", "[150]", "factors.n has lost the level 201"),
        ("[scorings.plain]", "[scorings.simple]", "scorings.plain is gone"),
    ],
)
def test_a_changed_design_is_refused_by_name(run, cli, design, old, new, message):
    folder = run("out", "--reps", 1)
    before = snapshot(folder)
    outcome = cli("run", design((old, new)), "--out", folder)
    assert outcome.status == 2
    assert message in outcome.err
    assert snapshot(folder) == before


@pytest.mark.parametrize("name", ["thesis.txt", "manifest.json", "design.toml"])
def test_a_folder_with_other_files_is_left_alone(cli, design, tmp_path, name):
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine" / name).write_text("{}")
    outcome = cli("run", design(), "--out", tmp_path / "mine")
    assert outcome.status == 2
    assert name in outcome.err
    assert snapshot(tmp_path / "mine") == {tmp_path / "mine" / name: b"{}"}


@pytest.mark.parametrize(
    "options",
    [
        ["--where", "n=7"],
        ["--reps", 0],
        ["--jobs", 0],
        ["--shard", ""],
        ["--max-time", ""],
        ["--scheduler", ""],
        ["--reps", 10**9],
    ],
)
def test_bad_options_are_refused_before_anything_is_written(cli, design, tmp_path, options):
    outcome = cli("run", design(), "--out", tmp_path / "out", *options)
    assert outcome.status == 2
    assert options[0] in outcome.err
    assert not (tmp_path / "out").exists()


def test_an_unknown_design_lists_the_shipped_ones(cli):
    outcome = cli("run", "curran")
    assert outcome.status == 2
    assert "curran2018" in outcome.err


def test_failed_fits_are_stored_counted_and_not_redrawn(run, design):
    folder = run("out", "--reps", 30, path=design(("[150, 201]", "[25]")), report=True)
    fits, estimates = stored(folder, "fits"), stored(folder)
    keys = ["slope", "scoring", "rep"]
    good = fits[fits.status == "converged"]
    assert len(fits) == 2 * 30 * 2 > len(good) > 0
    assert set(estimates.set_index(keys).index) == set(good.set_index(keys).index)
    assert fits.true_score_r.notna().equals(fits.status == "converged")
    summary = pd.read_parquet(folder / "summary.parquet").query("term == 'x'").set_index(keys[:2])
    assert summary.reps_used.to_dict() == good.groupby(keys[:2]).size().to_dict()
    assert (summary.reps_used + summary.reps_failed == 30).all()


def test_a_terminal_gets_a_progress_bar(design, tmp_path):
    screen, terminal = pty.openpty()
    command = [*RUN_SIM, "run", design(), "--out", tmp_path / "out", "--jobs", "1", "--no-report"]
    subprocess.run(
        command, stdout=terminal, env=os.environ | {"TERM": "xterm"}, check=True, timeout=200
    )
    shown = os.read(screen, 100_000).decode()
    os.close(screen)
    os.close(terminal)
    assert "━━━" in shown
    assert "24 of 24 replications" in shown
