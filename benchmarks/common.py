"""What the benchmarks share: running ``run-sim`` as a user would, and naming the machine."""

import platform
import re
import subprocess
import sys
import tempfile
import time
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

import psutil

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


def warm_up() -> None:
    """Compile the estimator, which a user waits for only once."""
    run_study("--reps", "1", "--jobs", "1", "--no-report")


def describe_machine(*packages: str) -> str:
    info = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.*)", info.read_text()) if info.exists() else None
    versions = ", ".join(f"{name} {version(name)}" for name in ("numpy", "numba", *packages))
    processor = model[1] if model else platform.processor()
    return (
        f"{processor}, {psutil.cpu_count()} cores, Python {platform.python_version()}, {versions}"
    )
