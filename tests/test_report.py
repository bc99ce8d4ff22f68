import os
import shlex
import subprocess

import pandas as pd
import pytest
from helpers import (
    CURRAN_TEXT,
    assert_same_rows,
    edited,
    made_rows,
    program,
    run_process,
    snapshot,
    store_rows,
)

from analysis.wording import LOOKS

MARKUP = r"</script><b id=injected>[*\bad{ & 50% $ # _ ~ η"
CELLS = ["--where=n=500", "--where=items=6,12", "--where=impact=LMSV", "--where=dif_size=large"]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """A part of the 2018 study, with markup wherever a user can write text."""
    root = tmp_path_factory.mktemp("report")
    replaced = ["Impact-only", "DIF share", "Age", "z2: highest bias of age"]
    text = edited(CURRAN_TEXT, *((f'"{old}"', f"'{MARKUP} {old}'") for old in replaced))
    text = edited(text, ('aims = """', 'aims = """</pre></p><b id=injected>'))
    (root / "design.toml").write_text(text, encoding="utf-8")
    done = run_process("run", root / "design.toml", "--out", root / "out", "--reps=8", *CELLS)
    assert (done.returncode, done.stderr) == (0, "")
    return root / "out"


def test_the_page_is_whole_and_users_text_stays_text(folder, open_report):
    page = open_report(folder)
    assert page.locator("nav a").all_inner_texts()[:3] == [
        "Findings",
        "Published findings",
        "Design",
    ]
    assert "32 of the 864 replications" in page.inner_text("#partial")
    widths = page.locator("img").evaluate_all("images => images.map(i => i.naturalWidth)")
    assert widths == [2100] * len(list(folder.glob("figures/*.png")))
    assert page.locator("#injected").count() == 0
    text = page.inner_text("main")
    for expected in [
        f"{MARKUP} Impact-only",
        "Impact = SMLV: Normal, with mean \N{MINUS SIGN}0.01 + 0.13 age + 0.21 study",
        f"Number of items = 12, {MARKUP} DIF share = 0.33: 2, 3, 4, 5\n",
        "Tables 1-3 were not available",
        "z2 ~ score + age + sex + study + score:study",
    ]:
        assert expected in text
    assert str(folder.parent) not in page.content()


def test_the_table_is_filtered_by_factor_and_sorted(folder, open_report):
    table, summary = open_report(folder).locator("#summary"), pd.read_csv(folder / "summary.csv")
    assert table.get_by_role("status").inner_text() == "240 of 240 rows; the first 100 are shown"
    table.locator("select[name='Number of items']").select_option("12")
    table.locator("select[name=Scoring]").select_option("Impact-DIF")
    table.get_by_label("Median bias").check()
    table.get_by_role("button", name="Median bias").click()
    rows = summary.query("items == 12 and scoring == 'impact_dif'")
    assert table.get_by_role("status").inner_text() == "30 of 240 rows"
    shown = table.locator("tbody td:last-child").all_inner_texts()
    assert sorted(shown) == sorted(LOOKS["median_bias"].column(rows, "median_bias"))
    values = [float(text.split()[0].replace("\N{MINUS SIGN}", "-")) for text in shown]
    assert values == sorted(values)
    table.locator("select[name=Scoring]").select_option("All")
    table.get_by_role("button", name="Show more rows").click()
    assert table.locator("tbody tr").count() == 120


def test_the_pages_command_gives_the_same_rows(folder, open_report, cli, tmp_path, monkeypatch):
    page = open_report(folder)
    (tmp_path / "design.toml").write_text(page.text_content("#design-file"), encoding="utf-8")
    monkeypatch.chdir(tmp_path)
    command = shlex.split(page.inner_text("#commands").splitlines()[0])
    assert cli(*command[1:], "--no-report", "--jobs=1").status == 0
    assert_same_rows(folder, tmp_path / "results/curran2018")


def test_every_table_compiles(folder, tmp_path):
    inputs = "".join(rf"\input{{{path}}}\clearpage" for path in sorted(folder.glob("tables/*.tex")))
    preamble = r"\documentclass{article}\usepackage{booktabs,longtable}"
    (tmp_path / "paper.tex").write_text(rf"{preamble}\begin{{document}}{inputs}\end{{document}}")
    done = subprocess.run(
        [program("pdflatex"), "-halt-on-error", "-no-shell-escape", "paper.tex"],
        cwd=tmp_path,
        env=os.environ | {"TEXMFVAR": str(tmp_path)},
        capture_output=True,
        text=True,
        errors="replace",
    )
    assert done.returncode == 0, done.stdout[-1500:]
    assert inputs.count("input") == 18
    assert "The study is partial" in (folder / "tables/z1_rmse.tex").read_text()


def test_the_papers_figures_are_drawn(folder):
    files = sorted(file.name for file in folder.glob("figures/figure*"))
    assert [(name[:7], name[-3:]) for name in files] == [
        (f"figure{number}", kind) for number in (3, 4, 5, 6) for kind in ("csv", "pdf", "png")
    ]
    assert set(pd.read_csv(folder / "figures/figure5_z3_relative_bias.csv").dif_share) == {0.33}


@pytest.mark.whole_report
def test_one_cell_without_failures_says_zero(cli, open_report, tmp_path):
    folder = store_rows(tmp_path / "out", made_rows().query("scoring == 'a'"))
    before = snapshot(folder)
    assert cli("report", folder, "--jobs=1").status == 0
    assert before.items() <= snapshot(folder).items()
    page = open_report(folder)
    assert "Failed fits: 0." in page.inner_text("main")
    assert "No meta-model was fitted" in page.inner_text("main")
    assert page.locator("#partial").count() == 0


def test_a_report_can_take_other_choices_than_the_run_had(run, cli, design):
    folder = run("out", "--where=n=150", "--where=slope=.2")
    extra = '[tables.mine]\nmeasure = "mse"\nby = []\n[labels]\nfull = "Whole"\n[regressions]'
    path, manifest = design(("[regressions]", extra)), (folder / "manifest.json").read_bytes()
    assert cli("report", folder, "--design", path, "--usable=common", "--jobs=1").status == 0
    table = (folder / "tables/mine.tex").read_text()
    assert "Whole" in table
    assert "every scoring could use" in table
    assert set(pd.read_csv(folder / "summary.csv").usable) == {"common"}
    assert (folder / "manifest.json").read_bytes() == manifest

    refused = cli("report", folder, "--design", design(("seed = 1", "seed = 2")))
    assert (refused.status, "seed was 1 and is now 2" in refused.err) == (2, True)
    assert "own, common" in cli("report", folder, "--usable=all").err
