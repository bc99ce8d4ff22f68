"""Time the other jobs that have a peer, on one core, on a small and a large input.

Peers keep their default accuracy, which is lower than ours, and have their arrays ready.
"""

import subprocess
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import mirt
import numpy as np
import pandas as pd
from common import beside_peers, median_seconds
from made_data import item_names, make_data, make_pooled, model_of, of_family
from statsmodels.miscmodels.ordinal_model import OrderedModel

import mnlfa
from mnlfa import adaptive, ida

Pairs = Iterator[tuple[str, Callable[[], Any], Callable[[], Any] | float]]  # or the peer's seconds


def codes(frame: pd.DataFrame) -> np.ndarray:
    return frame.filter(regex="^y").fillna(-1).to_numpy(np.int32)


def fitting(is_large: bool) -> Pairs:
    n, n_items = (10_000, 30) if is_large else (700, 9)
    gaps = make_data(n, 5 * n_items, 2)
    gaps = gaps.mask(np.random.default_rng(2).random(gaps.shape) < 0.8)
    for job, frame in [
        ("2PL with standard errors", make_data(n, n_items, 2)),
        ("The same, 80% missing from 5 times the items", gaps),
        ("The same, 10 times the items", make_data(n // 5 + 500, 10 * n_items, 2)),
    ]:
        yield job, partial(model_of(frame).fit, frame), partial(mirt.fit_mirt, codes(frame))


def scoring(is_large: bool) -> Pairs:
    n, n_items = (100_000, 30) if is_large else (700, 9)
    for kind, categories in ("2PL", 2), ("GRM", 5):
        frame = make_data(n, n_items, categories)
        fit, answers = model_of(frame).fit(frame[:2000]), codes(frame)
        theirs = mirt.fit_mirt(answers[:2000], kind, compute_standard_errors=False)
        for method in "EAP", "MAP":
            ours = partial(fit.scores, frame, method)
            yield f"{method} scores, {kind}", ours, partial(mirt.fscores, theirs, answers, method)
        draws = partial(mirt.generate_plausible_values, theirs, answers, 20)
        yield f"20 posterior draws, {kind}", partial(fit.bank.draws, frame, 20), draws


def adaptive_tests(is_large: bool) -> Pairs:
    n, n_items = (5000, 200) if is_large else (200, 40)
    for kind, categories in ("2PL", 2), ("GRM", 5):
        frame = make_data(1000, n_items, categories)
        bank = model_of(frame).fit(frame).bank
        model = mirt.fit_mirt(codes(frame), kind, compute_standard_errors=False).model
        engine = mirt.CATEngine(model, se_threshold=0.3, max_items=40)
        theirs = partial(engine.run_batch_simulation, np.random.default_rng(1).normal(size=n))
        yield f"A batch of adaptive tests, {kind}", partial(adaptive.run_batch, bank, n), theirs

        def one_test(bank: Any = bank) -> None:
            test = adaptive.AdaptiveTest(bank, 1, sd=0, max_items=20)
            while test.next_item():
                test.answer(len(test.answers) % 2)

        def their_test(model: Any = model) -> None:
            engine = mirt.CATEngine(model, se_threshold=0.001, max_items=20)
            for number in range(20):
                engine.select_next_item()
                engine.administer_item(number % 2)

        yield f"One test of 20 items, {kind}", one_test, their_test


def dif(is_large: bool) -> Pairs:
    frame, plan = make_pooled(*((3000, 1, 20) if is_large else (600, 1, 8)))
    frame = frame.drop(columns=["y1", "y2"])
    data = ida.harmonise(frame, plan.changed(covariates="group", drop_items=["y1", "y2"]))
    theirs = partial(mirt.dif, codes(frame), frame["group"].to_numpy())
    yield "A search for DIF between two groups", partial(ida.build, data), theirs

    frame = make_data(2000 if is_large else 300, 6, 5)
    bank = model_of(frame).fit(frame).bank
    draws = bank.draws(frame, 10)

    def regressions() -> None:
        for item in bank.items:
            for draw in draws:
                model = OrderedModel(
                    frame[item].to_numpy(), draws[[draw]].to_numpy(), distr="logit"
                )
                model.fit(method="bfgs", disp=False)

    ours = partial(adaptive.check_dif, bank, frame, draws=10, refit=False)
    yield "check_dif, against statsmodels' regressions", ours, regressions


def with_lavaan(rscript: str, is_large: bool) -> Pairs:
    def seconds(job: str, frame: pd.DataFrame) -> float:
        with tempfile.TemporaryDirectory() as folder:
            frame.filter(regex="^y").to_csv(Path(folder, "data.csv"), index=False)
            command = [rscript, Path(__file__).with_name("with_lavaan.R"), job]
            return float(subprocess.check_output(command, cwd=folder))

    n, n_items = (20_000, 30) if is_large else (700, 9)
    whole = of_family(n, n_items, "continuous")
    gaps = whole.mask(np.random.default_rng(1).random(whole.shape) < 0.05)
    model = mnlfa.Model(dict.fromkeys(item_names(n_items), "continuous"))
    yield "Continuous items, against lavaan", partial(model.fit, whole), seconds("cfa", whole)
    yield "The same, 5% missing", partial(model.fit, gaps), seconds("cfa", gaps)
    frame, plan = make_pooled(n // 4 + 400, 1, n_items + 2)
    frame = frame.drop(columns=["y1", "y2"]).assign(group=1)
    data = ida.harmonise(frame, plan.changed(covariates="age", drop_items=["y1", "y2"]))
    yield "explore, against lavaan's efa", partial(ida.explore, data), seconds("efa", frame)


def main() -> None:
    options = beside_peers(__doc__)
    groups = [fitting, scoring, adaptive_tests, dif]
    groups += [partial(with_lavaan, options.rscript)] * bool(options.rscript)
    for group in groups:
        for size in ("small", "large")[: options.sizes]:
            for job, *both in group(size == "large"):
                ours, theirs = (median_seconds(w, 0.5) if callable(w) else w for w in both)
                times = f"{1e3 * ours:,.1f} ms against {1e3 * theirs:,.1f} ms"
                print(f"{theirs / ours:7.1f}x  {job}, {size}: {times}", flush=True)


if __name__ == "__main__":
    main()
