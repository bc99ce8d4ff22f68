import tomllib
from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pytest
from helpers import reference_case, snapshot

import mnlfa
from mnlfa import ida
from mnlfa.ida.cautions import cautions
from mnlfa.ida.example import DEPRESSION, true_parameters
from mnlfa.ida.figures import trends

ITEMS = dict.fromkeys(DEPRESSION[:9] + DEPRESSION[15:], "binary")
DATA = ida.example_data()


def small_plan(**changes):
    keys = {"items": ITEMS, "covariates": "age + study + sex", "stability_samples": 0}
    return ida.example_plan().changed(**keys | changes)


@cache
def example():
    return ida.run(DATA, ida.example_plan().changed(stability_samples=2), jobs=1)


def test_the_example_is_shaped_like_the_papers_data():
    assert (DATA.id.nunique(), DATA.age.min(), DATA.age.max()) == (1972, 11, 34)
    assert len(DATA) == pytest.approx(9300, abs=100)
    assert DATA.duplicated(["id", "age"]).any()


def test_the_workflow_finds_what_was_planted_in_the_example():
    result = example()
    assert result.description.flags.iloc[0].tolist()[:3] == ["tired", "B", "trend"]
    assert result.dimensions.n_factors == 2
    assert set(result.dimensions.kept) - {"tired"} == set(DEPRESSION)
    assert result.dimensions.pooled.pairs.eval("n == 0").sum() == 34
    planted = {"dep2.intercept:sex", "dep7.intercept:age", "dep9.intercept:study"}
    assert planted <= set(result.built.effects)

    truth = {k: v for k, v in true_parameters().items() if not k.startswith("anx")}
    formulas = {"intercept_dif": {}, "loading_dif": {}, "mean": [], "variance": []}
    for slot, _, term in (name.partition(":") for name in truth if ":" in name):
        item, _, part = slot.partition(".")
        table = formulas[f"{part}_dif"] if part else formulas
        table.setdefault({"logvar": "variance"}.get(item, item), []).append(term)
    items = dict.fromkeys([*DEPRESSION, "tired"], "binary")
    centred = DATA.assign(
        age=(DATA.age - 18) / 10, **{item: DATA[item].clip(0, 1) for item in items}
    )
    best = mnlfa.Model(items, **formulas, fixed=truth).fit(centred).scores(centred).score
    assert result.scores.score.corr(DATA.true_score) > best.corr(DATA.true_score) - 0.01
    assert result.checks.stability["rebuilt r"].min() > 0.99


def test_logged_tests_are_those_of_the_named_models():
    result = example()
    keys = result.built.model.definition.model_dump(exclude_defaults=True)
    del keys["intercept_dif"]["dep9"]
    test = result.built.fit.lr_test(mnlfa.Model(**keys).fit(result.data.calibration))
    logged = result.built.decisions.query("effect == 'dep9.intercept:study'").iloc[-1]
    assert (logged.chi_square, logged.df) == pytest.approx((test.statistic, 1), abs=0.01)


def test_a_score_test_is_near_its_likelihood_ratio():
    data = ida.harmonise(DATA, small_plan())
    left_out = ida.build(data).decisions.query(
        "test == 'score' and `with` == '' and 2 < chi_square"
    )
    name, statistic = left_out.iloc[0][["effect", "chi_square"]]
    forced = ida.harmonise(DATA, small_plan(force_terms=name))
    assert ida.build(forced).fit.wald_test(f"{name}*").statistic == pytest.approx(
        statistic, rel=0.25
    )


def test_it_finds_the_dif_in_the_authors_own_replication():
    data = pd.read_csv(reference_case("m_mplus_xstudy") / "data.csv")
    items = {f"BIN_{number}": "binary" for number in range(1, 13)}
    plan = ida.Plan(id="ID", study="STUDY", time="AGE", items=items, covariates="AGE+GENDER+STUDY")
    result = ida.run(data, plan)
    assert (result.built.dif.loc[["BIN_2", "BIN_3", "BIN_5"], ["GENDER", "STUDY"]] == 1).all(
        axis=None
    )
    assert result.checks.stability.empty


def test_the_calibration_sample_follows_the_seed_and_not_the_order_of_rows():
    data = ida.harmonise(DATA, small_plan())
    assert sorted(data.calibration.id) == sorted(DATA.id.unique())
    shuffled = ida.harmonise(DATA.sample(frac=1, random_state=1), small_plan())
    first, second = (
        d.calibration.set_index("id").sort_index()[["age", *ITEMS]] for d in (data, shuffled)
    )
    pd.testing.assert_frame_equal(first, second)
    assert (ida.harmonise(DATA, small_plan(seed=2)).is_drawn != data.is_drawn).mean() > 0.2
    numbered = ida.harmonise(DATA.assign(id=DATA.id.str[1:].astype(int)), small_plan())
    assert (numbered.n_persons, numbered.n_shared_ids) == (1972, 641)


def test_a_covariates_origin_and_units_change_no_decision():
    plan = small_plan(covariates="age^2 + age:study", anchor={})
    years, days = (
        ida.build(ida.harmonise(d, plan)) for d in (DATA, DATA.eval("age = 7e5 + 365 * age"))
    )
    assert years.effects == days.effects
    assert {"mean:age", "mean:study"} <= set(years.effects)
    assert years.fit.loglik == pytest.approx(days.fit.loglik, abs=0.01)


@pytest.mark.parametrize("search", ["purified", "paper"])
def test_the_plan_drops_and_forces_terms(search):
    changes = {"drop_terms": ["dep2.*", "logvar:*"], "force_terms": ["dep17.loading:study"]}
    built = ida.build(ida.harmonise(DATA, small_plan(search=search, **changes)))
    assert not [name for name in built.effects if name.startswith(("dep2.", "logvar"))]
    # Studies B and C alone asked it.
    own = built.fit.parameters.filter(like="dep17.", axis=0).filter(like=":", axis=0)
    assert own.index.tolist() == ["dep17.intercept:study[C]", "dep17.loading:study[C]"]


def test_purifying_avoids_the_false_positives_of_fixed_anchors():
    dif = {f"dep{number}.intercept:sex": 1.5 for number in (1, 2, 3, 4)}
    data = ida.example_data(1, dif)
    found = {s: ida.build(ida.harmonise(data, small_plan(search=s))) for s in ("purified", "paper")}
    assert found["purified"].dif.query("sex == 1").index.tolist() == DEPRESSION[:4]
    assert (found["paper"].decisions.decision == "added").sum() > 6


def test_a_marker_and_forced_items_override_the_rule():
    plan = ida.example_plan().changed(marker="anx3", force_items="dep1", drop_items="anx1*")
    kept = ida.explore(ida.harmonise(DATA, plan)).kept
    assert kept == ["dep1", *(f"anx{number}" for number in range(2, 10))]


def test_flags_name_sparse_reversed_and_unharmonised_items():
    data = DATA.assign(
        dep1=DATA.dep1.mask(DATA.study == "C", 1 - DATA.dep1),
        dep3=DATA.dep3.mask(DATA.study == "A", 0),
    )
    plan = small_plan(
        items=ITEMS | {"dep5": "ordinal"},
        recode=[{"items": [*ITEMS.keys() - {"dep5"}], "values": {2: 1}}],
    )
    flags = set(map(tuple, ida.describe(ida.harmonise(data, plan)).flags.to_numpy()[:, :3]))
    assert {
        ("dep1", "C", "reversed"),
        ("dep3", "A", "sparse"),
        ("dep5", "A", "other codes"),
    } <= flags


def test_a_category_that_the_calibration_sample_lacks_is_still_scored():
    plan = small_plan(
        items=ITEMS | {"dep1": "ordinal"},
        recode=[{"values": {2: 1}}, {"items": "dep1", "values": {3: 2}}],
    )
    data = ida.harmonise(DATA, plan)
    row = np.flatnonzero(~data.in_calibration & DATA.dep1.eq(1).fillna(False))[0]
    rare = ida.harmonise(DATA.assign(dep1=DATA.dep1.mask(DATA.index == row, 3)), plan)
    rare = replace(rare, is_drawn=data.is_drawn)
    pd.testing.assert_frame_equal(*(d.scores(ida.build(d).fit) for d in (data, rare)), atol=1e-4)


def test_a_fit_with_recodes_scores_and_simulates_raw_answers():
    plain = mnlfa.example_data()
    raw = plain.assign(sad=plain.sad.mask(plain.study == "B", plain.sad.map({0: "no", 1: "Yes"})))
    rule = {
        "items": "sad",
        "where": {"study": "b"},
        "values": {"NO": 0, "yes": 1, 0: "NA", 1: "NA"},
    }
    items = dict.fromkeys(["sad", "cried", "lonely"], "binary")
    fit = mnlfa.Model(items, recode=[rule]).fit(raw)
    pd.testing.assert_frame_equal(fit.scores(raw), mnlfa.Model(items).fit(plain).scores(plain))
    assert set(fit.simulate(raw, seed=1).query("study == 'B'").sad) == {"NO", "yes"}


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"drop_items": "depp1"}, 'drop_items: "depp1" is not an item. Did you mean'),
        ({"force_terms": "dep16.intercept:study"}, "constant, or follows"),
        ({"force_terms": "*.intercept:sex"}, "as an anchor"),
        ({"force_terms": "dep1.loading:sex", "drop_terms": "dep1.intercept:sex"}, "in drop_terms"),
        ({"drop_terms": "mean:coa"}, "drop_terms: no parameter"),
        ({"recode": [{"where": {"study": "D"}, "values": {2: 1}}]}, 'no row has "D"'),
        ({"recode": []}, "dep1 holds 2"),
        ({"time": "year"}, 'no column named "year"'),
        ({"covariates": "dep1"}, "covariates: .* is an item"),
        ({"anchor": {"coa": 1}}, "not in any formula"),
        ({"min_loading": 0.95}, "only 0 items pass"),
        ({"search": "best"}, "search: 'best' should be"),
    ],
)
def test_a_bad_plan_is_named(changes, message):
    with pytest.raises(mnlfa.InputError, match=message):
        ida.run(DATA, small_plan(**changes))


def test_the_command_leaves_a_report_and_a_model_that_fit_accepts(mnlfa_cli, open_report, tmp_path):
    assert mnlfa_cli("example", tmp_path, "--kind", "ida").status == 0
    data, plan, out = (tmp_path / name for name in ("data.csv", "plan.toml", "out"))
    text = (
        plan.read_text().replace("Depression", "<b id=injected>").replace(" + coa + age:study", "")
    )
    plan.write_text("stability_samples = 2\n" + text)
    frame = pd.read_csv(data).replace({"study": {"C": "<C]>"}})
    frame.loc[3, "age"] = np.nan
    frame.to_csv(data, sep=";", index=False)
    command = "ida", data, "--plan", plan, "--out", out
    assert (outcome := mnlfa_cli(*command, "--jobs", 2)).status == 0, outcome.err

    scores = pd.read_csv(out / "scores.csv")
    assert scores.id.equals(frame.id)
    assert scores.note[3] == "missing covariate"
    again = (
        "fit",
        out / "calibration.csv",
        "--model",
        out / "model.toml",
        "--out",
        tmp_path / "again",
    )
    assert mnlfa_cli(*again).status == 0
    assert (
        mnlfa_cli(
            "score", data, "--fit", tmp_path / "again/fit.json", "--out", tmp_path / "s.csv"
        ).status
        == 0
    )
    np.testing.assert_allclose(pd.read_csv(tmp_path / "s.csv").score, scores.score, atol=1e-6)
    assert tomllib.loads((out / "model.toml").read_text())["anchor"]["age"] == 18

    assert mnlfa_cli(*again[:-1], out).status == 2
    (out / "model.toml").write_text("# my own edit")
    before = snapshot(out)
    assert "model.toml holds something" in mnlfa_cli(*command).err
    assert snapshot(out) == before

    page = open_report(out)
    assert page.locator("#injected").count() == 0
    assert 'drop_items = ["tired"' in page.inner_text("main")
    page.select_option("#decisions select[name=decision]", "added")
    assert "dep2.intercept:sex" in page.inner_text("#decisions tbody")


def test_the_legend_names_the_right_line():
    panel = trends(example().data, example().description).axes[1]
    legend = panel.get_legend()
    names = [text.get_text() for text in legend.get_texts()]
    colour = legend.legend_handles[names.index("tired")].get_color()
    assert {max(line.get_xdata()) for line in panel.lines if line.get_color() == colour} == {17}


def test_an_item_that_one_study_never_endorses_does_not_become_the_anchor():
    data = DATA.assign(dep1=DATA.dep1.mask(DATA.study == "B", 0))
    result = ida.run(data, small_plan(factors=1, min_loading=0.1))
    assert "dep1" not in result.built.fit.structure.items
    assert result.scores.score.corr(DATA.true_score) > 0.84
    assert any("study is clear DIF" in text for text in cautions(result))


def test_a_lone_link_is_not_reported_as_free_of_dif():
    items = dict.fromkeys(["dep1", "dep6", "dep7", "dep8", "anx14", "anx15"], "binary")
    plan = small_plan(items=items, factors=1, force_items="*", drop_terms="*:sex")
    result = ida.run(DATA.assign(sex=DATA.sex.mask(DATA.study == "A")), plan)
    assert np.isnan(result.built.dif.loc["dep1", "study"])
    text = " ".join(cautions(result))
    assert "Only dep1 can tie study C" in text
    assert "100% of the records of study A have no score" in text


def test_scores_rise_with_the_marker_and_a_rare_level_is_scored():
    flipped = DATA.assign(**{item: 1 - DATA[item].clip(0, 1) for item in [*ITEMS][2:]})
    flipped["site"] = np.where(DATA.index.isin([1, 30, 60]), "first", np.where(DATA.sex, "x", "y"))
    result = ida.run(flipped, small_plan(marker="dep1", covariates="age + study + site", seed=3))
    assert result.scores.score.corr(DATA.true_score) > 0.84
    assert (result.scores.score.count(), result.built.fit.anchor["site"]) == (len(DATA), "x")
