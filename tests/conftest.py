import shutil
import sys
from functools import partial
from typing import NamedTuple

import pytest
import toy
from helpers import SMALL_DESIGN, edited, program, stop_workers
from hypothesis import settings
from playwright.sync_api import sync_playwright

import mnlfa.cli
import run_sim
from analysis.figures.saving import figure_drawer

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=20, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="module", autouse=True)
def own_workers():
    stop_workers()


class Outcome(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture
def cli(capsys, monkeypatch, request):
    """Call the command line in this process. To save time, reports have no usual figures."""
    if not request.node.get_closest_marker("whole_report"):
        monkeypatch.setattr("analysis.figures.drawing._usual_figures", lambda source: [])
        monkeypatch.setattr("analysis.report.figure_drawer", lambda cores: figure_drawer(1))
    return partial(call_main, run_sim.main, capsys, monkeypatch)


@pytest.fixture
def mnlfa_cli(capsys, monkeypatch):
    return partial(call_main, mnlfa.cli.main, capsys, monkeypatch)


def call_main(main, capsys, monkeypatch, *arguments):
    monkeypatch.setattr(sys, "argv", ["command", *map(str, arguments)])
    with pytest.raises(SystemExit) as stop:
        main()
    return Outcome(stop.value.code, *capsys.readouterr())


@pytest.fixture
def design(tmp_path):
    """Write a design file, by default the small one, with some text replaced."""

    def write(*replacements, text=SMALL_DESIGN):
        path = tmp_path / "study.toml"
        path.write_text(edited(text, *replacements), encoding="utf-8")
        return path

    return write


@pytest.fixture
def run(cli, design, tmp_path):
    """Run a design on one worker into a folder under tmp_path, and expect success."""

    def call(out, *options, path=None, report=False):
        flags = ["--out", tmp_path / out, "--jobs", 1, *([] if report else ["--no-report"])]
        outcome = cli("run", path or design(), *flags, *options)
        assert outcome.status == 0, outcome.err
        return tmp_path / out

    return call


@pytest.fixture
def toy_study(monkeypatch):
    """Make the command line load a toy study, whatever design it is given."""

    def use(**options):
        for module in "replay", "design":
            monkeypatch.setattr(f"simulation.{module}.load_study", lambda _: toy.study(**options))

    return use


@pytest.fixture(scope="module")
def browser():
    flags = ["--disable-quic", "--disable-background-networking", "--disable-component-update"]
    path = program("chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=flags)


@pytest.fixture
def open_report(browser, tmp_path):
    """Open a report away from its folder, and afterwards check that it needed nothing."""
    page, problems = browser.new_page(), []
    page.on("pageerror", lambda error: problems.append(error))
    page.on("console", lambda message: problems.append(message.text))
    page.on("request", lambda r: r.url.endswith("/alone.html") or problems.append(r.url))

    def open_it(folder):
        page.goto(shutil.copy(folder / "report.html", tmp_path / "alone.html").as_uri())
        return page

    yield open_it
    page.close()
    assert not problems
