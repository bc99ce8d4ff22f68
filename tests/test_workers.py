import os
import select
import signal
import subprocess
import sys
from concurrent.futures import wait

import pytest
import toy
from helpers import stored

from mnlfa.cores import available_cores
from mnlfa.errors import InputError
from simulation.local_workers import LocalWorkers
from simulation.stop import parse_duration
from simulation.storage.manifest import package_versions
from simulation.storage.parts import Part
from simulation.tasks import Task, carry_out


def test_a_replication_that_kills_workers_is_recorded_and_blames_no_other(run, toy_study):
    toy_study()
    expected = stored(run("sound"))
    toy_study(fatal=((20, 5),))
    folder = run("out", "--jobs", 2)
    assert stored(folder, "fits").query("status != 'converged'")[
        ["n", "rep", "status"]
    ].to_numpy().tolist() == [[20, 5, "crashed"]]
    assert stored(folder).equals(
        expected.query("not (n == 20 and rep == 5)").reset_index(drop=True)
    )


def test_workers_that_always_die_stop_the_run_and_nothing_is_blamed(cli, toy_study, tmp_path):
    toy_study(sizes=(10,), fatal=tuple((10, rep) for rep in range(1, 9)))
    outcome = cli("run", "toy", "--out", tmp_path / "out", "--jobs", 1, "--no-report")
    assert outcome.status == 3
    assert "keep dying" in outcome.out
    assert not list(tmp_path.glob("out/fits/*"))


def test_an_error_in_a_worker_stops_the_run_and_names_the_cell(cli, toy_study, tmp_path):
    toy_study(sizes=(10,), status="raise")
    outcome = cli("run", "toy", "--out", tmp_path / "out", "--jobs", 1)
    assert outcome.status == 3
    assert "MemoryError" in outcome.out
    assert "n=10" in outcome.out


def test_a_worker_with_other_versions_is_refused():
    cell = toy.study().cells[0]
    with pytest.raises(InputError, match=r"numpy .* this machine has 0\.1"):
        carry_out(
            Task(Part(cell, range(1, 2)), [1], ["mean"]),
            toy.Mean(),
            1,
            package_versions() | {"numpy": "0.1"},
        )


def test_workers_have_one_thread_whatever_is_exported(monkeypatch):
    def count_threads():
        import scipy.linalg  # noqa: F401
        from threadpoolctl import threadpool_info

        return {pool["num_threads"] for pool in threadpool_info()}

    for variable in "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS":
        monkeypatch.setenv(variable, "16")
    workers = LocalWorkers(3)
    assert workers.result(workers.submit(count_threads)) == {1}
    workers.close(abandon=True)


def test_a_worker_is_never_caught_halfway_through_sending_its_rows():
    def large_result_but_die_in_any_long_write():
        from multiprocessing.connection import Connection

        def send(connection, message):
            os.write(connection.fileno(), message[: select.PIPE_BUF])
            if len(message) > select.PIPE_BUF:
                os.kill(os.getpid(), signal.SIGKILL)

        Connection._send = send
        return bytes(1_000_000)

    workers = LocalWorkers(1)
    future = workers.submit(large_result_but_die_in_any_long_write)
    assert wait([future], timeout=60).done
    assert len(workers.result(future)) == 1_000_000
    workers.close(abandon=True)


def test_the_default_workers_follow_slurm(monkeypatch):
    monkeypatch.setenv("SLURM_CPUS_PER_TASK", "1")
    assert available_cores() == 1
    monkeypatch.setenv("SLURM_CPUS_PER_TASK", "9999")
    assert available_cores() <= os.cpu_count()


@pytest.mark.skipif(sys.platform != "linux", reason="affinity is Linux's")
def test_the_default_workers_follow_affinity():
    script = "from mnlfa.cores import available_cores; print(available_cores())"
    one_core = {min(os.sched_getaffinity(0))}
    found = subprocess.check_output(
        [sys.executable, "-c", script], preexec_fn=lambda: os.sched_setaffinity(0, one_core)
    )
    assert int(found) == 1


@pytest.mark.parametrize(
    ("text", "seconds"),
    [("2h", 7200), ("1H 30m", 5400), ("0.5s", 0.5), ("1d", 86400), ("1:30:05", 5405)],
)
def test_durations_are_read(text, seconds):
    assert parse_duration(text) == seconds


@pytest.mark.parametrize("text", ["120", "1:30", "soon", "-2h"])
def test_a_duration_without_clear_units_is_refused(text):
    with pytest.raises(InputError, match="with units"):
        parse_duration(text)
