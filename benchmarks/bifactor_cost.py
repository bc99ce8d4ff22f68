"""Time bifactor calibration beside PyPI's and R's mirt on one core.

Each peer gets its cheapest setting that comes within the tolerances of our fit. Ours includes
standard errors and the unidimensional fit, and the peers' does not.
"""

import itertools
import json
import subprocess
import tempfile
from pathlib import Path

import mirt
import numpy as np
from common import beside_peers, median_seconds
from made_data import make_bank

import mnlfa

LOGLIK_TOLERANCE, TOLERANCE = 0.05, 0.01
SIZES = [(1000, 3, 4), (2000, 4, 6), (3000, 6, 10)]  # persons, subdomains, and items in each


def compare(n: int, n_groups: int, size: int, categories: int, rscript: str | None) -> None:
    bank, groups = make_bank(n_groups, size, categories), np.repeat(np.arange(n_groups), size)
    data, model = bank.simulate(n, 1)[bank.items], mnlfa.Model.of(bank.structure.definition)
    fit = model.fit(data)
    ours, loadings = median_seconds(lambda: model.fit(data)), fit.bank.slopes[0]
    line = f"n={n}, {n_groups} x {size} items of {categories}: ours {1e3 * ours:.0f} ms"

    def peer(nodes: int, tol: float):
        options = {"n_quadpts": nodes, "tol": tol, "max_iter": 5000}
        return mirt.bfactor(data.to_numpy(), groups, compute_standard_errors=False, **options)

    settings = itertools.product((9, 11, 15, 21, 31, 41, 61), (1e-2, 1e-3, 1e-4, 1e-5))
    for setting in settings if categories == 2 else ():  # it has binary items only
        found = peer(*setting)
        gap = abs(found.model.parameters["general_loadings"] - loadings).max()
        if abs(found.log_likelihood - fit.loglik) < LOGLIK_TOLERANCE and gap < TOLERANCE:
            theirs = median_seconds(lambda s=setting: peer(*s))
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


def main() -> None:
    options = beside_peers(__doc__)
    for categories, size in itertools.product((2, 5), SIZES[: options.sizes]):
        compare(*size, categories, options.rscript)


if __name__ == "__main__":
    main()
