"""Time bifactor calibration beside PyPI's and R's mirt on one core, and the example's commands.

Each peer gets its cheapest setting that comes within the tolerances of our fit. Ours includes
standard errors and the unidimensional fit, and the peers' does not.
"""

import argparse
import itertools
import json
import subprocess
import tempfile
import time
import warnings
from pathlib import Path

import fitting_cost  # it limits the threads, so it comes first
import mirt
import numpy as np
import pandas as pd
import psutil
from common import describe_machine, measure
from large_data import MNLFA

import mnlfa
from mnlfa import adaptive

LOGLIK_TOLERANCE, TOLERANCE = 0.05, 0.01
SIZES = [(1000, 3, 4), (2000, 4, 6), (3000, 6, 10)]  # persons, subdomains, and items in each


def compare(n: int, n_groups: int, size: int, categories: int, rscript: str | None) -> None:
    rng, groups = np.random.default_rng([n, categories]), np.repeat(np.arange(n_groups), size)
    table = pd.DataFrame({"item": [f"y{k}" for k in range(groups.size)], "group": groups})
    table["loading"], table["specific_loading"] = rng.uniform(
        [1, 0.8], [2.2, 1.5], (groups.size, 2)
    ).T
    shifts = rng.uniform(-1, 1, groups.size)
    for number, cut in enumerate(np.linspace(3, -3, categories + 1)[1:-1], 1):
        table[f"intercept{number}"] = cut + shifts
    bank = adaptive.read_bank(table)
    data, model = bank.simulate(n, rng)[bank.items], mnlfa.Model.of(bank.structure.definition)
    fit = model.fit(data)
    ours, loadings = fitting_cost.median_seconds(lambda: model.fit(data)), fit.bank.slopes[0]
    line = f"n={n}, {n_groups} x {size} items of {categories}: ours {1e3 * ours:.0f} ms"

    def peer(nodes: int, tol: float):
        options = {"n_quadpts": nodes, "tol": tol, "max_iter": 5000}
        return mirt.bfactor(data.to_numpy(), groups, compute_standard_errors=False, **options)

    settings = itertools.product((9, 11, 15, 21, 31, 41, 61), (1e-2, 1e-3, 1e-4, 1e-5))
    for setting in settings if categories == 2 else ():  # it has binary items only
        found = peer(*setting)
        gap = abs(found.model.parameters["general_loadings"] - loadings).max()
        if abs(found.log_likelihood - fit.loglik) < LOGLIK_TOLERANCE and gap < TOLERANCE:
            theirs = fitting_cost.median_seconds(lambda s=setting: peer(*s))
            line += f"; PyPI mirt {1e3 * theirs:.0f} ms, {theirs / ours:.1f}x {setting}"
            break
    if rscript:
        with tempfile.TemporaryDirectory() as folder:
            data.to_csv(Path(folder, "data.csv"), index=False)
            exact = {
                "loglik": fit.loglik,
                "loadings": loadings.tolist(),
                "groups": (groups + 1).tolist(),
            }
            Path(folder, "exact.json").write_text(json.dumps(exact))
            script = Path(__file__).with_name("bifactor_with_mirt.R")
            command = [rscript, script, str(LOGLIK_TOLERANCE), str(TOLERANCE)]
            theirs, setting = json.loads(subprocess.check_output(command, cwd=folder))
        line += f"; R mirt {theirs:.1f} s, {theirs / ours:.0f}x ({setting})"
    print(line, flush=True)


def example() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        bank = "--bank", folder / "fit/fit.json"
        for command in [
            ("example", folder, "--kind", "bank"),
            (
                "fit",
                folder / "calibration.csv",
                "--model",
                folder / "model.toml",
                "--out",
                folder / "fit",
            ),
            ("cat", "batch", *bank, "--out", folder / "batch"),
            ("dif", folder / "new.csv", *bank, "--out", folder / "dif"),
        ]:
            cost = measure(*map(str, command), program=MNLFA)
            print(f"{command[0]}: {cost.seconds:.1f} s, {cost.peak_mb:.0f} MB", flush=True)
    bank, times = adaptive.example_bank(), []
    for _, answers in bank.simulate(50, seed=1).iterrows():
        test = adaptive.AdaptiveTest(bank, sd=0, max_items=30)
        while (item := test.next_item()) is not None:
            started = time.perf_counter()
            test.answer(answers[item])
            test.next_item()
            times.append(1e3 * (time.perf_counter() - started))
    print(f"choosing an item: ms at 50% and 99% {np.quantile(times, [0.5, 0.99]).round(2)}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rscript", help="an Rscript that has mirt and jsonlite")
    parser.add_argument("--sizes", type=int, default=len(SIZES), help="how many sizes to run")
    options = parser.parse_args()
    psutil.Process().cpu_affinity([0])
    warnings.simplefilter("ignore")
    print(describe_machine("mirt"))
    for categories, size in itertools.product((2, 5), SIZES[: options.sizes]):
        compare(*size, categories, options.rscript)
    example()


if __name__ == "__main__":
    main()
