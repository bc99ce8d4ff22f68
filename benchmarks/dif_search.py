"""Measure the false-positive rate and the power of the workflow's DIF search."""

import argparse
import itertools

import joblib
import numpy as np
import pandas as pd

from mnlfa import ida
from mnlfa.ida.example import ASKED_IN, DEPRESSION


def replicate(share: float, direction: str, rep: int) -> list[dict]:
    rng, dif = np.random.default_rng([round(100 * share), rep]), {}
    for item in rng.choice(DEPRESSION, round(share * len(DEPRESSION)), replace=False):
        last = [f"study[{ASKED_IN[item][-1]}]"] * (len(ASKED_IN[item]) > 1)
        for term in "age", "sex", *last:
            sign = 1 if direction == "same" else rng.choice([-1, 1])
            dif[f"{item}.intercept:{term}"] = sign * rng.uniform(0.5, 1.0)
            dif[f"{item}.loading:{term}"] = sign * rng.choice([0, 0.3])
    data, rows = ida.example_data(rep, dif), []
    for search in "purified", "paper":
        found = ida.build(ida.harmonise(data, ida.example_plan().changed(search=search)), "dep*")
        flags = found.dif.stack().dropna()
        is_real = [any(k.startswith(f"{i}.intercept:{c}") for k in dif) for i, c in flags.index]
        rates = flags.groupby(np.array(is_real)).mean()
        rows.append(
            {"share": share, "direction": direction, "search": search}
            | {"false_positives": rates[False], "power": rates.get(True)}
        )
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--reps", type=int, default=100)
    parser.add_argument("--jobs", type=int, default=-1)
    options = parser.parse_args()
    cells = [(0, "mixed"), *itertools.product((1 / 3, 2 / 3), ("mixed", "same"))]
    tasks = (joblib.delayed(replicate)(*c, rep) for c in cells for rep in range(options.reps))
    rows = pd.DataFrame(itertools.chain(*joblib.Parallel(options.jobs)(tasks))).round({"share": 2})
    print(rows.groupby(["share", "direction", "search"]).agg(["mean", "sem"]).round(4).to_string())


if __name__ == "__main__":
    main()
