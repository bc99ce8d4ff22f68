"""What must not matter, for models and ways of working that are drawn at random."""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from fit_helpers import ITEMS, KEYS, graded_data, mixed_data
from helpers import assert_same_rows
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import mnlfa
from mnlfa.estimation.bifactor.likelihood import Likelihood
from mnlfa.estimation.scorer import Scorer

seeds = st.integers(0, 2**31)
HELD = {"fixed": {"b1.loading": 1.5}, "equal": ["o*.loading"]}


@st.composite
def cases(draw):
    """Return data and a model's keys, for each way in which the likelihood is computed."""
    seed, kind = draw(seeds), draw(st.sampled_from(["mixed", "binary", "graded", "bifactor"]))
    if kind == "mixed":
        keys = {k: v for k, v in (KEYS | HELD).items() if k == "mean" or draw(st.booleans())}
        return mixed_data(seed), {"items": ITEMS} | keys
    rng, (data, eta, _) = (
        np.random.default_rng(seed),
        graded_data(seed, 600, 7, 2 + (kind != "binary")),
    )
    keys = {"items": dict.fromkeys(data, "binary" if kind == "binary" else "ordinal")}
    if kind == "bifactor":
        shared = rng.normal(size=(600, 1)) + eta[:, None]
        data[["y1", "y2", "y3"]] = np.digitize(shared + rng.logistic(size=(600, 3)), [-1, 1])
        keys |= {"groups": {"g": ["y1", "y2", "y3"]}, "equal": ["*.specific_loading"]}
    else:
        keys |= {"mean": "x", "variance": "x"}
        keys |= {"intercept_dif": {"y2": "x"}} if draw(st.booleans()) else {}
    data = data if kind == "binary" else data.mask(rng.random(data.shape) < 0.1)
    return data.assign(x=(0.3 * eta + rng.normal(size=600)).round().clip(-1, 1)), keys


def assert_same_fit(one, other, data, other_data):
    assert (one.status, other.status) == ("converged", "converged")
    assert other.loglik == pytest.approx(one.loglik, abs=1e-3)
    scores = one.scores(data)["score"]
    np.testing.assert_allclose(other.scores(other_data)["score"][data.index], scores, atol=2e-3)


@given(cases(), seeds)
def test_the_order_of_rows_and_of_items_does_not_matter(case, seed):
    (data, keys), rng = case, np.random.default_rng(seed)
    shuffled = data.sample(frac=1, random_state=rng).sample(frac=1, axis=1, random_state=rng)
    items = {name: keys["items"][name] for name in shuffled if name in keys["items"]}
    fit, other = mnlfa.Model(**keys).fit(data), mnlfa.Model(**keys | {"items": items}).fit(shuffled)
    assert_same_fit(fit, other, data, shuffled)
    ours, theirs = (f.parameters.sort_index()[["estimate", "se"]] for f in (fit, other))
    pd.testing.assert_frame_equal(ours, theirs, atol=2e-3, rtol=2e-3)


@given(cases(), st.floats(-6, 6), st.floats(-2000, 2000))
def test_a_covariates_units_and_origin_do_not_matter(case, power, origin):
    (data, keys), unit = case, 10**power
    moved = data.assign(x=unit * (data["x"] + origin))
    anchor = {"anchor": {"x": unit * origin}, "not_missing": {"x": [*moved["x"].unique()[:3]]}}
    other = mnlfa.Model(**keys | (anchor if "mean" in keys else {})).fit(moved)
    assert_same_fit(mnlfa.Model(**keys).fit(data), other, data, moved)


@given(cases(), st.sampled_from([{}, {"se": "sandwich"}, {"cluster": "site"}]))
def test_saving_and_loading_change_nothing(case, errors):
    data, keys = case[0].assign(site=lambda rows: rows.index // 5), case[1]
    with tempfile.TemporaryDirectory() as folder:
        mnlfa.Model(**keys).save(Path(folder, "model.toml"))
        fit = mnlfa.Model.from_file(Path(folder, "model.toml")).fit(data, **errors)
        fit.save(Path(folder, "fit.json"))
        loaded = mnlfa.load(Path(folder, "fit.json"))
    assert (fit.loglik, str(fit)) == (mnlfa.Model(**keys).fit(data).loglik, str(loaded))
    pd.testing.assert_frame_equal(loaded.parameters, fit.parameters, check_exact=True)
    pd.testing.assert_frame_equal(loaded.scores(data), fit.scores(data), check_exact=True)
    pd.testing.assert_frame_equal(loaded.covariance, fit.covariance)


@given(cases(), st.integers(1, 300))
def test_a_score_does_not_depend_on_the_rows_scored_with_it(case, cut):
    data, keys = case
    fit = mnlfa.Model(**keys).fit(data)
    parts = pd.concat([fit.scores(data[:cut]), fit.scores(data[cut:])])
    exactness = {"atol": 1e-5} if "groups" in keys else {"check_exact": True}
    pd.testing.assert_frame_equal(parts, fit.scores(data), **exactness)


@given(seeds, st.integers(2, 6), st.sampled_from([4, 40]), st.sampled_from([1.0, 3.0, 7.0]))
def test_tabulated_answers_give_the_scores_of_the_other_ways(seed, categories, n_items, stretch):
    data, rng = graded_data(seed, 300, n_items, categories)[0], np.random.default_rng(seed)
    items, x = dict.fromkeys(data, "ordinal"), rng.normal(size=300)
    fit = mnlfa.Model(items, mean="x", variance="x").fit(data.assign(x=x))
    model, parameters = fit.structure.specification, stretch * fit.estimates.clip(-2.5, 2.5)
    parameters = np.where(model.slot < 2 * n_items, parameters, stretch * fit.estimates)
    parameters[-2:] = 5, 1  # so that some priors are too narrow or too far out for the table
    answers, design = data.mask(rng.random(data.shape) < 0.3).to_numpy(), np.c_[np.ones(300), x]
    scorer = Scorer(model, parameters)
    general = scorer._one_by_one(answers, design, modal=False)
    for laid_out in np.ascontiguousarray, np.asfortranarray:
        np.testing.assert_allclose(scorer.eap(laid_out(answers), design), general, 1e-4, 1e-4)
    assert 0 < np.isnan(scorer._lattice.scores(answers, scorer.priors(design))[0]).mean() < 0.5

    bank = mnlfa.Model(items).fit(data).bank
    shares = rng.uniform(0.001, 0.999, (150, 5))
    ours, theirs = shares.copy(), shares.copy()
    found = bank._scorer.standard(np.asfortranarray(answers)[::2], ours)
    expected = Likelihood(bank.table, answers[::2]).scores(bank.estimates, theirs)
    np.testing.assert_allclose(found, expected, atol=1e-5)
    np.testing.assert_allclose(ours, theirs, atol=0.01)


pieces = st.tuples(
    st.sampled_from(["a", "b"]),
    st.integers(1, 6),
    st.sampled_from([(), ("--where", "n=201"), ("--where", "slope=.2")]),
    st.sampled_from([(), ("--shard", "1/2"), ("--shard", "2/3"), ("--shard", "5/7")]),
)


@settings(max_examples=8, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(pieces, min_size=2, max_size=4))
def test_rows_do_not_depend_on_how_the_work_was_split(run, cli, tmp_path, work):
    root = Path(tempfile.mkdtemp(dir=tmp_path))
    folders = {
        run(root / name, "--reps", reps, *where, *shard) for name, reps, where, shard in work
    }
    assert cli("merge", *sorted(folders), "--out", root / "joined", "--no-report").status in (0, 3)
    assert_same_rows(run(root / "joined"), run("whole"))
