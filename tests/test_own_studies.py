import random

import numpy as np
import pandas as pd
import pytest
from fit_helpers import TRUTH, mixed_data, mixed_model
from helpers import snapshot

import analysis
import mnlfa
from simulation.design import load_study
from simulation.design_file import find_design
from simulation.streams import Streams

STARTER = find_design("starter").read_text()
CODE = '''
"""Aims."""
import warnings
import numpy as np
from simulation import Estimate

name, seed = "mine", 4
replications = 30
factors = {"n": (5, 10)}
methods = ["mean", "touchy", "spoiler", "noisy"]

def truth(cell):
    return {"mu": 0}

def generate(cell, rng):
    return {"x": rng.normal(size=cell["n"])}

def analyse(cell, data, method, rng):
    x = data["x"]
    if method == "touchy" and x[0] > 0:
        raise ValueError("<b>too high")
    if method == "touchy":
        warnings.warn("take care")
    if method == "spoiler":
        x += 100
    return {"mu": x.mean() + rng.random() if method == "noisy" else Estimate(x.mean(), 1.0)}
'''


def rows(folder, table="estimates"):
    found = pd.read_parquet(folder / table)
    return found.sort_values([c for c in ("n", "rep", "scoring") if c in found], ignore_index=True)


@pytest.fixture
def code(tmp_path):
    def write(old="", new=""):
        (path := tmp_path / "mine.py").write_text(CODE.replace(old, new))
        return path

    return write


def test_errors_and_warnings_are_stored_and_the_run_goes_on(run, code, cli, open_report):
    folder = run("out", path=code(), report=True)
    fits, estimates = (
        rows(folder, "fits"),
        rows(folder).pivot(index=["n", "rep"], columns="scoring", values="estimate"),
    )
    touchy = fits[fits.scoring == "touchy"].groupby("status").message.unique()
    assert touchy["error"].tolist() == ["ValueError: <b>too high (line 21, in analyse)"]
    assert touchy["converged"].tolist() == ["UserWarning: take care"]
    assert fits[fits.scoring != "touchy"].message.isna().all()
    assert (
        (estimates.noisy - estimates["mean"]).between(0, 1).all()
    )  # the spoiler's data were its own
    assert "ValueError: <b>too high" in open_report(folder).inner_text("main")

    replay = "replay", folder, "--where", "n=5", "--rep", 3
    assert "add --run-code" in cli(*replay).err
    assert (
        "matches the stored rows exactly"
        in cli(*replay, "--run-code", "--export", folder.parent / "d.csv").out
    )
    assert "runs as code" in cli("plan", code()).out


def test_a_python_study_shards_resumes_and_notices_edits(run, code, cli, tmp_path):
    whole = rows(run("whole", path=code()))
    shards = [run(f"s{k}", "--shard", f"{k}/2", "--jobs", k, path=code()) for k in (1, 2)]
    assert cli("merge", *shards, "--out", tmp_path / "merged", "--no-report").status == 0
    pd.testing.assert_frame_equal(rows(tmp_path / "merged"), whole)

    folder = run("grown", "--reps", 7, path=code("(5, 10)", "(5,)"))
    run("grown", path=code("    x = data", '    """Words."""  # more\n    x = data'))
    pd.testing.assert_frame_equal(rows(folder), whole)
    before = snapshot(folder)
    assert "analyse has been edited" in cli("run", code("+= 100", "+= 99"), "--out", folder).err
    assert snapshot(folder) == before


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('return {"x"', 'np.random.rand()\n    return {"x"', "global random generator"),
        ("import warnings", "import warnings, random", "line 3 imports Python's global"),
        ("import warnings", "from random import gauss", "line 3 imports Python's global"),
        ("def generate(cell, rng)", "def generate(rng)", "needs a function generate(cell, rng)"),
        ('{"mu": 0}', "0", "truth returned 0"),
        ("import warnings", "import my_helpers", "(line 3, in <module>). A study is one file"),
        ("def truth(cell):", "def truth(cell)", "SyntaxError"),
        ("rng.normal", "np.random.default_rng().normal", "other results when one replication"),
        ("replications = 30", "replications = 30\nexcludes = []", 'Did you mean "exclude"'),
        ("replications = 30", "", "replications: this key is missing"),
    ],
)
def test_a_mistake_in_a_python_study_is_named(cli, code, tmp_path, old, new, message):
    outcome = cli("run", code(old, new), "--out", tmp_path / "out", "--jobs", 1)
    assert (outcome.status, message in outcome.err) == (2, True), outcome.err


def test_another_threads_use_of_pythons_generator_is_not_blamed_on_the_study(code):
    study = load_study(code())
    with study.prepare(cell := study.cells[0]) as replicate:
        random.random()  # as a Dask worker's heartbeat does
        assert len(replicate(Streams(1, cell.key, 1), cell.methods)) == len(cell.methods)


@pytest.mark.parametrize("name", ["new.toml", "new.py"])
@pytest.mark.whole_report
def test_what_new_writes_runs_and_reports(cli, run, tmp_path, name):
    path = tmp_path / name
    assert cli("new", path).status == 0
    assert cli("new", path).status == 2
    folder = run("out", "--reps", 12, path=path, report=True)
    summary = analysis.load(folder).summary
    assert summary.reps_used.min() >= 11
    assert (folder / "report.html").exists()


def test_cells_can_be_left_out(design, run, cli):
    path = design(
        ("seed = 1\n", "seed = 1\nexclude = [{ persons = 400, gap = 0 }]\n"), text=STARTER
    )
    folder = run("out", "--reps", 2, path=path, report=True)
    assert len(analysis.load(folder).summary[["persons", "gap"]].drop_duplicates()) == 3
    assert "leaves out" in cli("run", path, "--where", "persons=400", "--where", "gap=0").err
    run("out", "--reps", 2, path=design(text=STARTER))


def test_the_starters_population_is_as_it_says_and_the_cure_recovers_it(design):
    study = load_study(design(("[200, 400]", "[30000]"), text=STARTER))
    cell, streams = study.cells[1], Streams(1, "", 1)
    data = pd.DataFrame(study.inspect(cell, streams).data)
    assert data.y1.isna().mean() == pytest.approx(0.05, abs=0.005)
    assert data.y3.notna().groupby(data.site).mean().tolist() == pytest.approx([0.95, 0], abs=0.01)
    (corrected,) = study.prepare(cell)(streams, ["corrected"])
    truths = [truth for *_, truth in cell.estimands]
    assert truths == [0.4, -0.2, 0, 0.3, 0.5]
    assert (abs(corrected.estimates[0] - truths) < 3 * corrected.estimates[1]).all()


def test_a_saved_fit_becomes_the_population(cli, run, tmp_path):
    data = mixed_data(1, 800).eval("x = x + 1990").replace({"g": {0: "a: b", 1: "c+"}})
    fit = mixed_model(mean="x * g + x^2").fit(data)
    fit.save(tmp_path / "fit.json")
    path = tmp_path / "power.toml"
    assert cli("new", path, "--from", tmp_path / "fit.json").status == 0
    run("out", "--reps", 2, "--where", "n=800", path=path, report=True)

    path.write_text(path.read_text().replace("1600", "40000"))
    study = load_study(path)
    drawn = pd.DataFrame(study.inspect(study.cells[-1], Streams(1, "", 1)).data)
    drawn = drawn.rename(columns={f"y{k}": item for k, item in enumerate(fit.structure.items, 1)})
    drawn = drawn.assign(x=drawn.x + fit.anchor["x"], g=drawn.g.map({0: "a: b", 1: "c+"}))
    again = mixed_model(mean="x * g + x^2", anchor=fit.anchor).fit(drawn)
    assert len(again.estimates) == len(TRUTH) + 2
    assert abs((again.estimates - fit.estimates) / again.errors).max() < 3.5


def test_every_scoring_is_what_a_user_would_get_from_the_exported_data():
    study = load_study("curran2018_extended")
    cell, streams = study.cells[3], Streams(study.seed, study.cells[3].key, 1)
    original = load_study("curran2018")
    assert [c.key for c in study.cells] == [c.key for c in original.cells]
    data = pd.DataFrame(study.inspect(cell, streams).data)
    pd.testing.assert_frame_equal(
        data, pd.DataFrame(original.inspect(original.cells[3], streams).data)
    )
    dif = {"y2": "age + sex + study", "y3": "age + sex + study", "y4": "age", "y5": "sex + study"}
    items, keys = (
        {f"y{k}": "binary" for k in range(1, 7)},
        {"intercept_dif": dif, "loading_dif": dif},
    )
    fit = mnlfa.Model(items, mean="age * study", variance="age + sex + study", **keys).fit(data)
    modal, proportion, corrected = study.prepare(cell)(streams, ["map", "proportion", "corrected"])
    assert modal.true_score_r == pytest.approx(
        fit.scores(data, "map").score.corr(data.eta), abs=1e-4
    )
    assert proportion.true_score_r == pytest.approx(data[list(items)].mean(axis=1).corr(data.eta))
    z3 = fit.regress("z3 ~ score + age + sex + study + stress", data).coefficients.iloc[1:, :2]
    z3.loc["score"] /= 0.58**0.5  # the population's SD at the anchor
    np.testing.assert_allclose(corrected.estimates[:2, 5:10].T, z3, rtol=2e-3)
    alone = study.prepare(cell)(streams, ["plausible", "corrected"])[1]
    np.testing.assert_array_equal(alone.estimates, corrected.estimates)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("[1.5, 0, -1.5]", "[0, 1]", "lower than the last"),
        ('site = "north"', 'site = "west"', "site has no level 'west'"),
        ('"score ~ income + site"', '"score ~ score"', "cannot be used here"),
        ('dif = "population"\nscale = "population"', 'scale = "marginal"', 'use "population"'),
        ('mean = "site + income"', 'mean = "site"', "it lacks income of"),
        ('"absence ~ score + income + site"', '"absence ~ score:site"', 'needs "score" too'),
        ('name = "starter"', 'name = "s"\nextends = "mine.toml"', "not a shipped design"),
    ],
)
def test_a_mistake_in_a_population_is_named(design, old, new, message):
    with pytest.raises(mnlfa.InputError, match=message):
        load_study(design((old, new), text=STARTER))


def test_a_bifactor_population_is_scored_by_its_own_model(design):
    block = ", ".join(
        f'{{ loading = 1.5, intercept = 0, group = "{g}", specific_loading = 1.5 }}' for g in "abc"
    )
    text = f"""name = "b"\nreplications = 1\nseed = 1\nsample.size = 20000
items = {{ count = 12, block = [{block}] }}
outcomes.z = {{ mean = {{ eta = 1 }}, residual_variance = 0.5 }}\nregressions.r = "z ~ score"
scorings.one = {{ method = "eap", scale = "population" }}
scorings.two = {{ method = "eap", scale = "population", subdomains = true }}"""
    study = load_study(design(text=text))
    one, two = study.prepare(study.cells[0])(Streams(1, "", 1), ["one", "two"])
    assert one.estimates[0, 0] < 0.92
    assert two.estimates[0, 0] == pytest.approx(1, abs=0.03)


def test_generating_and_each_method_have_their_own_random_numbers(code):
    study = load_study(code('{"mu": x.mean() +', '{"mu": rng.normal()} or {"mu": x.mean() +'))
    streams, cell = Streams(4, study.cells[0].key, 1), study.cells[0]
    with study.prepare(cell) as replicate:
        draws = {result.estimates[0, 0] for result in replicate(streams, ["mean", "noisy"])}
    assert len(draws | {study.inspect(cell, streams).data["x"][0]}) == 3
