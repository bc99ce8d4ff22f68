"""Extending a stored study, and meeting damage in it."""

import os
import shlex
import shutil
from pathlib import Path

import pandas as pd
import pytest
import toy
from helpers import assert_same_rows, snapshot, stored
from hypothesis import given, settings
from hypothesis import strategies as st

from simulation.storage import store as store_module
from simulation.storage.folder import Results
from simulation.storage.manifest import manifest_for, package_versions
from simulation.storage.parts import DamagedPartError, Footer, Part, encode_part, read_part
from simulation.storage.store import Store
from simulation.study import Cell
from simulation.tasks import Task, carry_out, missing_tasks

FIXTURES = Path(__file__).parent / "stored_studies"

EXTENSIONS = {
    "replications": [("replications = 6", "replications = 9")],
    "level": [("[150, 201]", "[180, 150, 201]")],
    "scoring": [
        (
            "[scorings.plain]",
            '[scorings.wide]\nmethod = "eap"\nmean = "x"\nscale = "marginal"\n[scorings.plain]',
        )
    ],
    "regression": [("[regressions]", '[regressions]\nsimple = "z ~ score + score:x"')],
    "covariate and outcome": [
        (
            "[impact]",
            '[covariates.a]\ndistribution = "normal"\n'
            "[outcomes.w]\nmean = { a = 1 }\nresidual_variance = 1\n[impact]",
        ),
        ("[regressions]", '[regressions]\nother = "w ~ a + score"'),
    ],
}


@pytest.mark.parametrize("extension", EXTENSIONS)
def test_an_extended_study_keeps_its_rows_and_equals_one_run_whole(run, design, extension):
    before = stored(run("out"))
    path = design(*EXTENSIONS[extension])
    after = stored(run("out", path=path, report=True))
    assert len(after) > len(before) == len(after.merge(before))
    assert_same_rows(path.parent / "out", run("whole", path=path))
    assert pd.read_csv(path.parent / "out/summary.csv").reps_used.sum() == len(after)


@pytest.mark.parametrize("upgrade", [{"shift": 0.01}, {"status": "stalled"}])
def test_a_change_in_the_numbers_is_noticed_on_resuming(run, cli, toy_study, upgrade):
    toy_study()
    folder = run("out", "--reps", 3)
    before = snapshot(folder)
    toy_study(**upgrade)
    outcome = cli("run", "toy", "--out", folder, "--jobs", 1)
    assert outcome.status == 2
    assert "must not be mixed" in outcome.err
    assert snapshot(folder) == before


def test_a_change_in_the_last_digits_is_not(run, toy_study):
    toy_study()
    before = stored(run("out", "--reps", 3))
    toy_study(shift=1e-9)
    assert len(stored(run("out")).merge(before)) == len(before)


def test_a_newer_format_is_refused(run, cli):
    manifest = run("out") / "manifest.json"
    manifest.write_text(manifest.read_text().replace('"format_version": 1', '"format_version": 2'))
    outcome = cli("status", manifest.parent)
    assert outcome.status == 2
    assert "format version 2" in outcome.err


@pytest.mark.parametrize("fixture", sorted(FIXTURES.glob("format_*")), ids=lambda path: path.name)
def test_a_study_stored_in_any_format_opens_resumes_and_is_summarised(run, cli, tmp_path, fixture):
    folder = shutil.copytree(fixture, tmp_path / "out")
    before = stored(folder)
    assert cli("report", folder).status == 0
    assert pd.read_csv(folder / "summary.csv").reps_used.sum() == len(before) > 0
    assert cli("replay", folder, "--where=n=150", "--where=slope=.2", "--rep", 1).status == 0

    after = stored(run("out", path=folder / "design.toml", report=True))
    assert len(after) > len(before) == len(after.merge(before))
    assert not (folder / "damaged").exists()
    assert not pd.read_csv(folder / "summary.csv").partial.any()
    keys = ["n", "slope", "rep", "scoring", "regression", "term"]
    fresh = stored(run("fresh", path=fixture / "design.toml"))
    # The fixture was made on another processor.
    pd.testing.assert_frame_equal(
        *(rows.set_index(keys).sort_index() for rows in (after, fresh)), atol=1e-3
    )


def flip_a_bit(path):
    content = bytearray(path.read_bytes())
    content[len(content) // 4] ^= 4
    path.write_bytes(content)


DAMAGE = {
    "truncated": lambda part: part.write_bytes(part.read_bytes()[:-20]),
    "empty": lambda part: part.write_bytes(b""),
    "flipped": flip_a_bit,
    "swapped": lambda part: shutil.copy(max(part.parent.iterdir()), part),
    "copied": lambda part: shutil.copy(part, part.with_stem(part.stem + " copy")),
    "hidden": lambda part: shutil.copy(part, part.with_name("._" + part.name)),
    "note": lambda part: part.with_suffix(".txt").write_text("mine"),
}


@pytest.mark.parametrize("table", ["estimates", "fits"])
@pytest.mark.parametrize("damage", DAMAGE)
def test_damage_is_named_set_aside_and_made_good(run, cli, design, table, damage):
    folder = run("out", report=True)
    sound, summary = snapshot(folder / table), (folder / "summary.csv").read_text()
    part = min(sound)
    DAMAGE[damage](part)
    (spoilt,) = set(snapshot(folder / table).values()) - set(sound.values()) or [None]
    assert part.stem in cli("status", folder, "--verify").out

    outcome = cli("run", design(), "--out", folder, "--jobs", 1)
    assert outcome.status == 0
    assert part.stem in outcome.out
    assert snapshot(folder / table).keys() == sound.keys()
    (kept,) = snapshot(folder / "damaged").values()
    assert spoilt in (None, kept)
    assert (folder / "summary.csv").read_text() == summary
    assert_same_rows(folder, run("whole"))


def test_damage_is_never_summarised(run, cli, design):
    folder = run("out")
    for part in (folder / "estimates").iterdir():
        flip_a_bit(part)
    outcome = cli("report", folder)
    assert outcome.status == 3
    assert "checksum" in outcome.err
    assert not (folder / "summary.csv").exists()
    assert cli("run", design(), "--out", folder, "--jobs", 1, "--where", "n=150").status == 0
    assert set(pd.read_csv(folder / "summary.csv").n) == {150}


def test_a_part_of_another_study_is_not_taken_in(run, design):
    folder, other = run("out"), run("other", path=design(("seed = 1", "seed = 2")))
    shutil.copytree(other / "estimates", folder / "estimates", dirs_exist_ok=True)
    assert_same_rows(run("out"), run("whole"))


def test_a_crash_between_the_two_tables_repeats_no_row(run):
    folder = run("out", "--reps", 3)
    behind = snapshot(folder / "fits")
    run("out")
    for path, content in behind.items():
        path.write_bytes(content)
    assert_same_rows(run("out"), run("whole"))


def test_only_old_temporary_files_are_cleared_away(run):
    folder = run("out")
    old, fresh, mine = (
        folder / "fits" / name for name in (f".a.{'0' * 32}.tmp", f".b.{'0' * 32}.tmp", ".mine.tmp")
    )
    for path in old, fresh, mine:
        path.touch()
    for path in old, mine:
        os.utime(path, (0, 0))
    run("out")
    assert [path.exists() for path in (old, fresh, mine)] == [False, True, True]


def test_a_smaller_run_does_not_make_a_study_complete(run, cli):
    run("out", "--reps", 12, "--shard", "1/2")
    folder = run("out", report=True)
    assert "--reps 12 --shard 2/2" in cli("status", folder).out
    assert pd.read_csv(folder / "summary.csv").partial.all()


@pytest.mark.parametrize("found_by", ["status", "report"])
def test_the_advice_for_silent_rot_repairs_it(run, cli, found_by):
    folder = run("out", report=True)
    part = min((folder / "estimates").iterdir())
    before = part.stat()
    flip_a_bit(part)
    os.utime(part, ns=(before.st_atime_ns, before.st_mtime_ns))
    if found_by == "status":
        cli(*shlex.split(cli("status", folder, "--verify").out.splitlines()[-1])[1:], "--jobs", 1)
    else:
        assert "Run the study again" in cli("report", folder).err
        run("out", report=True)
    assert_same_rows(folder, run("whole"))


def test_a_new_report_removes_the_old_ones_files_and_no_others(run, design):
    def with_figure(name):
        figure = f'[figures.{name}]\nmeasure = "bias"\nregression = "main"\nx = "n"\n'
        return run("out", path=design(("[regressions]", figure + "[regressions]")), report=True)

    (with_figure("old") / "figures/mine.png").touch()
    assert {path.stem for path in (with_figure("new") / "figures").iterdir()} & {
        "old",
        "new",
        "mine",
    } == {"new", "mine"}


def open_store(path, **options):
    study = toy.study(**options)
    return Store(path, manifest_for(study, study.replications), "", print)


def add(store, reps):
    part = store.parts(store.manifest.cells[0], 1)[0]
    task = Task(part, reps, ["mean"])
    store.add(part, [carry_out(task, toy.Mean(), 1, package_versions())], task.held)


@given(st.lists(st.sets(st.integers(1, 8), min_size=1), min_size=1, max_size=5))
def test_however_work_is_split_and_repeated_each_row_is_stored_once(tmp_path_factory, batches):
    store = open_store(tmp_path_factory.mktemp("out"))
    for reps in batches:
        add(store, sorted(reps))
    expected, part = sorted(set().union(*batches)), store.parts(store.manifest.cells[0], 1)[0]
    assert sorted(stored(store.path).rep) == sorted(stored(store.path, "fits").rep) == expected
    assert store.survey(verify=True).done(part) == {"mean": part.mask(expected)}


def test_a_write_that_is_overtaken_keeps_the_other_runs_rows(tmp_path, monkeypatch):
    mine, theirs = open_store(tmp_path), open_store(tmp_path)

    def encode_slowly(*arguments):
        monkeypatch.undo()
        add(theirs, [3, 4])
        return encode_part(*arguments)

    monkeypatch.setattr(store_module, "encode_part", encode_slowly)
    add(mine, [1, 2])
    assert sorted(stored(tmp_path).rep) == [1, 2, 3, 4]


def test_a_run_leaves_alone_what_a_later_one_has_added_to_the_design(tmp_path):
    earlier, later = (
        open_store(tmp_path, sizes=(10,)),
        open_store(tmp_path, sizes=(5, 10), replications=20),
    )
    add(later, [1])
    assert not earlier.tidy().damaged
    add(earlier, [1])
    manifest = Results.open(tmp_path).manifest
    assert (manifest.factors, manifest.replications) == ({"n": [5, 10]}, 20)


@settings(max_examples=300)
@given(st.integers(0, 10**9))
def test_a_flip_of_any_bit_is_caught(tmp_path_factory, position):
    cell = toy.study().cells[0]
    rows = carry_out(
        Task(Part(cell, range(1, 3)), [1, 2], ["mean"]), toy.Mean(), 1, package_versions()
    )
    content = encode_part(rows.estimates, Footer())
    content[position // 8 % len(content)] ^= 1 << position % 8
    path = tmp_path_factory.getbasetemp() / "flipped.parquet"
    path.write_bytes(content)
    with pytest.raises(DamagedPartError):
        read_part(path, {}, ["estimate"])


def test_only_the_methods_and_replications_that_are_missing_become_tasks():
    part = Part(Cell({}, ["new", "old"], {}, {}, 1e-3), range(1, 251))
    tasks = missing_tasks(part, range(1, 5), {"new": 0, "old": part.mask([1, 2])})
    assert {task.methods: list(task.reps) for task in tasks} == {
        ("new",): [1, 2],
        ("new", "old"): [3, 4],
    }
