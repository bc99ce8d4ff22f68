"""Time each public function on a small and a large input, after compilation.

Name groups to time those alone: fitting, banks, five_steps, studies.
"""

import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from common import describe_machine, median_seconds, run_into
from made_data import item_names, make_bank, make_data, make_pooled, model_of, of_family

import analysis
import mnlfa
from mnlfa import adaptive, ida

Jobs = Iterator[tuple[str, Callable[[], Any]]]


def fitting(is_large: bool, folder: Path) -> Jobs:
    """700 persons and 9 items, or 20,000 and 30."""
    n, n_items = (20_000, 30) if is_large else (700, 9)
    for family in "binary", "ordinal", "continuous", "count":
        frame = of_family(n, n_items, family)
        model = mnlfa.Model(dict.fromkeys(item_names(n_items), family))
        yield f"fit, {family}", partial(model.fit, frame)
    frame, dif = make_data(n, n_items, 4, impact=True), dict.fromkeys(item_names(4), "age")
    frame["z"] = frame["y1"] + frame["age"] + np.random.default_rng(1).normal(size=n)
    model = model_of(frame, mean="age + group", variance="age", intercept_dif=dif, loading_dif=dif)
    yield "fit, ordinal with continuous age", partial(model.fit, frame)
    yield "the same, sandwich errors", partial(model.fit, frame, se="sandwich")
    gaps = make_data(n, 5 * n_items, 4)
    gaps = gaps.mask(np.random.default_rng(2).random(gaps.shape) < 0.8)
    yield "fit, 5 times the items and 80% missing", partial(model_of(gaps).fit, gaps)
    long = make_data(n // 5 + 500, 15 * n_items, 2)
    yield "fit, 15 times the items and fewer persons", partial(model_of(long).fit, long)

    fit = model.fit(frame)
    yield "scores, EAP", partial(fit.scores, frame)
    yield "scores, MAP", partial(fit.scores, frame, "map")
    yield "regress, corrected", partial(fit.regress, "z ~ score * group + age", frame)
    yield "regress, plausible", partial(fit.regress, "z ~ score + age", frame, "plausible")
    yield "plausible_values", partial(fit.plausible_values, "z ~ score + age", frame)
    yield "simulate", partial(fit.simulate, frame[["age", "group"]])
    yield "summary", lambda: str(fit)
    yield "wald_test", partial(fit.wald_test, "*.loading:age")
    yield "lr_test", partial(fit.lr_test, model_of(frame).fit(frame))
    yield "save, and load", lambda: (fit.save(folder / "f.json"), mnlfa.load(folder / "f.json"))
    frame.to_csv(folder / "data.csv")
    yield "read, CSV", partial(model.read, folder / "data.csv")
    yield "plot_items, saved", lambda: fit.plot_items("age", item_names(8)).save(folder / "a")
    yield "plot_information, saved", lambda: fit.plot_information("age").save(folder / "a")


def banks(is_large: bool, folder: Path) -> Jobs:
    """700 persons and 3 subdomains of 6 items, or 5,000 and 6 of 25 with 70% missing."""
    n, n_groups, size = (5000, 6, 25) if is_large else (700, 3, 6)
    bank = make_bank(n_groups, size, 4)
    data = bank.simulate(n, 1)[bank.items]
    data = data.mask(np.random.default_rng(3).random(data.shape) < 0.7 * is_large)
    model = mnlfa.Model.of(bank.structure.definition)
    yield "bifactor fit", partial(model.fit, data)
    yield "bifactor scores", partial(model.fit(data).scores, data)
    yield "draws, 100", partial(bank.draws, data)
    yield "proportions", partial(bank.proportions, data)
    yield "run_batch", partial(adaptive.run_batch, bank, n)
    yield "one adaptive test of 15 items", partial(take_test, bank)
    if is_large:
        yield "a test of 15 from the example's 452", partial(take_test, adaptive.example_bank())
    yield "make_forms", partial(adaptive.make_forms, bank.items, 12 + 24 * is_large, size)
    yield "check_dif, no refit", partial(adaptive.check_dif, bank, data, refit=False)
    yield "check_dif", partial(adaptive.check_dif, bank, data)


def take_test(bank: Any) -> None:
    test = adaptive.AdaptiveTest(bank, 1, sd=0, max_items=15, min_information=0)
    while item := test.next_item():
        test.answer(test.codes(item)[len(test.answers) % 3])


def five_steps(is_large: bool, folder: Path) -> Jobs:
    """600 persons with 2 records of 10 items, or 6,000 with 4 of 40."""
    frame, plan = make_pooled(*((6000, 4, 40) if is_large else (600, 2, 10)))
    yield "harmonise", partial(ida.harmonise, frame, plan)
    data = ida.harmonise(frame, plan)
    yield "describe", partial(ida.describe, data)
    yield "explore", partial(ida.explore, data)
    yield "build", partial(ida.build, data)
    result = ida.run(frame, plan)
    yield "check, 2 fresh samples", partial(ida.check, data, result.built)
    yield "the five steps' report", partial(result.save, folder / "ida")


def studies(is_large: bool, folder: Path) -> Jobs:
    """`starter` at 20 replications, or `curran2018` at 50."""
    run_into(folder / "run", "curran2018" if is_large else "starter", 50 if is_large else 20)
    yield "load, and summary", lambda: analysis.load(folder / "run").summary
    study = analysis.load(folder / "run")
    yield "meta_models", study.meta_models
    yield "claims", lambda: study.claims
    yield "headline", lambda: study.headline
    yield "table", lambda: study.table("rmse").to_latex()
    for kind in "bars", "nested_loop", "type_i_error", "lollipop", "zip":
        yield f"plot {kind}, saved", lambda kind=kind: study.plot(kind).save(folder / "a")


def main() -> None:
    print(describe_machine())
    for group in fitting, banks, five_steps, studies:
        if sys.argv[1:] and group.__name__ not in sys.argv[1:]:
            continue
        times: dict[str, dict[bool, float]] = {}
        for is_large in False, True:
            with tempfile.TemporaryDirectory() as folder:
                for name, job in group(is_large, Path(folder)):
                    times.setdefault(name, {})[is_large] = 1e3 * median_seconds(job, 0.5)
        table = pd.DataFrame(times).T.rename(columns={False: "small, ms", True: "large, ms"})
        print(f"\n{group.__doc__}\n{table.to_string(float_format='{:,.1f}'.format)}", flush=True)


if __name__ == "__main__":
    main()
