import io
import json
from functools import cache

import numpy as np
import pandas as pd
import pytest
from bank_helpers import NODES, SMALL, brute_force, probabilities, small_data
from helpers import ROOT, reference_case
from scipy.stats import norm
from statsmodels.miscmodels.ordinal_model import OrderedModel

import mnlfa
from mnlfa import adaptive
from mnlfa.adaptive import AdaptiveTest, read_bank, run_batch
from mnlfa.estimation.bifactor.information import item_information
from mnlfa.estimation.ordinal_regression import ordinal_regression

BANK = adaptive.example_bank()


@cache
def example():
    return adaptive.example_data()


def finish(test, answer):
    while (item := test.next_item()) is not None:
        test.answer(answer(item))
    return test.result


def test_tests_give_the_items_and_scores_of_catr():
    folder = reference_case("l_cat_anxiety")
    expected, data = (
        json.loads((folder / "expected.json").read_text()),
        pd.read_csv(folder / "data.csv"),
    )
    table = pd.DataFrame(expected["bank"]["b"], columns=["b1", "b2", "b3", "b4"])
    batch = run_batch(table.assign(item=data.columns, a=expected["bank"]["a"]), data, max_items=12)
    for trace, (_, steps) in zip(expected["traces"], batch.steps.groupby("row"), strict=True):
        assert steps.item.tolist() == [f"y{number}" for number in trace["items"]]
        np.testing.assert_allclose(
            steps[["score", "sd"]].T, [trace["eap"], trace["eap_sd"]], atol=1e-4
        )
    assert batch.persons.reason.tolist() == [trace["stopped_by"] for trace in expected["traces"]]


def test_information_integrates_the_subdomain_over_its_posterior():
    bank, given, step = read_bank(SMALL), {"y1": 2, "y3": 1, "y7": 0}, 1e-4

    def predictive(item, theta):
        weights = norm.pdf(NODES)
        for other in SMALL[SMALL.item.isin(given) & (SMALL.group == item.group)].itertuples():
            weights = weights * probabilities(other, theta, NODES)[given[other.item]]
        return probabilities(item, theta, NODES) @ weights / weights.sum()

    exact = [
        (
            (predictive(item, 0.4 + step) - predictive(item, 0.4 - step)) ** 2
            / predictive(item, 0.4)
        ).sum()
        for item in SMALL.itertuples()
    ]
    responses = bank.responses(pd.DataFrame([given]))
    found = item_information(bank.table, bank.estimates, np.array([0.4]), responses)
    np.testing.assert_allclose(found[0], np.array(exact) / (2 * step) ** 2, rtol=1e-4)


def test_one_answer_among_eight_subdomains_gives_the_brute_force_posterior():
    table = pd.concat([SMALL[:3].assign(group=g, item=SMALL.item[:3] + g) for g in "abcdefgh"])
    test = AdaptiveTest(table)
    item = test.next_item()
    test.answer(0)
    exact = brute_force(table, {item: 0})
    assert (test.result.score, test.result.sd) == pytest.approx(exact[1:], abs=1e-5)


def test_hard_cases_end_with_a_finite_score_and_a_reason():
    lowest = finish(AdaptiveTest(BANK), lambda _: 1)
    assert (lowest.score < -2, lowest.reason) == (True, "length")
    far = SMALL.assign(intercept1=-25.0, intercept2=-28.0, loading=2.0)
    assert finish(AdaptiveTest(far), lambda _: 0)[4:] == (1, "information")
    above = finish(AdaptiveTest(far, min_information=0), lambda _: 1)
    assert (above.score > 6, above.scaled) == (True, 100)
    test = AdaptiveTest(SMALL, sd=0.01)
    assert finish(test, lambda item: None if item == "y4" else 1)[4:] == (7, "no items left")
    assert sorted(test.answers) == SMALL.item.tolist()
    assert np.isnan(finish(AdaptiveTest(SMALL), lambda _: None).score)
    with pytest.raises(mnlfa.InputError, match="the test is over"):
        test.answer(1)


def test_a_saved_test_goes_on_as_an_unbroken_one(tmp_path):
    answers, rules = BANK.simulate(1, seed=1).iloc[0], {"balance": True, "randomise": 4, "sd": 0.25}
    finish(whole := AdaptiveTest(BANK, seed=3, **rules), answers.get)
    broken = AdaptiveTest(BANK, seed=3, **rules)
    for _ in range(3):
        broken.answer(answers[broken.next_item()])
    broken.save(tmp_path / "state.json")
    assert finish(AdaptiveTest.load(tmp_path / "state.json", BANK), answers.get) == whole.result
    with pytest.raises(mnlfa.InputError, match="another bank"):
        AdaptiveTest.load(tmp_path / "state.json", SMALL)


def test_a_batch_is_many_single_tests_and_asks_only_what_was_recorded():
    data = example().calibration[:5]
    batch = run_batch(BANK, data)
    for row, own in batch.steps.groupby("row"):
        test = AdaptiveTest(BANK)
        result = finish(test, data.iloc[row - 1].dropna().get)
        assert [item for item, code in test.answers.items() if code] == own.item.tolist()
        assert result.score == pytest.approx(batch.persons.score[row - 1], abs=1e-5)


def test_the_example_meets_its_precision_with_balance_and_exposure_control():
    plain = run_batch(BANK, 300)
    assert plain.summary["r with full-bank scores"] > 0.94
    assert plain.persons.eval("(score - true_score) / sd").std() == pytest.approx(1, abs=0.12)
    spread = run_batch(BANK, 100, randomise=10, balance={"mood": 2, "BODY": 1}, sd=0, max_items=9)
    assert spread.exposure.groupby("group").exposure.sum()[
        ["mood", "body"]
    ].tolist() == pytest.approx([6, 3])
    assert spread.summary["highest exposure"] < 0.6 < plain.summary["highest exposure"]


@pytest.mark.parametrize(
    ("n_items", "n_forms", "length", "meetings"),
    [(7, 7, 3, {1}), (9, 12, 3, {1}), (300, 36, 25, {0, 1})],
)
def test_forms_are_balanced(n_items, n_forms, length, meetings):
    forms = adaptive.make_forms([f"y{k}" for k in range(n_items)], n_forms, length)
    has = pd.crosstab(forms.item, forms.form).to_numpy()
    assert (set(has.sum(axis=0)), set(has.sum(axis=1))) == ({length}, {n_forms * length // n_items})
    overlaps = (has.T @ has)[np.triu_indices(n_forms, 1)]
    together = (has @ has.T)[np.triu_indices(n_items, 1)]
    assert np.ptp(overlaps) <= 1
    assert np.isin(together, list(meetings)).mean() > 0.99


def test_ordinal_regression_matches_polr():
    folder = reference_case("j_polr_anxiety")
    data = pd.read_csv(folder / "data.csv").assign(**{"score:group": lambda d: d.score * d.group})
    for model in json.loads((folder / "expected.json").read_text())["models"].values():
        theirs = pd.DataFrame(model["parameters"]).T
        names = theirs.index.intersection(data.columns)
        found = ordinal_regression(data.y1.to_numpy(float), data[names].to_numpy().T[None])
        assert found.loglik[0] == pytest.approx(model["loglik"], abs=1e-6)
        np.testing.assert_allclose(
            found.estimates[0], theirs.est * np.where(theirs.index.isin(names), 1, -1), atol=1e-5
        )
        np.testing.assert_allclose(found.errors[0], theirs.se, rtol=1e-4)


def test_ordinal_regression_matches_statsmodels_and_notices_separation():
    data = small_data(150).dropna()
    found = ordinal_regression(data.y1.to_numpy(), data[["eta", "y1"]].to_numpy().T[:, None])
    theirs = OrderedModel(data.y1, data[["eta"]], distr="logit").fit(method="newton", disp=False)
    assert (found.estimates[0, 0], found.errors[0, 0]) == pytest.approx(
        (theirs.params.eta, theirs.bse.eta), rel=1e-4
    )
    assert np.isnan(found.estimates[1]).all()


def test_the_dif_method_separates_fallen_items_from_weak_and_sound_ones():
    items = adaptive.check_dif(BANK, example().new_sample, refit=False).items.dropna(subset="slope")
    fallen, others = items.loc[example().dif_items], items.drop(example().dif_items)
    assert (fallen.slope < 0.6 * fallen.implied).all()
    assert fallen.flagged.sum() >= 2
    assert set(others.note[others.flagged]) == {"flagged: always weak"}
    assert (others.slope / others.implied).median() == pytest.approx(1, abs=0.05)


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (SMALL.assign(intercept2=5.0), '"y1", in data row 1, has thresholds out of order'),
        (SMALL.assign(group=None), "a specific loading and no group"),
        (SMALL.assign(item="y1"), "there twice"),
        (SMALL.assign(c=0.2), "with no guessing"),
        (SMALL.drop(columns="loading"), "needs a loading"),
        (SMALL.assign(b1=0), "give the thresholds"),
    ],
)
def test_a_bad_bank_is_named(table, message):
    with pytest.raises(mnlfa.InputError, match=message):
        read_bank(table)


def test_the_terminal_test_stops_and_goes_on(mnlfa_cli, tmp_path, monkeypatch):
    worded = SMALL.assign(text="How \x1b[31m" + SMALL.item, labels=["No|Some|Yes", *[""] * 7])
    worded.to_csv(bank := tmp_path / "bank.csv", sep=";", decimal=",", index=False)
    command = "cat", "take", "--bank", bank, "--state", tmp_path / "state.json", "--max-items", 3
    monkeypatch.setattr("sys.stdin", io.StringIO("7\nSKIP\n1\n"))
    first = mnlfa_cli(*command)
    assert (first.status, "Stopped after 1 answers" in first.err) == (3, True)
    assert '"7" is not an answer' in first.out
    assert "\x1b" not in first.out
    monkeypatch.setattr("sys.stdin", io.StringIO("1\n1\n"))
    replies = iter([None, 1, 1, 1])
    expected = finish(AdaptiveTest(SMALL, max_items=3), lambda _: next(replies))
    assert f"Score: {expected.scaled:.1f} of 100" in mnlfa_cli(*command).out


def test_the_commands_calibrate_test_and_check_a_bank(mnlfa_cli, open_report, tmp_path):
    old, new, model, fit = (tmp_path / name for name in ("old.csv", "new.csv", "model.toml", "fit"))
    small_data(2000).to_csv(old, index=False)
    noise = np.random.default_rng(1).integers(3, size=1500)
    small_data(1500, seed=5).assign(y6=noise).drop(columns="y8").to_csv(new, index_label="id")
    groups = {"<b id=injected>": ["y1", "y2", "y3"], "b": ["y4", "y5", "y6"]}
    mnlfa.Model(dict.fromkeys(SMALL.item, "ordinal"), groups=groups).save(model)
    assert mnlfa_cli("fit", old, "--model", model, "--out", fit).status == 0
    assert "Likelihood-ratio test" in open_report(fit).inner_text("main")

    bank = "--bank", fit / "fit.json"
    batch = mnlfa_cli("cat", "batch", new, *bank, "--out", tmp_path / "b", "--balance", "equal")
    assert 'no column for 1 of the bank\'s items: "y8"' in batch.out
    assert pd.read_csv(tmp_path / "b/scores.csv").id.tolist() == list(range(1500))
    options = "--forms", 4, "--length", 4, "--exposure", 1
    assert mnlfa_cli("cat", "forms", *bank, "--out", fit, *options).status == 0
    assert set(pd.read_csv(fit / "forms.csv").item.value_counts()) == {2}
    assert (fit / "report.html").exists()

    outcome = mnlfa_cli("dif", new, *bank, "--out", out := tmp_path / "dif")
    assert outcome.status == 0, outcome.err
    items = pd.read_csv(out / "items.csv", index_col="item")
    assert (items.slope.idxmin(), items.flagged.y6, items.flagged.y3) == ("y6", True, False)
    loadings = read_bank(out / "all_tested_items.json").loadings.primary
    assert abs(loadings.y6) < 0.1 < -loadings.y3  # y3 is reverse-keyed, and was not flagged
    page = open_report(out)
    assert (page.locator("#injected").count(), page.locator("figure").count()) == (0, 4)


def test_a_recalibration_points_the_way_of_the_bank():
    turned = SMALL.assign(loading=-abs(SMALL.loading))
    check = adaptive.check_dif(turned, read_bank(turned).simulate(600, seed=1).assign(y7=0))
    assert check.recalibrations["all tested items"].scores.corr().iloc[0, 1] > 0.95
    assert check.noted.note["y7"].startswith("no finite slope")


def test_a_bank_as_r_writes_it_is_read_and_no_parameter_is_passed_over(tmp_path):
    (path := tmp_path / "b.csv").write_text(
        ",a1,d,g,u,d1,d2\n1,1.5,0.2,0,1,NA,NA\n2,1.1,NA,NA,NA,1,-1\n"
    )
    bank = read_bank(path)
    assert (bank.items, bank.estimates.tolist()) == (["1", "2"], [0.2, 1.5, 1.1, 1, -1])
    for table in SMALL.assign(d0=0), SMALL.rename(columns={"specific_loading": "a_s"}):
        with pytest.raises(mnlfa.InputError, match="another model or layout"):
            read_bank(table)
    with pytest.raises(mnlfa.InputError, match="`lowest`"):
        run_batch(SMALL, small_data(50) + 1)


def test_a_stored_bank_and_a_stored_test_still_open():
    folder = ROOT / "tests" / "saved_fits" / "format_1"
    test = AdaptiveTest.load(folder / "bank_state.json", folder / "bank.json")
    assert (test.result.score, test.next_item()) == (pytest.approx(-0.59599, abs=1e-4), "y8")


@pytest.mark.parametrize("answers", [[2, 0, 0], [-1, 0, 0], [1e8, 0, 0], [0, 0], [0, 0, 0, 0]])
def test_an_array_that_is_not_a_banks_categories_is_refused(answers):
    bank = adaptive.read_bank(pd.DataFrame({"item": [*"abc"], "loading": 1.0, "intercept1": 0.0}))
    with pytest.raises(ValueError, match=r"[Rr]esponse"):
        bank.moments(np.array([answers], float))
