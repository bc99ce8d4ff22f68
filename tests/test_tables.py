import numpy as np
import pandas as pd
import pytest
from helpers import made_rows, store_rows

import analysis
from mnlfa.errors import InputError
from mnlfa.reporting.tables import spell_number
from mnlfa.spreadsheets import write_csv


def test_a_table_averages_over_the_factors_that_it_leaves_out(tmp_path):
    factors = {"n": [10, 20], "kind": ["p", "q", "r"]}
    rows = made_rows(**factors)
    rows.loc[(rows.n == 20) & (rows.kind == "q") & (rows.scoring == "b"), "estimate"] = np.nan
    study = analysis.load(store_rows(tmp_path, rows, factors))
    table = study.table("relative_bias", terms="x", by="n")
    cells = study.summary.query("term == 'x' and n == 10 and scoring == 'b'")
    mean, mcse = cells.relative_bias.mean(), np.linalg.norm(cells.relative_bias_mcse) / 3
    assert table.numbers.loc[1, ["relative_bias", "relative_bias_mcse"]].tolist() == pytest.approx(
        [mean, mcse]
    )
    assert table.shown["b"].tolist() == [spell_number(100 * mean, 1, 100 * mcse), "— [80]"]
    assert "averaged over the stored cells of kind" in table.caption


def test_type_i_error_and_power_are_never_averaged(tmp_path):
    rows = made_rows(effect=[0, 1]).query("term == 'x'").assign(truth=lambda r: -0.5 * r.effect)
    study = analysis.load(store_rows(tmp_path, rows, ["effect"]))
    table = study.table("rejection_rate", by=[])
    assert table.shown[""].tolist() == ["Type I error: x in r", "Power: x in r"]
    assert [path.name for path in table.save(f"{tmp_path}/t")] == ["t.csv", "t.tex"]
    with pytest.raises(InputError, match="true value is 0"):
        study.plot("type_i_error", where={"effect": np.array([1])})


def test_the_headline_says_when_scorings_are_not_over_the_same_cells(tmp_path):
    rows = made_rows(n=[10, 20])
    assert (
        "same cells" not in analysis.load(store_rows(tmp_path / "a", rows, ["n"])).headline.caption
    )
    rows.loc[(rows.n == 20) & (rows.scoring == "b"), "estimate"] = np.nan
    headline = analysis.load(store_rows(tmp_path / "b", rows, ["n"])).headline
    assert "not over the same cells" in headline.caption
    assert ["cells with estimates", "2", "1"] in headline.shown.to_numpy().tolist()


def test_a_number_has_the_decimals_that_its_error_needs():
    assert spell_number(0.12345, 3, 0.02) == "0.123 (0.020)"
    assert spell_number(-0.000012, 3, 0.000003) == "\N{MINUS SIGN}0.000012 (0.000003)"
    assert spell_number(-0.0001, 3) == "0.000"


def test_a_spreadsheet_is_given_no_formula(tmp_path):
    write_csv(pd.DataFrame({"text": ["=1+1", "@x", "a=b", None], "n": -1}), tmp_path / "t.csv")
    assert (tmp_path / "t.csv").read_text() == "text,n\n'=1+1,-1\n'@x,-1\na=b,-1\n,-1\n"
