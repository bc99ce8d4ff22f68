"""Time the runner alone on one core: the whole study, with made-up numbers in place of the fits.

All that is left is start-up, planning, handing out tasks, building rows and storing them.
"""

import dataclasses
import tempfile
import time
from unittest.mock import patch

import psutil

import run_sim
from simulation import design
from simulation.study import Cell, MethodResult, Replicator


def make_up_results(cell: Cell) -> Replicator:
    shape = len(cell.methods), 5, len(cell.estimands)
    return lambda streams, _: [
        MethodResult("converged", numbers[0, 0], 10, numbers[1, 0], numbers)
        for numbers in streams("numbers").random(shape)
    ]


def main() -> None:
    process = psutil.Process()
    process.cpu_affinity(process.cpu_affinity()[-1:])
    study = dataclasses.replace(design.load_study("curran2018"), prepare=make_up_results)
    with (
        tempfile.TemporaryDirectory() as folder,
        patch.object(design, "load_study", lambda _: study),
    ):
        run_sim.app(
            ["run", "curran2018", "--out", folder, "--jobs", "1", "--no-report"],
            standalone_mode=False,
        )
    print(f"The runner's own time: {time.time() - process.create_time():.1f} s")


if __name__ == "__main__":
    main()
