"""What the benchmarks share: running ``run-sim`` as a user would, and naming the machine."""

import argparse
import os
import platform
import re
import statistics
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple

import psutil
from threadpoolctl import threadpool_limits

RUN_SIM = [sys.executable, str(Path(__file__).parents[1] / "run_sim.py")]


class Cost(NamedTuple):
    seconds: float
    peak_mb: float  # of the parent
    worker_peak_mb: float


def run_study(*options: str) -> Cost:
    """Time ``run-sim run curran2018`` into a new folder, from launch to exit."""
    with tempfile.TemporaryDirectory() as folder:
        return measure("run", "curran2018", "--out", folder, *options)


def measure(*arguments: str, program: list[str] = RUN_SIM) -> Cost:
    """Time one command, and sample its memory."""
    started = time.perf_counter()
    parent = psutil.Popen([*program, *arguments], stdout=subprocess.DEVNULL)
    peaks: dict[int, int] = {}
    while True:
        try:
            for process in parent, *parent.children():
                peaks[process.pid] = max(peaks.get(process.pid, 0), process.memory_info().rss)
            status = parent.wait(timeout=0.05)
            break
        except (psutil.TimeoutExpired, psutil.NoSuchProcess):
            continue
    seconds = time.perf_counter() - started
    if status:
        raise SystemExit(f"{' '.join(arguments)} ended with status {status}")
    return Cost(seconds, peaks.pop(parent.pid) / 1e6, max(peaks.values(), default=0) / 1e6)


def run_into(folder: Path, design: str, reps: int) -> None:
    measure("run", design, "--out", str(folder), "--reps", str(reps), "--no-report")


def median_seconds(work: Callable[[], Any], budget: float = 1.0) -> float:
    """Repeat for ``budget`` seconds. The first call, which may compile, does not count."""
    work()
    times: list[float] = []
    while sum(times) < budget:
        started = time.perf_counter()
        work()
        times.append(time.perf_counter() - started)
    return statistics.median(times)


def warm_up() -> None:
    """Compile the estimator, which a user waits for only once."""
    run_study("--reps", "1", "--jobs", "1", "--no-report")


def use_one_core() -> None:
    """Peers included: mirt starts its threads when it is first used."""
    os.environ.update(RAYON_NUM_THREADS="1", OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")
    threadpool_limits(1)
    process = psutil.Process()
    process.cpu_affinity(process.cpu_affinity()[-1:])


def beside_peers(description: str) -> argparse.Namespace:
    """Get ready to time peers, and return the options."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--rscript", help="an Rscript that has mirt, lavaan, SimDesign, jsonlite")
    parser.add_argument("--sizes", type=int, help="how many sizes to run, if not all")
    options = parser.parse_args()
    use_one_core()
    warnings.simplefilter("ignore")
    print(describe_machine("mirt"))
    return options


def describe_machine(*packages: str) -> str:
    info = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.*)", info.read_text()) if info.exists() else None
    versions = ", ".join(f"{name} {version(name)}" for name in ("numpy", "numba", *packages))
    processor = model[1] if model else platform.processor()
    return (
        f"{processor}, {psutil.cpu_count()} cores, Python {platform.python_version()}, {versions}"
    )
