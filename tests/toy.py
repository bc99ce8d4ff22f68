"""A study with no psychometrics in it, which workers can import."""

import os
import signal
from dataclasses import dataclass

import numpy as np

from simulation.study import Cell, MethodResult, Study


@dataclass(frozen=True)
class Mean:
    """Estimates a normal mean. Some replications kill their process."""

    fatal: tuple = ()
    shift: float = 0.0
    status: str = "converged"

    def __call__(self, cell):
        def replicate(streams, methods):
            if (cell.levels["n"], streams.rep) in self.fatal:
                os.kill(os.getpid(), signal.SIGKILL)
            if self.status == "raise":
                raise MemoryError
            mean, se = (
                streams("data").normal(size=cell.levels["n"]).mean(),
                cell.levels["n"] ** -0.5,
            )
            inference = np.array(
                [[mean + self.shift], [se], [mean - 2 * se], [mean + 2 * se], [0.5]]
            )
            return [
                MethodResult(
                    self.status, estimates=inference if self.status == "converged" else None
                )
                for _ in methods
            ]

        return replicate


def study(replications=8, sizes=(10, 20), **options):
    cells = [Cell({"n": n}, ["mean"], {"normal": {"mu": 0.0}}, {"n": n}, 1e-4 * n) for n in sizes]
    return Study("toy", 1, replications, {"n": list(sizes)}, cells, Mean(**options))
