"""Every example in the README, the docs and --help runs as typed, but for its replications."""

import json
import re
import shlex
import socket
import subprocess
import sys
import tomllib
from contextlib import ExitStack, nullcontext
from pathlib import Path
from types import SimpleNamespace

import pytest
import typer.main
from helpers import ROOT, started, stop_workers

import mnlfa.cli
import run_sim
from mnlfa import ida
from simulation.design import load_study

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
# These tests are one of them, and run in the environment that the other activates.
NOT_RUN = "make test", "source .venv/bin/activate"
STUDY = "run-sim run curran2018"


def commands_of(command, path):
    yield path
    for name, inner in getattr(command, "commands", {}).items():
        yield from commands_of(inner, f"{path} {name}")


HELPS = [
    *commands_of(typer.main.get_command(run_sim.app), "run-sim"),
    *commands_of(typer.main.get_command(mnlfa.cli.app), "mnlfa"),
]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """One folder for all the examples, as a reader would have, and what has been run in it."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    return SimpleNamespace(path=tmp_path_factory.mktemp("docs"), done=set(), port=port)


@pytest.fixture
def reader(folder, cli, mnlfa_cli, monkeypatch):
    monkeypatch.chdir(folder.path)
    monkeypatch.setattr("builtins.input", lambda _: "1")
    with ExitStack() as background:
        yield Reader(folder, {"run-sim": cli, "mnlfa": mnlfa_cli}, background, monkeypatch)


class Reader:
    def __init__(self, folder, programs, background, monkeypatch):
        self.done, self.port, self.programs = folder.done, folder.port, programs
        self.background, self.monkeypatch = background, monkeypatch

    def follow(self, page):
        if page in self.done:
            return
        self.done.add(page)
        if page.stem == "ida":
            stop_workers()
        text, names = page.read_text(), {}
        for kind, block in re.findall(r"(?sm)^```(\w*)\n(.*?)^```", text):
            if "results/curran2018" in block and not block.startswith("make"):
                self.type(STUDY)
            if kind == "sh":
                for line in block.replace("\\\n", "").splitlines():
                    self.type(line)
            elif kind == "python":
                self.python(block, names)
            elif kind == "toml":
                read_toml(page.stem, block)
            elif kind == "latex":
                assert Path(re.search(r"\\input{(.*)}", block)[1] + ".tex").is_file()
            else:
                assert kind == "text"

    def type(self, line):
        line = line.replace("$SLURM_ARRAY_TASK_ID", "2").replace("make study", STUDY)
        words = shlex.split(line.removeprefix("exec ").replace("8786", str(self.port)), True)
        if not words or " ".join(words) in NOT_RUN or tuple(words) in self.done:
            return
        self.done.add(tuple(words))
        if words[0] == "dask":
            port = ["--port", self.port] * (words[1] == "scheduler")
            self.background.enter_context(started(sys.executable, "-m", *words[:-1], *port))
            return
        for number in (1, 2) * (words[1] == "merge"):
            self.type(
                f"run-sim run starter --shard {number}/2 --out results/shard{number} --no-report"
            )
        if words[1] == "run":  # each way of sharing the work out gets some more to do
            words += ["--reps", 2 + ("--shard" in words) + ("--scheduler" in words)]
        outcome = self.programs[words[0]](*words[1:])
        assert outcome.status == 0, (line, outcome)

    def python(self, block, names):
        with self.monkeypatch.context() as patch:
            if "SLURMCluster" in block:  # there is no SLURM, so the page's own scheduler stands in
                cluster = SimpleNamespace(scale=dict, scheduler_address="tcp://127.0.0.1:8786")
                module = SimpleNamespace(SLURMCluster=lambda **_: nullcontext(cluster))
                patch.setitem(sys.modules, "dask_jobqueue", module)
                patch.setattr(subprocess, "run", lambda words, check: self.type(shlex.join(words)))
            exec(block, names)


def read_toml(page, block):
    tables = tomllib.loads(block)
    if page == "ida":
        ida.Plan(**tables)
    elif page in ("design-files", "reports"):
        start = 'extends = "curran2018"\nname = "mine"\n' * ("name" not in tables)
        Path("example.toml").write_text(start + block)
        load_study("example.toml")
    else:
        mnlfa.Model(**{"items": dict.fromkeys(["y2", "sad", "cbcl1"], "ordinal")} | tables)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_a_pages_examples_run(reader, page):
    reader.follow(page)


@pytest.mark.parametrize("command", HELPS)
def test_help_has_an_example_that_runs(reader, command):
    program, *words = command.split()
    example = " ".join(reader.programs[program](*words, "--help").out.split()).split("Example: ")[1]
    assert example.startswith(command)
    for page in PAGES:  # which make the files that it names
        reader.follow(page)
    reader.type(example.partition(" Commands: ")[0])


def test_the_log_likelihood_in_the_guide_is_the_examples(reader):
    reader.follow(guide := ROOT / "docs" / "fitting.md")
    assert f"{json.loads(Path('demo/fit/fit.json').read_text())['loglik']:.3f}" in guide.read_text()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    for file, heading in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / (file or page.name)
        assert target.exists(), file
        if heading:
            titles = re.findall(r"(?m)^#+ (.*)", target.read_text())
            assert heading in [re.sub(r"[^\w-]", "", t.lower().replace(" ", "-")) for t in titles]
