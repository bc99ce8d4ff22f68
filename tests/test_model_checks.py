"""What goes wrong in real data and models, and what is said of it."""

import numpy as np
import pandas as pd
import pytest
from fit_helpers import example_fit, example_model, graded_data

import mnlfa
from mnlfa.formulas import expand

DATA = mnlfa.example_data()
EVERY_ITEM = list(example_model().definition.items)


def spoilt(**changes):
    """Return the example with a value put in rows 11 to 13 of some columns."""
    frame = DATA.astype({name: object for name, v in changes.items() if isinstance(v, str)})
    for name, value in changes.items():
        frame.loc[10:12, name] = value
    return frame


@pytest.mark.parametrize(
    ("formula", "terms"),
    [
        ("~ 1 + a*b + b:a", "a b a:b"),
        ("a + a^2 + I(a**3) + I(a*b)", "a a:a a:a:a a:b"),
        ("(a + b):c * `d e`", "a:c b:c d e a:c:d e b:c:d e"),
        ("", ""),
    ],
)
def test_formulas_expand(formula, terms):
    assert " ".join(":".join(f.name for f in term) for term in expand(formula)) == terms


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"mean": "__import__('os').getpid()"}, "mean: .* is not a formula"),
        ({"mean": "log(age)"}, "make any other term as a column"),
        ({"mean": "age - 1"}, 'at "-"'),
        ({"mean": "(age + sex)^2"}, "a power is of one name"),
        ({"mean": "*".join("abcdefghijklmnopqrstuvwxyz")}, "over"),
        ({"mean": "sad"}, "is an item"),
        ({"meen": "age"}, 'Did you mean "mean"'),
        ({"mean": "agee"}, 'no column named "agee"'),
        ({"mean": "study[D]"}, 'study has no level "D"'),
        ({"items": {"sad": "nominal"}}, "items.sad: 'nominal' should be 'binary'"),
        ({"items": {f"y{k}": "binary" for k in range(2501)}}, "limit of 2,500"),
        ({"intercept_dif": {"sadd": "age"}}, 'Did you mean "sad"'),
        ({"residual_dif": {"sad": "age"}}, "not a continuous item"),
        ({"threshold_dif": {"tired": {4: "age"}}}, 'no threshold "4"'),
        ({"fixed": {"sad.lodaing": 1}}, 'Did you mean "sad.loading"'),
        ({"fixed": {"tired.intercept1": 0, "tired.intercept3": 1}}, "lower than the one before"),
        ({"equal": ["sad.loading", "cried.loading"]}, "a group needs two"),
        ({"intercept_dif": {"guilty": "study"}}, r"guilty.intercept:study\[C\] is not identified"),
        ({"intercept_dif": dict.fromkeys(EVERY_ITEM, "age")}, "mean:age is not identified"),
        ({"loading_dif": dict.fromkeys(EVERY_ITEM, "age")}, "logvar:age is not identified"),
        ({"threshold_dif": {"worried": "age"}}, "worried.intercept:age is not identified"),
        ({"mean": "age + months"}, "mean:months is not identified"),
        ({"free": "logvar"}, "logvar is not identified"),
    ],
)
def test_a_bad_model_is_refused_before_fitting(keys, message):
    with pytest.raises(mnlfa.InputError, match=message):
        example_model(**keys).fit(DATA.assign(months=12 * DATA.age + 3))


@pytest.mark.parametrize("name", ["sad", "tired", "distress", "bad_days", "age"])
@pytest.mark.parametrize("code", [-999, -99, 999, 9999])
def test_an_undeclared_missing_code_stops_a_fit_and_scoring(name, code):
    frame, message = spoilt(**{name: code}), rf"{name} holds {code} in 3 rows.*missing = \[{code}\]"
    for attempt in example_model().fit, example_fit().scores:
        with pytest.raises(mnlfa.InputError, match=message):
            attempt(frame)


def test_declared_codes_are_missing_and_real_values_can_be_vouched_for():
    frame, blank = spoilt(age=-999, tired=9, sad="refused"), spoilt(age=np.nan, tired=np.nan)
    fit = example_model(missing={"*": [-999, "Refused"], "tired": 9}).fit(frame)
    assert fit.loglik == example_model().fit(blank).loglik
    assert "597 of 600 rows. Left out: 3 with a missing covariate (age in 3)" in str(fit)
    scores = fit.scores(frame)
    assert scores.note[scores.score.isna()].to_dict() == dict.fromkeys(
        [10, 11, 12], "missing covariate"
    )
    with pytest.raises(mnlfa.InputError, match="tired holds 9"):
        example_model().fit(spoilt(tired=9))
    assert example_model(not_missing={"bad_days": 99}).fit(spoilt(bad_days=99)).n_persons == 600


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"sad": 2}, "sad holds 2 in 3 rows, first in data row 11, and a binary item"),
        ({"tired": 2.5}, "categories are whole numbers"),
        ({"bad_days": 1.5}, "a count is a whole number"),
        ({"age": "twelve"}, 'age holds "twelve" in 3 rows.*not a number'),
        ({"distress": np.inf}, "not finite"),
        ({"study": "2020-01-31"}, "a date"),
    ],
)
def test_a_bad_value_is_named(changes, message):
    with pytest.raises(mnlfa.InputError, match=message):
        example_model().fit(spoilt(**changes))


def test_codes_in_single_precision_and_far_categories_are_noticed():
    frame = spoilt(distress=-99.9).astype({"distress": "float32"})
    for data, code in (frame, -99.9), (spoilt(worried=-10), -10), (spoilt(worried=900), 900):
        with pytest.raises(mnlfa.InputError, match=rf"missing = \[{code}\]"):
            example_model().fit(data)
    expected = example_model().fit(spoilt(distress=np.nan)).loglik
    assert example_model(missing=[-99.9]).fit(frame).loglik == pytest.approx(expected, abs=1e-3)


def test_a_stray_zero_does_not_move_the_anchor():
    frame = DATA.assign(age=(DATA.age + 485).mask(DATA.index == 0, 0))
    assert example_model(variance="").fit(frame).anchor["age"] == pytest.approx(frame.age.mean())


def test_clusters_are_labels():
    sites = [f"{k % 5}.{k % 100 // 5}" for k in range(600)]
    frame = DATA.assign(
        site=[f"S{s} " if k < 300 else f"s{s}" for k, s in enumerate(sites)], plain=sites
    )
    for name in "site", "plain":
        assert example_model().fit(frame, cluster=name).outcome.n_clusters == 100
    with pytest.raises(mnlfa.InputError, match="site is missing in 600"):
        example_model(missing=[-999]).fit(DATA.assign(site=-999), cluster="site")


def test_opposite_keying_and_empty_categories_are_named():
    with pytest.raises(mnlfa.InputError, match=r'"cried" and "sad" are keyed in opposite'):
        example_model(equal=[["sad.loading", "cried.loading"]]).fit(DATA.eval("cried = 1 - cried"))
    frame = DATA.assign(tired=DATA.tired.mask((DATA.tired == 3) & (DATA.study == "C"), 2))
    with pytest.raises(mnlfa.InputError, match=r"study\[C\].*nobody answered 3 to tired"):
        example_model(threshold_dif={"tired": "study"}).fit(frame)


def test_a_typo_does_not_become_a_level():
    with pytest.raises(mnlfa.InputError, match='sex holds "femal" in 1 row, data row 8'):
        example_model().fit(DATA.assign(sex=DATA.sex.mask(DATA.index == 7, "femal")))


def test_constant_and_unlinked_items_are_named():
    with pytest.raises(mnlfa.InputError, match=r"lonely is 1 for everyone.*constant"):
        example_model().fit(DATA.assign(lonely=1))
    apart = DATA.copy()
    apart.loc[DATA.study == "A", EVERY_ITEM[:4]] = apart.loc[DATA.study != "A", EVERY_ITEM[4:]] = (
        np.nan
    )
    with pytest.raises(mnlfa.InputError, match=r'both one of "sad".*and one of "worried"'):
        example_model().fit(apart)


def test_codes_and_spellings_do_not_matter_and_unseen_ones_are_refused():
    frame = DATA.assign(
        sad=DATA.sad + 1,
        cried=DATA.cried.map({0: "No", 1: "yes "}),
        lonely=DATA.lonely.astype("boolean"),
        tired=DATA.tired.replace(4, 5),
        worried=DATA.worried.map({1: "never", 2: "seldom", 3: "often", 4: "always"}),
        sex=DATA.sex.where(DATA.index % 2 == 0, DATA.sex.str.upper() + " "),
    ).rename(columns={"age": " AGE"})
    fit = example_model(codes={"worried": ["never", "seldom", "often", "always"]}).fit(frame)
    pd.testing.assert_frame_equal(fit.scores(frame), example_fit().scores(DATA))
    for changes, message in [
        ({"tired": 4}, r"tired holds 4 .* its codes \(1, 2, 3, 5\)"),
        ({"study": "D"}, r'study holds "D" .* its levels \(A, B, C\)'),
        ({" AGE": 170}, "far outside the 11 to 18"),
    ]:
        with pytest.raises(mnlfa.InputError, match=message):
            fit.scores(frame.assign(**changes))


@pytest.mark.parametrize("method", ["eap", "map"])
def test_each_row_is_scored_alone_and_keeps_its_place(method):
    frame = DATA.sample(frac=1, random_state=1).set_index("id")
    frame.iloc[3, 3:] = np.nan
    scores = example_fit().scores(frame, method)
    assert scores.index.equals(frame.index)
    assert scores.n_answered.equals(frame[EVERY_ITEM].count(axis=1))
    assert scores.note[scores.score.isna()].tolist() == ["no answers"]
    alone = pd.concat(example_fit().scores(frame[k : k + 1], method) for k in range(20))
    pd.testing.assert_frame_equal(alone, scores[:20], check_exact=True)
    assert example_fit().scores(frame[:0]).empty


def test_a_fit_that_runs_off_names_the_cause_and_gives_no_scores():
    fit = example_model().fit(DATA.assign(cried=DATA.cried.where(DATA.sex == "female", 0)))
    assert (fit.status, fit.outcome.suspects[0]) == ("boundary", "cried.intercept:sex[male]")
    assert fit.parameters.se.isna().all()
    with pytest.raises(mnlfa.NotConvergedError, match=r"cried.intercept:sex\[male\]"):
        fit.scores(DATA)
    repeated = example_model(items=example_model().definition.items | {"again": "continuous"})
    assert repeated.fit(DATA.assign(again=2 * DATA.distress)).status == "boundary"


def test_thresholds_with_dif_never_cross():
    frame, _, _ = graded_data(1, 800, 5, categories=3)
    frame["x"] = np.linspace(-1, 1, 800)
    model = mnlfa.Model(dict.fromkeys(frame.columns[:5], "ordinal"), threshold_dif={"y1": {2: "x"}})
    thinned = frame.assign(y1=frame.y1.mask((frame.y1 == 1) & (frame.x > 0.2), 2))
    p = model.fit(thinned).parameters.estimate
    assert p["y1.intercept2"] + abs(p["y1.intercept2:x"]) < p["y1.intercept1"]
    rng = np.random.default_rng(1)
    fewer = frame.y1.mask((frame.y1 == 1) & (rng.random(800) < 0.4 + 0.4 * frame.x), 2)
    scores = model.fit(frame.assign(y1=fewer)).scores(frame[:2].assign(x=[0, 6]))
    assert scores.note.tolist() == ["", "outside the model"]


def test_names_stay_text_in_a_notebook():
    frame = DATA.rename(columns={"age": "<b>x</b>", "sad": "<i>y"})
    items = dict.fromkeys(["<i>y", "cried", "lonely", "guilty"], "binary")
    page = mnlfa.Model(items, mean="`<b>x</b>`").fit(frame)._repr_html_()
    assert "mean:&lt;b&gt;x" in page
    assert "<b>" not in page
    assert "<i>" not in page


@pytest.mark.parametrize("categories", [2, 3])
def test_dif_that_runs_off_in_a_rare_level_is_never_called_converged(categories):
    for seed in range(16):
        data, n_rare = graded_data(seed, 900, 8, categories)[0], 1 + seed % 4
        items = dict.fromkeys(data, "ordinal" if categories > 2 else "binary")
        data["g"] = np.where(data.index < n_rare, "az"[seed // 4 % 2], np.tile(["m", "n"], 450))
        data.loc[: n_rare - 1, "y1"] = (categories - 1) * (seed // 8)
        model = mnlfa.Model(items, intercept_dif={"y1": "g"}, categorical="g")
        assert model.fit(data).status == "boundary"
