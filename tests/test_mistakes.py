"""Every command, given each wrong kind of file or value, ends with a message."""

import shlex
import shutil

import numpy as np
import pandas as pd
import pytest
from fit_helpers import example_fit
from helpers import ROOT, SMALL_DESIGN

import mnlfa

BANK = "item,loading,intercept1\nsad,1,0\ncried,2,1\nlonely,1.5,-1\n"
COMMANDS = [
    "mnlfa fit data.csv --model model.toml --out new --se observed --method eap --keep sex",
    "mnlfa fit data.csv --model model.toml --out new --cluster id --encoding utf-8 --decimal .",
    "mnlfa score data.csv --fit fit/fit.json --out new --missing 9",
    "mnlfa regress data.csv --fit fit/fit.json --formula score~age --out new --method corrected",
    "mnlfa compare fit/fit.json fit/fit.json",
    "mnlfa plot fit/fit.json --out new --by age --item nothing",
    "mnlfa ida data.csv --plan model.toml --out new",
    "mnlfa dif data.csv --bank bank.csv --out new --min-answers 9999",
    "mnlfa cat take --bank bank.csv --wording bank.csv --state new --balance equal",
    "mnlfa cat batch data.csv --bank bank.csv --out new --sd 0.3",
    "mnlfa cat forms --bank bank.csv --out new --forms 2 --length 2 --exposure 1",
    "mnlfa example new --kind fit",
    "run-sim run study.toml --out new --no-report --jobs 1 --reps 1 --where n=150 --max-time 1h",
    "run-sim plan study.toml --where n=7",
    "run-sim status run",
    "run-sim replay run --rep 1 --where n=150 --where slope=.2 --export new",
    "run-sim merge run --out new --no-report",
    "run-sim report run --design study.toml --usable nothing",
    "run-sim plot run --out new --kind bars --measure bias --term nothing --x n",
    "run-sim new new.toml --from fit/fit.json",
]
FILES = {
    "empty.csv": b"",
    "empty.json": b"",
    "list.json": b"[1]",
    "noise.toml": bytes(range(256)),
    "noise.xlsx": bytes(range(256)),
    "noise.py": bytes(range(256)),
}
WRONG = [*FILES, "", "-1", "nan", "absent", "run", "data.csv/x", "data.csv", "model.toml"]
WRONG += ["fit/fit.json", "x" * 300]


@pytest.fixture
def folder(cli, mnlfa_cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, content in {
        **FILES,
        "bank.csv": BANK.encode(),
        "study.toml": SMALL_DESIGN.encode(),
    }.items():
        (tmp_path / name).write_bytes(content)
    assert mnlfa_cli("example", ".").status == 0
    assert mnlfa_cli("fit", "data.csv", "--model", "model.toml", "--out", "fit").status == 0
    assert cli("run", "study.toml", "--out", "run", "--no-report", "--jobs", 1).status == 0
    return tmp_path


@pytest.mark.parametrize("command", COMMANDS)
def test_a_wrong_argument_gets_a_message_and_no_traceback(
    command, folder, cli, mnlfa_cli, monkeypatch
):
    monkeypatch.setattr("builtins.input", lambda _: "quit")
    program, *words = shlex.split(command)
    call, first = mnlfa_cli if program == "mnlfa" else cli, 1 + (words[0] == "cat")
    own = {path: path.read_bytes() for path in folder.glob("*.*") if path.is_file()}
    accepted = set()
    for place in range(first, len(words)):
        for wrong in () if words[place].startswith("--") else WRONG:
            before = set(folder.iterdir())
            outcome = call(*words[:place], wrong, *words[place + 1 :])
            assert outcome.status == 0 or outcome.err.strip(), (words[place], wrong)
            accepted |= {words[place]} if outcome.status == 0 and wrong in FILES else set()
            for path in set(folder.iterdir()) - before:
                shutil.rmtree(path) if path.is_dir() else path.unlink()
    assert accepted <= {"new", "new.toml", "9"}  # a name to write, or a code, can be anything
    assert all(path.read_bytes() == content or not content for path, content in own.items())


@pytest.mark.parametrize("missing", [None, np.int64(9), np.array([9, 8]), "9"])
def test_missing_codes_can_be_given_in_any_usual_way(missing):
    data = mnlfa.example_data()[:5]
    spoilt = data.assign(sad=np.nan if missing is None else 9)
    expected = example_fit().scores(data.assign(sad=np.nan))
    pd.testing.assert_frame_equal(example_fit().scores(spoilt, missing=missing), expected)


def test_the_version_is_that_of_the_changelog_and_the_citation(cli, mnlfa_cli):
    (version,) = {call("--version").out.split()[1] for call in (cli, mnlfa_cli)}
    assert f"\n## {version}\n" in (ROOT / "CHANGELOG.md").read_text()
    assert f"\nversion: {version}\n" in (ROOT / "CITATION.cff").read_text()
