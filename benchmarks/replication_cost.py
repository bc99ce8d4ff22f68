"""Compare a whole replication through ``run-sim run`` with PyPI mirt's 2PL alone, on one core.

Ours is the wall time of the command over all 108 cells, start-up included: generate, three fits,
scores, every regression and storing. The peer is timed only while it fits and scores the 2PL, on
an even sample of the same data sets, at its default settings without standard errors. It goes
before and after ours, so that a steady drift in the machine's speed cancels.
"""

import argparse
import subprocess
import tempfile
import time

import mirt
import numpy as np
from common import RUN_SIM, describe_machine, use_one_core, warm_up

from simulation.design import load_study
from simulation.factor_scores.conditions import Conditions
from simulation.factor_scores.population import Population
from simulation.streams import Streams
from simulation.study import Study


def peer_seconds(study: Study, reps: range) -> float:
    seconds = 0.0
    for cell in study.cells:
        population = Population(Conditions.from_sections(cell.settings))
        for rep in reps:
            responses = population.draw(Streams(study.seed, cell.key, rep)).responses.astype(
                np.int32
            )
            started = time.perf_counter()
            fit = mirt.fit_mirt(responses, model="2PL", compute_standard_errors=False)
            mirt.fscores(fit, responses, method="EAP")
            seconds += time.perf_counter() - started
    return seconds


def our_seconds(reps: int) -> float:
    """Without ``measure``, whose sampling of memory would share the one core."""
    with tempfile.TemporaryDirectory() as folder:
        run = "run", "curran2018", "--out", folder, "--reps", str(reps), "--jobs", "1"
        started = time.perf_counter()
        subprocess.check_output([*RUN_SIM, *run, "--no-report"])
        return time.perf_counter() - started


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--reps", type=int, default=500, help="replications per cell")
    parser.add_argument(
        "--every", type=int, default=10, help="the peer fits one data set in this many"
    )
    options = parser.parse_args()
    use_one_core()
    study = load_study("curran2018")
    warm_up()
    peer_seconds(study, range(1, 2))

    print(describe_machine("mirt"))
    sample = range(1, options.reps + 1, options.every)
    peer = peer_seconds(study, sample[0::2])
    ours = our_seconds(options.reps)
    peer += peer_seconds(study, sample[1::2])
    ours, peer = ours / options.reps, peer / len(sample)
    print(f"run-sim, a whole replication  {1000 * ours / len(study.cells):6.2f} ms")
    print(f"mirt, the 2PL and its EAPs    {1000 * peer / len(study.cells):6.2f} ms")
    print(f"ratio                         {peer / ours:6.2f}x")


if __name__ == "__main__":
    main()
