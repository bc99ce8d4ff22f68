import numpy as np
import pandas as pd
import pytest
from fit_helpers import example_fit
from helpers import ROOT, snapshot

import mnlfa
from mnlfa.example import DATA, MODEL
from mnlfa.modelling.saving import FORMAT_VERSION

SAVED = ROOT / "tests" / "saved_fits"


def test_scores_have_a_row_for_each_row_with_its_id_as_text(mnlfa_cli, tmp_path):
    frame = mnlfa.example_data().sample(frac=1, random_state=2).reset_index(drop=True)
    frame.loc[:3, "id"] = ["=1+1", "NA", 'a,"b"', "-7"]
    frame.iloc[5, 4:] = frame.loc[6, "age"] = np.nan
    frame.to_csv(data := tmp_path / "d.csv", index=False)
    outcome = mnlfa_cli("fit", data, "--model", MODEL, "--out", tmp_path / "out", "--keep", "Study")
    assert "598 of 600 rows scored; 1 not: no answers; 1 not: missing covariate" in outcome.out
    scores = pd.read_csv(tmp_path / "out/scores.csv", dtype=str, keep_default_na=False)
    assert scores.id.tolist() == ["'=1+1", *frame.id[1:]]
    assert scores.Study.equals(frame.study)
    assert scores.index[scores.score == ""].tolist() == [5, 6]
    mnlfa_cli(
        "score",
        data,
        "--fit",
        tmp_path / "out/fit.json",
        "--out",
        tmp_path / "s.csv",
        "--keep=Study",
    )
    assert (tmp_path / "s.csv").read_text() == (tmp_path / "out/scores.csv").read_text()


def test_no_file_of_the_users_is_written_over(mnlfa_cli, tmp_path):
    example_fit().save(fit := tmp_path / "mine.json")
    (data := tmp_path / "scores.csv").write_bytes(DATA.read_bytes())
    (tmp_path / "data.csv").write_text("mine")
    (tmp_path / "items.csv").write_text("mine")
    edited = tmp_path / "e.csv"
    assert mnlfa_cli("score", data, "--fit", fit, "--out", edited).status == 0
    edited.write_text(edited.read_text().replace("id,", "id,remark,", 1))
    before = snapshot(tmp_path)
    for arguments in [
        ("fit", data, "--model", MODEL, "--out", tmp_path),
        ("score", data, "--fit", fit, "--out", data),
        ("score", data, "--fit", fit, "--out", fit),
        ("score", data, "--fit", fit, "--out", edited),
        ("plot", fit, "--out", tmp_path),
        ("example", tmp_path),
    ]:
        assert mnlfa_cli(*arguments).status == 2
    assert snapshot(tmp_path) == before


def test_a_failed_fit_leaves_no_scores_and_says_where_to_look(mnlfa_cli, tmp_path):
    frame, options = mnlfa.example_data(), ("--model", MODEL, "--out", tmp_path / "out")
    assert mnlfa_cli("fit", DATA, *options).status == 0
    frame.assign(cried=frame.cried.where(frame.sex == "female", 0)).to_csv(tmp_path / "d.csv")
    outcome = mnlfa_cli("fit", tmp_path / "d.csv", *options)
    assert (outcome.status, "cried.intercept:sex[male]" in outcome.err) == (3, True)
    assert not (tmp_path / "out/scores.csv").exists()
    assert mnlfa.load(tmp_path / "out/fit.json").status == "boundary"


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_a_fit_saved_in_any_format_opens_and_scores_as_it_did(mnlfa_cli, tmp_path, version):
    folder, out = SAVED / f"format_{version}", tmp_path / "scores.csv"
    assert (
        mnlfa_cli("score", folder / "data.csv", "--fit", folder / "fit.json", "--out", out).status
        == 0
    )
    pd.testing.assert_frame_equal(pd.read_csv(out), pd.read_csv(folder / "scores.csv"), atol=1e-6)
    fit, stored = (
        mnlfa.load(folder / "fit.json"),
        pd.read_csv(folder / "parameters.csv", index_col=0),
    )
    np.testing.assert_allclose(
        fit.parameters.loc[stored.index, "estimate":"ci_high"], stored.iloc[:, :6]
    )
    assert fit.wald_test("mean:*").df == 6


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"format_version": 1', '"format_version": 99', "Upgrade"),
        ('"mnlfa fit"', '"other"', "not a saved fit"),
        ('"sad.loading"', '"sad.other"', "is damaged"),
        ('"loglik"', '"other"', "damaged at loglik"),
        ("\n}", "", "not valid JSON"),
    ],
)
def test_a_damaged_fit_is_refused(tmp_path, old, new, message):
    example_fit().save(path := tmp_path / "fit.json")
    path.write_text(path.read_text().replace(old, new))
    with pytest.raises(mnlfa.InputError, match=message):
        mnlfa.load(path)
