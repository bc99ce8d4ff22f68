"""Real processes, killed and stopped. The rows always end up those of an unbroken run."""

import json
import os
import resource
import shlex
import signal
import sys
import time
from contextlib import ExitStack

import pandas as pd
import psutil
import pytest
from helpers import RUN_SIM, SMALL_DESIGN, assert_same_rows, edited, run_process, started, stored

FIGURE = '[figures.f]\nmeasure = "bias"\nregression = "main"\nx = "n"\n'
# Some eight seconds of work, so that there is a middle to interrupt.
DESIGN = edited(SMALL_DESIGN, ("replications = 6", "replications = 1500")) + FIGURE


@pytest.fixture(scope="module")
def design_path(tmp_path_factory):
    path = tmp_path_factory.mktemp("design") / "study.toml"
    path.write_text(DESIGN)
    return path


@pytest.fixture(scope="module")
def unbroken(design_path):
    folder = design_path.parent / "unbroken"
    assert (
        run_process("run", design_path, "--out", folder, "--jobs", 1, "--no-report").returncode == 0
    )
    return folder


@pytest.fixture
def launch(design_path, tmp_path):
    with ExitStack() as stack:
        run = [*RUN_SIM, "run", design_path, "--out", tmp_path / "out"]
        yield lambda *options: stack.enter_context(started(*run, *options))


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def wait_for_rows(tmp_path, parts=2):
    wait_until(lambda: len(list(tmp_path.glob("out/fits/*.parquet"))) >= parts)


def finish(process, status=0):
    out, err = process.communicate(timeout=200)
    assert process.returncode == status, err
    assert "Traceback" not in err
    return out


def is_gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_a_killed_run_leaves_no_worker_and_resumes(launch, unbroken, tmp_path):
    run = launch("--jobs", 2, "--no-report")
    wait_for_rows(tmp_path)
    children = run.children(recursive=True)
    live = json.loads(run_process("status", tmp_path / "out", "--json").stdout)
    run.kill()
    wait_until(lambda: all(map(is_gone, children)))
    assert len(children) >= 2
    assert 0 < live["done"] <= len(stored(tmp_path / "out", "fits")) / 2 < 6000
    finish(launch("--jobs", 5, "--no-report"))
    assert_same_rows(tmp_path / "out", unbroken)


def test_a_run_outlives_a_killed_worker(launch, unbroken, tmp_path):
    run = launch("--jobs", 2, "--no-report")
    wait_for_rows(tmp_path)
    max(run.children(), key=lambda child: child.cpu_times().user).kill()
    assert "A worker died" in finish(run)
    assert_same_rows(tmp_path / "out", unbroken)


@pytest.mark.parametrize(
    ("number", "name"), [(signal.SIGINT, "Ctrl-C"), (signal.SIGTERM, "SIGTERM")]
)
def test_a_signal_stops_the_run_cleanly(launch, cli, unbroken, tmp_path, number, name):
    run = launch("--jobs", 2)
    wait_for_rows(tmp_path)
    children = run.children(recursive=True)
    os.killpg(run.pid, number)  # as a terminal or a job scheduler does
    out = finish(run, status=3)
    wait_until(lambda: all(map(is_gone, children)))
    assert f"stopped by {name}" in out
    assert "(partial)" in out
    assert "died" not in out
    assert pd.read_csv(tmp_path / "out/summary.csv").partial.all()

    assert cli(*shlex.split(out.splitlines()[-1])[1:]).status == 0
    assert not pd.read_csv(tmp_path / "out/summary.csv").partial.any()
    assert_same_rows(tmp_path / "out", unbroken)


def test_max_time_stops_a_run_that_would_take_hours(launch):
    out = finish(launch("--reps", 1_000_000, "--max-time", "3s", "--no-report"), status=3)
    assert "stopped by --max-time" in out


def test_shards_and_other_runs_can_share_a_folder_at_once(launch, unbroken, tmp_path):
    options = [["--shard", shard] for shard in ("1/3", "2/3", "2/3", "3/3")] + [["--reps", 300]]
    for run in [launch(*extra, "--jobs", 1, "--no-report") for extra in options]:
        finish(run)
    assert_same_rows(tmp_path / "out", unbroken)
    assert json.loads(run_process("status", tmp_path / "out", "--json").stdout)["done"] == 6000


def test_a_disk_that_refuses_writes_loses_nothing(design_path, unbroken, tmp_path):
    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (40_000, 40_000))

    run = "run", design_path, "--out", tmp_path / "out", "--no-report", "--reps"
    run_process(*run, 240)
    before = stored(tmp_path / "out")
    result = run_process(*run, 250, preexec_fn=limit_file_size)
    assert result.returncode == 3
    assert result.stderr.startswith(str(tmp_path / "out/estimates"))
    assert "File too large" in result.stderr
    pd.testing.assert_frame_equal(
        stored(tmp_path / "out").query("rep <= 240").reset_index(drop=True), before
    )
    assert not list(tmp_path.rglob("*.tmp"))


@pytest.fixture
def cluster(tmp_path):
    """Start a Dask scheduler and two workers on the loopback address, in a folder of their own."""
    dask, contact = [sys.executable, "-m", "dask"], tmp_path / "scheduler.json"
    local = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    with ExitStack() as stack:
        scheduler = stack.enter_context(
            started(*dask, "scheduler", *local, "--port", 0, "--scheduler-file", contact)
        )
        wait_until(lambda: contact.exists() and contact.read_text().rstrip().endswith("}"))
        address = json.loads(contact.read_text())["address"]
        worker = [
            *dask,
            "worker",
            address,
            *local,
            "--nthreads",
            1,
            "--no-nanny",
            "--local-directory",
            tmp_path,
        ]
        yield address, scheduler, [stack.enter_context(started(*worker)) for _ in range(2)]


def test_dask_gives_the_same_rows_although_a_worker_is_killed(launch, cluster, unbroken, tmp_path):
    address, _, workers = cluster
    run = launch("--scheduler", address, "--no-report")
    wait_for_rows(tmp_path, parts=6)
    assert not run.children()
    workers[0].kill()
    assert run.poll() is None
    finish(run)
    assert_same_rows(tmp_path / "out", unbroken)


def test_losing_the_scheduler_stops_the_run_cleanly(launch, cluster, tmp_path):
    address, scheduler, _ = cluster
    run = launch("--scheduler", address, "--no-report")
    wait_for_rows(tmp_path)
    scheduler.kill()
    assert "the loss of the scheduler" in finish(run, status=3)


def test_a_frozen_scheduler_does_not_keep_a_run_from_stopping(launch, cluster, tmp_path):
    address, scheduler, _ = cluster
    run = launch("--scheduler", address, "--no-report")
    wait_for_rows(tmp_path)
    scheduler.suspend()
    time.sleep(1.5)  # long enough that the run has asked it something
    run.terminate()
    assert "stopped by SIGTERM" in finish(run, status=3)


@pytest.mark.parametrize("name", ["starter", "welch"])
def test_users_own_studies_give_the_same_rows_on_dask(name, cluster, cli, tmp_path):
    for out, where in ("here", ("--jobs", 1)), ("there", ("--scheduler", cluster[0])):
        command = "run", name, "--reps", 4, "--out", tmp_path / out, "--no-report", *where
        assert cli(*command).status == 0
    here, there = (pd.read_parquet(tmp_path / out / "estimates") for out in ("here", "there"))
    pd.testing.assert_frame_equal(here, there)
