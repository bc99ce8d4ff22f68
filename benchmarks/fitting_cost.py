"""Time ``Model.fit`` and EAP scores beside PyPI's and R's mirt, on one core and at equal accuracy.

Each peer gets the fastest of several settings that comes within the tolerances of our fit, which
the tests hold to the exact one. ``Model`` includes the checks of the data and the standard
errors. ``Estimator`` and the peers include neither.
"""

import itertools
import json
import subprocess
import tempfile
from pathlib import Path
from typing import Any

import mirt
import numpy as np
import pandas as pd
from common import beside_peers, median_seconds
from made_data import item_names, make_data, model_of

from mnlfa.estimation.families.base import ORDINAL
from mnlfa.estimation.fitting import Estimator
from mnlfa.estimation.specification import Specification

LOGLIK_TOLERANCE, TOLERANCE = 0.01, 0.002  # the second is for loadings and scores
SIZES = [(500, 6), (1000, 12), (2000, 24), (10_000, 40)]


def ours(frame: pd.DataFrame, **keys: Any) -> tuple[float, tuple[float, Any, Any]]:
    def work() -> tuple[float, Any, Any]:
        fit = model_of(frame, **keys).fit(frame)
        return fit.loglik, fit, fit.scores(frame)["score"]

    loglik, fit, scores = work()
    loadings = fit.parameters["estimate"].filter(regex=r"\.loading$").to_numpy()
    return median_seconds(work), (loglik, loadings, scores.to_numpy())


def estimator_seconds(frame: pd.DataFrame, categories: int) -> float:
    """Time the peer's own job: arrays in, and estimates and EAPs out."""
    responses, n_items = frame.to_numpy(np.int32), frame.shape[1]
    graded = ((ORDINAL,) * n_items, (((),) * (categories - 1),) * n_items) if categories > 2 else ()

    def work() -> None:
        model = Specification(((),) * n_items, ((),) * n_items, (), (), *graded)
        Estimator(responses, np.ones((len(frame), 1))).fit(model)

    return median_seconds(work)


def is_accurate(found: tuple[float, Any, Any], exact: tuple[float, Any, Any]) -> bool:
    gaps = [np.abs(np.subtract(a, b)).max() for a, b in zip(found, exact, strict=True)]
    return bool(gaps[0] < LOGLIK_TOLERANCE and max(gaps[1:]) < TOLERANCE)


def against_pypi(n: int, n_items: int, categories: int) -> None:
    frame = make_data(n, n_items, categories)[item_names(n_items)]
    seconds, exact = ours(frame)
    responses, family = frame.to_numpy(np.int32), "2PL" if categories == 2 else "GRM"

    def peer(nodes: int = 21, **options: Any) -> tuple[float, Any, Any]:
        fit = mirt.fit_mirt(
            responses, model=family, n_quadpts=nodes, compute_standard_errors=False, **options
        )
        scores = mirt.fscores(fit, responses, method="EAP", n_quadpts=nodes).theta
        return fit.log_likelihood, fit.model.parameters["discrimination"].ravel(), scores.ravel()

    timed = {}
    for accelerate in "none", "squarem":
        for nodes, tol in itertools.product(
            (21, 31, 41, 61, 91, 141, 201, 301), (1e-3, 1e-4, 1e-6)
        ):
            if is_accurate(peer(nodes, tol=tol, accelerate=accelerate, max_iter=5000), exact):
                settings = {"nodes": nodes, "tol": tol, "accelerate": accelerate, "max_iter": 5000}
                timed[str(settings)] = median_seconds(lambda s=settings: peer(**s))
                break
    best, bare = min(timed, key=timed.__getitem__), estimator_seconds(frame, categories)
    print(
        f"{family} n={n} items={n_items}: PyPI mirt {1e3 * timed[best]:.1f} ms; Estimator "
        f"{1e3 * bare:.2f} ms, {timed[best] / bare:.1f}x; Model {1e3 * seconds:.1f} ms, "
        f"{timed[best] / seconds:.1f}x. mirt used {best}; its defaults take "
        f"{1e3 * median_seconds(peer):.1f} ms",
        flush=True,
    )


def against_r(rscript: str, case: str, n: int, n_items: int, categories: int) -> None:
    frame, with_dif = make_data(n, n_items, categories, impact=True), {"y2": "group"}
    keys: dict[str, Any] = {"mean": "group + age"}
    if case == "groups":
        # R's mirt frees each of a graded item's thresholds.
        shift = {"intercept_dif" if categories == 2 else "threshold_dif": with_dif}
        keys = {"mean": "group", "variance": "group", "loading_dif": with_dif} | shift
    frame["age"] -= 14
    seconds, exact = ours(frame, **keys)
    with tempfile.TemporaryDirectory() as folder:
        frame.to_csv(Path(folder, "data.csv"), index=False)
        Path(folder, "exact.json").write_text(json.dumps([exact[0], *map(list, exact[1:])]))
        script = Path(__file__).with_name("fit_with_mirt.R")
        command = [rscript, script, case, str(LOGLIK_TOLERANCE), str(TOLERANCE)]
        theirs, settings = json.loads(subprocess.check_output(command, cwd=folder))
    print(
        f"{case}, {categories} categories, n={n} items={n_items}: ours {1e3 * seconds:.1f} ms; "
        f"R mirt {1e3 * theirs:.0f} ms, {theirs / seconds:.0f}x ({settings})",
        flush=True,
    )


def with_continuous_age() -> None:
    frame, dif = make_data(1000, 12, 2, impact=True), dict.fromkeys(item_names(8), "age")
    seconds, _ = ours(frame, mean="age", variance="age", intercept_dif=dif, loading_dif=dif)
    print(f"Continuous age on the mean, the variance and 8 of 12 items: {1e3 * seconds:.1f} ms")


def main() -> None:
    options = beside_peers(__doc__)
    with_continuous_age()
    for categories, size in itertools.product((2, 5), SIZES[: options.sizes]):
        against_pypi(*size, categories)
    for case, categories in itertools.product(("regression", "groups"), (2, 5)):
        for size in SIZES[:3][: options.sizes] if options.rscript else ():
            against_r(options.rscript, case, *size, categories)


if __name__ == "__main__":
    main()
