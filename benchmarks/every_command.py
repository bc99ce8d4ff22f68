"""Time each command from launch to exit, with its peak memory.

Name groups to time those alone: first_runs, examples, large_data, studies.
"""

import os
import shlex
import sys
import tempfile
from contextlib import chdir
from pathlib import Path
from unittest.mock import patch

from common import RUN_SIM, Cost, describe_machine, measure
from made_data import item_names, make_data, model_of

PROGRAMS = {"mnlfa": [sys.executable, "-m", "mnlfa"], "run-sim": RUN_SIM}
EXAMPLES = "mnlfa example demo", "mnlfa example pooled --kind ida", "mnlfa example bank --kind bank"
FIT = "mnlfa fit demo/data.csv --model demo/model.toml --out demo/fit"
IDA = "mnlfa ida pooled/data.csv --plan pooled/plan.toml --out pooled/ida"
BIFACTOR = "mnlfa fit bank/calibration.csv --model bank/model.toml --out bank/fit"
DIF = "mnlfa dif bank/new.csv --bank bank/fit/fit.json --out bank/dif"


def run(command: str) -> Cost:
    program, *arguments = shlex.split(command)
    return measure(*arguments, program=PROGRAMS[program])


def report(command: str, label: str = "") -> None:
    cost = run(command)
    memory = cost.peak_mb + cost.worker_peak_mb
    print(f"{cost.seconds:6.2f} s {memory:5.0f} MB  {label or command}", flush=True)


def first_runs() -> None:
    """What a first run takes beyond a second, when nothing at all has been compiled."""
    for command in EXAMPLES:
        run(command)
    small = "--reps 1 --where n=500 --where items=6 --no-report --out {}"
    studies = [f"run-sim run {name} {small}" for name in ("curran2018", "curran2018_extended")]
    for command in *studies, FIT, IDA, BIFACTOR, DIF:
        with tempfile.TemporaryDirectory() as new, patch.dict(os.environ, NUMBA_CACHE_DIR=new):
            first, second = (run(command.format(f"{new}/{k}")).seconds for k in (1, 2))
        print(f"{first - second:6.2f} s  {command}", flush=True)


def examples() -> None:
    """The shipped examples. Run this twice after installing, as the first time compiles."""
    fit, bank = "demo/data.csv --fit demo/fit/fit.json", "--bank bank/fit/fit.json"
    for command in [
        "mnlfa --help",
        "run-sim --help",
        *EXAMPLES,
        FIT,
        f"mnlfa score {fit} --out scores.csv",
        f"mnlfa regress {fit} --formula 'score ~ age + sex'",
        "mnlfa plot demo/fit/fit.json --by age --out figures",
        "run-sim new power.toml --from demo/fit/fit.json",
        IDA,
        BIFACTOR,
        f"mnlfa cat batch {bank} --out batch",
        f"mnlfa cat forms {bank} --out forms",
        DIF,
    ]:
        report(command)


def large_data() -> None:
    """Made data."""

    def fit(n: int, n_items: int, categories: int, out: str, **keys: object) -> None:
        (data := make_data(n, n_items, categories, impact=True)).to_csv("data.csv")
        model_of(data, **keys).save("model.toml")
        label = f"fit {n:,} x {n_items:,} items of {categories} categories, {list(keys)}"
        report(f"mnlfa fit data.csv --model model.toml --out {out}", label)

    dif = dict.fromkeys(item_names(8), "age")
    fit(100_000, 12, 2, "plain")
    for n in 10_000, 30_000, 100_000:
        fit(n, 12, 2, "dif", mean="age", variance="age", intercept_dif=dif, loading_dif=dif)
    report("mnlfa compare plain/fit.json dif/fit.json")
    make_data(1_000_000, 12, 2, impact=True).to_csv("data.csv")
    report("mnlfa score data.csv --fit dif/fit.json --out scores.csv", "score a million rows")
    fit(3000, 200, 5, "graded")
    fit(3000, 2000, 2, "long")


def studies() -> None:
    """A small study, and then the whole of curran2018."""
    cell = "n=500", "items=6", "impact=LMSV", "dif_size=large", "dif_share=.33"
    for design, reps, levels in (
        ("starter", 20, ["persons=200", "gap=0"]),
        ("curran2018", 500, cell),
    ):
        where, out = " ".join(f"--where {level}" for level in levels), Path(design, "out")
        for command in [
            f"plan {design}",
            f"run {design} --reps {reps} --no-report --out {out}",
            f"report {out}",
            f"run {design} --reps {reps} --out {out}",
            f"status {out}",
            f"plot {out} --out figure",
            f"replay {out} --rep 7 {where}",
            f"merge {out} --out {design}/merged --no-report",
        ]:
            report(f"run-sim {command}")


def main() -> None:
    print(describe_machine())
    for group in first_runs, examples, large_data, studies:
        if group.__name__ in sys.argv[1:] or not sys.argv[1:]:
            print(f"\n{group.__doc__}")
            with tempfile.TemporaryDirectory() as folder, chdir(folder):
                group()


if __name__ == "__main__":
    main()
