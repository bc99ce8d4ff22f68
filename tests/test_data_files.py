"""Data and model files as people save them."""

import pandas as pd
import pyreadstat
import pytest
from fit_helpers import example_fit, example_model

import mnlfa
from mnlfa.example import DATA, MODEL

CLEAN, FRAME = DATA.read_text(), mnlfa.example_data()
HEADER, BODY = CLEAN.split("\n", 1)
SEMICOLONS = CLEAN.replace(",", ";")


def assert_reads_clean(path, **options):
    frame = example_model().read(path, **options)
    assert frame.id.tolist() == FRAME.id.tolist()
    assert example_model().fit(frame).loglik == pytest.approx(example_fit().loglik, abs=1e-6)


@pytest.mark.parametrize(
    "text",
    [
        SEMICOLONS,
        SEMICOLONS.replace(".", ","),
        "sep=;\n" + SEMICOLONS,
        CLEAN.replace(",", "\t").replace(".", ","),
        CLEAN.replace(",", " , ").replace("\n", " \n"),
        "\N{ZERO WIDTH NO-BREAK SPACE}" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        'Survey of age and study, "wave 1\n\n' + HEADER.upper() + "\n" + BODY,
        CLEAN.replace("\n0100", "\n\n,,,,,,,,,,,\n  \n0100") + ",,,,,,,,,,,\n",
        HEADER + "\n" + BODY.replace("\n", ",\n"),
        FRAME.to_csv(index=False, na_rep="NA", quoting=1, decimal=","),
        FRAME.to_csv(sep=" ", index=False, na_rep=".").replace(" ", "   "),
        FRAME.assign(remark='said "no",\nthen left').to_csv(),
    ],
    ids=lambda text: "",
)
def test_a_text_file_gives_the_clean_files_fit(tmp_path, text):
    (tmp_path / "d.csv").write_bytes(text.encode())
    assert_reads_clean(tmp_path / "d.csv")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN.encode("utf-16"), "--encoding utf-16"),
        (("Étude\n" + CLEAN).encode("cp1252"), "--encoding cp1252"),
        (b"", "it is empty"),
        (BODY.encode(), 'no column named "sad"'),
        ((CLEAN + "Source: a survey\n").encode(), "line 602 has 1 fields"),
        (CLEAN.replace("\n0003,", '\n"0003,').encode(), "line 4 cannot be read"),
        (CLEAN.replace("\n0003,", "\n0003,,").encode(), "line 4 has 13 fields"),
        (CLEAN.replace("lonely", "SAD ").replace("sad", "Sad").encode(), "both named"),
        (
            CLEAN.replace("\n0003,", '\n"0003,').replace("\n0009,", '\n0009",').encode(),
            "stray quote",
        ),
        (SEMICOLONS.replace(".", ",", 5).encode(), "Use one mark"),
    ],
    ids=lambda value: "",
)
def test_a_doubtful_file_is_refused_with_the_cause(tmp_path, content, message):
    (tmp_path / "d.csv").write_bytes(content)
    with pytest.raises(mnlfa.InputError, match=message):
        example_model().read(tmp_path / "d.csv")


def test_options_settle_what_a_file_leaves_in_doubt(tmp_path):
    path, model = tmp_path / "d.csv", mnlfa.Model({"y": "continuous"})
    path.write_text(CLEAN, encoding="utf-16")
    assert_reads_clean(path, encoding="utf-16")
    path.write_text("y;z\n1.234;1\n987;1\n")
    with pytest.raises(mnlfa.InputError, match="decimals or for thousands"):
        model.read(path)
    assert [model.read(path, decimal=mark).y[0] for mark in ".,"] == [1.234, 1234]
    path.write_text("y;z\n1.234;1\n9,5;1\n")
    assert model.read(path).y.tolist() == [1234, 9.5]


@pytest.mark.parametrize("kind", ["xlsx", "parquet", "sav", "dta", "xpt"])
def test_other_programs_files_give_the_clean_files_fit(tmp_path, kind):
    path, labels = tmp_path / f"d.{kind}", {"tired": {1: "never", 4: "always"}}
    if kind == "xlsx":
        with pd.ExcelWriter(path) as book:
            pd.DataFrame({"Notes on age": ["sad"]}).to_excel(book, sheet_name="Notes")
            FRAME.to_excel(book, sheet_name="Data", startrow=3, startcol=1, index=False)
    elif kind == "parquet":
        FRAME.astype({"study": "category", "sad": "Int8"}).to_parquet(path)
    elif kind == "sav":
        coded = FRAME.fillna({"tired": -9})
        pyreadstat.write_sav(
            coded, path, variable_value_labels=labels, missing_ranges={"tired": [-9]}
        )
    elif kind == "dta":
        coded = FRAME.astype({"tired": object}).fillna({"tired": "a"})
        pyreadstat.write_dta(
            coded, path, variable_value_labels=labels, missing_user_values={"tired": ["a"]}
        )
    else:
        pyreadstat.write_xport(FRAME, path)
    assert_reads_clean(path)
    path.write_text(CLEAN)
    with pytest.raises(mnlfa.InputError, match=f"cannot be read as a .{kind} file"):
        example_model().read(path)


def test_a_workbooks_true_numbers_are_not_read_as_text(tmp_path):
    cells = {"a": [15.364, 2.125, 3], "b": ["61,6", 1.234, "NA"], "g": ["NA", "EU", ""]}
    pd.DataFrame(cells).to_excel(tmp_path / "d.xlsx", index=False)
    frame = mnlfa.Model(dict.fromkeys("ab", "continuous"), mean="g").read(tmp_path / "d.xlsx")
    assert frame.fillna(0).to_dict("list") == cells | {"b": [61.6, 1.234, 0]}


def test_a_model_file_may_differ_in_letter_case_and_line_ends(tmp_path):
    path = tmp_path / "m.toml"
    path.write_bytes(MODEL.read_text().upper().replace("\n", "\r\n").encode("utf-8-sig"))
    assert mnlfa.Model.from_file(path).fit(FRAME).loglik == example_fit().loglik
    path.write_text('[items]\ny1 = "binary"\nmean = "age"\n')
    with pytest.raises(mnlfa.InputError, match=r"items.mean: .*Move it above \[items\]"):
        mnlfa.Model.from_file(path)
