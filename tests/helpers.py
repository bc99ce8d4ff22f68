"""Data, designs and commands that several test files use."""

import os
import shutil
import signal
import subprocess
import sys
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import pyarrow as pa
import pytest
from joblib.externals.loky import get_reusable_executor
from scipy.stats import norm

from mnlfa.estimation.specification import Specification
from mnlfa.terms import design_columns
from simulation.design import load_study
from simulation.grid import cross, select
from simulation.storage.manifest import manifest_for
from simulation.storage.rows import SCHEMAS, Rows
from simulation.storage.store import Store
from simulation.streams import Streams
from simulation.study import Cell, Study

ROOT = Path(__file__).parents[1]
RUN_SIM = [sys.executable, str(ROOT / "run_sim.py")]
CURRAN_TEXT = (ROOT / "designs" / "curran2018.toml").read_text()

SMALL_DESIGN = """
name = "small"
replications = 6
seed = 1

[factors]
n = [150, 201]
slope = [0.2, 0.5]

[sample]
size = { factor = "n" }

[covariates.group]
distribution = "equal_groups"
values = [0, 1]

[covariates.x]
distribution = "normal"

[impact]
mean = { group = { factor = "slope" } }
variance = { baseline = 1.5 }

[items]
count = 6
block = [
    { loading = 1.2, intercept = 0.3 },
    { loading = 1.0, intercept = -0.3 },
    { loading = 0.9, intercept = 0.0, dif = { intercept = { group = 0.5 } } },
]

[outcomes.z]
mean = { eta = 1, x = -0.5 }
residual_variance = 2

[scorings.plain]
method = "eap"
scale = "marginal"

[scorings.full]
method = "eap"
mean = "group"
dif = "population"
scale = "population"

[regressions]
main = "z ~ score + x + group"
"""


@cache
def curran():
    return load_study("curran2018")


def curran_cell(n, items, impact, dif_size, dif_share):
    where = [f"{factor}={level}" for factor, level in locals().items()]
    (cell,) = select(curran().cells, curran().factors, where)
    return cell


def curran_data(levels, rep):
    """Return a replication's responses, design matrix, and scoring models by name."""
    cell = curran_cell(*levels)
    replication = curran().prepare(cell)
    sample = replication.population.draw(Streams(curran().seed, cell.key, rep))
    design = design_columns(replication.terms, sample.variables, cell.levels["n"]).T
    return sample.responses, design, replication.specifications


def simulate(seed, n=400, n_items=6):
    """Return responses, a design (1, group, x) and a model with every kind of parameter."""
    rng = np.random.default_rng(seed)
    group, x = rng.integers(0, 2, n), rng.integers(-2, 3, n) / 2
    eta = 0.5 * group + 0.3 * x + np.exp(0.15 * x) * rng.normal(size=n)
    logit = rng.uniform(-1, 1, n_items) + rng.uniform(0.9, 1.8, n_items) * eta[:, None]
    logit[:, 1] += group * (0.6 - 0.2 * eta)
    responses = (rng.logistic(size=logit.shape) < logit).astype(np.uint8)
    dif = tuple((1,) if item == 1 else () for item in range(n_items))
    return responses, np.column_stack([np.ones(n), group, x]), Specification(dif, dif, (1, 2), (2,))


def reference_case(name):
    """Return the folder of another program's answers, or skip."""
    if "MNLFA_REFERENCE_DIR" not in os.environ:
        pytest.skip("MNLFA_REFERENCE_DIR is not set")
    return Path(os.environ["MNLFA_REFERENCE_DIR"], name)


def program(name):
    """Return the path of a program that .ci/run installs, or skip."""
    return shutil.which(name) or pytest.skip(f"{name} is not installed")


def store_rows(folder, rows, factors=(), report=None):
    """Store a frame of estimates as a study. It needs rep, scoring, truth, estimate and se."""
    rows = rows.assign(**{k: "b" for k in ("regression", "term") if k not in rows})
    margin, z = norm.ppf(0.975) * rows.se, rows.estimate / rows.se
    rows = rows.assign(
        ci_low=rows.estimate - margin, ci_high=rows.estimate + margin, p_value=2 * norm.sf(abs(z))
    )
    levels = {factor: rows[factor].unique().tolist() for factor in factors}
    methods, cells = rows.scoring.unique().tolist(), []
    for at in cross(levels):
        own = rows[(rows[list(at)] == list(at.values())).all(axis=1)] if at else rows
        truths = (own if len(own) else rows).groupby("regression", sort=False)
        truths = {name: dict(zip(r.term, r.truth, strict=True)) for name, r in truths}
        cells.append((Cell(at, methods, truths, {}, 1), own))
    study = Study("made", 1, 1, levels, [cell for cell, _ in cells], None, report=report or {})
    store = Store(Path(folder), manifest_for(study, int(rows.rep.max())), "", print)
    for cell, own in cells:
        for part in store.parts(cell, store.manifest.replications):
            if (found := own[own.rep.isin(part.reps)]).empty:
                continue
            failed = found.estimate.isna().groupby([found.rep, found.scoring]).all()
            fits = failed.map({True: "boundary", False: "converged"}).reset_index(name="status")
            fits = fits.assign(loglik=None, iterations=None, true_score_r=None)
            tables = found.dropna(subset="estimate"), fits
            batch = map(pa.Table.from_pandas, tables, SCHEMAS.values())
            done = dict.fromkeys(cell.truths, part.mask(set(found.rep.tolist())))
            batch = Rows(*(table.replace_schema_metadata() for table in batch))
            store.add(part, [batch], dict.fromkeys(methods, done))
    return folder


def made_rows(seed=1, reps=40, **factors):
    """Return estimates of two methods that share their data. "b" is biased by the first factor."""
    rng, keys = np.random.default_rng(seed), {"rep": range(1, reps + 1), "term": ["x", "null"]}
    rows = pd.MultiIndex.from_product((factors | keys).values(), names=[*factors, *keys])
    rows = rows.to_frame(index=False).assign(regression="r", se=0.2)
    rows["truth"] = np.where(rows.term == "x", -0.5, 0.0)
    shared = rows.truth + rng.normal(0, 0.2, len(rows))
    bias = 0.1 * rows[next(iter(factors))].factorize()[0] if factors else 0.1
    other = shared + bias + rng.normal(0, 0.1, len(rows))
    by_method = rows.assign(scoring="a", estimate=shared), rows.assign(scoring="b", estimate=other)
    return pd.concat(by_method, ignore_index=True)


def edited(text, *replacements):
    for old, new in replacements:
        assert old in text
        text = text.replace(old, new, 1)
    return text


def run_process(*arguments, **options):
    command = [*RUN_SIM, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=200, **options)


@contextmanager
def started(*command):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with psutil.Popen([str(word) for word in command], start_new_session=True, **pipes) as process:
        try:
            yield process
        finally:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)


def stop_workers():
    """Commands have a process each. Here they share one, and its one pool of workers."""
    get_reusable_executor(1, reuse=True).shutdown(kill_workers=True)


def stored(folder, table="estimates"):
    """Read a table as a user would, in an order that does not depend on the files."""
    frame = pd.read_parquet(Path(folder, table))
    frame = frame[sorted(frame.columns)]
    return frame.sort_values(list(frame.columns), ignore_index=True)


def assert_same_rows(a, b):
    for table in "estimates", "fits":
        pd.testing.assert_frame_equal(stored(a, table), stored(b, table), check_exact=True)


def snapshot(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}
