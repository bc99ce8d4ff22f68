"""Shards, and the commands that go with them: status and merge."""

import json
import shlex
from pathlib import Path

import pandas as pd
import pytest
import toy
from helpers import assert_same_rows, snapshot, stored
from hypothesis import given
from hypothesis import strategies as st

from simulation.shares import split
from simulation.storage.folder import Results
from simulation.storage.manifest import manifest_for


@given(
    st.sets(st.integers(1, 500), min_size=1, max_size=6), st.integers(1, 900), st.integers(1, 300)
)
def test_shards_cover_the_work_once_at_equal_cost_in_any_order_of_levels(sizes, reps, count):
    def shards(levels):
        study = toy.study(reps, levels)
        shares = split(Results(Path(), manifest_for(study, reps)), study.cells, reps, count)
        return [
            [(p.cell.levels["n"], r) for p, taken in shares.get(i + 1, []) for r in taken]
            for i in range(count)
        ]

    found = shards(sorted(sizes))
    assert found == shards(sorted(sizes, reverse=True))
    assert sorted(unit for shard in found for unit in shard) == [
        (n, r + 1) for n in sorted(sizes) for r in range(reps)
    ]
    costs = [sum(n for n, _ in shard) for shard in found]
    assert max(costs) - min(costs) < 2 * max(sizes)


@pytest.mark.parametrize("shard", ["5/4", "0/4", "2", "a/b"])
def test_a_bad_shard_is_refused(cli, design, tmp_path, shard):
    outcome = cli("run", design(), "--out", tmp_path / "out", "--shard", shard)
    assert outcome.status == 2
    assert f"--shard {shard}" in outcome.err
    assert not (tmp_path / "out").exists()


def test_status_names_the_missing_shard_and_its_command_finishes_the_study(run, cli):
    for number in 1, 2, 4:
        folder = run("my results", "--shard", f"{number}/4", report=True)
    before = snapshot(folder)
    status = json.loads(cli("status", folder, "--json").out)
    assert (status["complete"], status["missing_shards"]) == (False, [3])
    assert status["done"] == len(stored(folder, "fits")) / 2 == 24 - status["missing"]
    assert sum(cell["missing"] for cell in status["incomplete_cells"]) == status["missing"]
    assert status["shard_commands"][0] in cli("status", folder).out
    assert snapshot(folder) == before
    assert not (folder / "summary.csv").exists()

    assert cli(*shlex.split(status["shard_commands"][0])[1:], "--jobs", 1).status == 0
    assert "Complete." in cli("status", folder).out
    assert (folder / "summary.csv").exists()
    assert_same_rows(folder, run("whole"))


def test_the_shard_count_can_change(run):
    run("out", "--shard", "1/5")
    for shard in "2/2", "1/2":
        folder = run("out", "--shard", shard)
    assert_same_rows(folder, run("whole"))


def test_status_counts_failed_fits(run, cli, design):
    folder = run("out", "--reps", 20, path=design(("[150, 201]", "[25]")))
    failed = json.loads(cli("status", folder, "--json").out)["failed"]
    expected = (
        stored(folder, "fits").query("status != 'converged'").groupby(["scoring", "status"]).size()
    )
    assert (
        {(m, s): n for m, counts in failed.items() for s, n in counts.items()}
        == expected.to_dict()
        != {}
    )


def test_merging_separate_folders_gives_the_whole_study(run, cli, tmp_path):
    folders = [run(f"shard{number}", "--shard", f"{number}/3") for number in (1, 2, 3)]
    before = [snapshot(folder) for folder in folders]
    partial = cli("merge", *folders[:2], "--out", tmp_path / "out")
    assert partial.status == 3
    assert "--shard 3/3" in partial.out
    assert cli("merge", *folders, folders[0], "--out", tmp_path / "out").status == 0
    assert_same_rows(tmp_path / "out", run("whole"))
    assert not pd.read_csv(tmp_path / "out/summary.csv").partial.any()
    assert [snapshot(folder) for folder in folders] == before


def test_merging_different_studies_is_refused(run, cli, design, tmp_path):
    folders = run("a"), run("b", path=design(("loading = 1.0", "loading = 1.1")))
    outcome = cli("merge", *folders, "--out", tmp_path / "out")
    assert outcome.status == 2
    assert "items.block[2].loading" in outcome.err
    assert not (tmp_path / "out").exists()


def test_merging_rows_from_programs_that_disagree_is_refused(run, cli, toy_study, tmp_path):
    toy_study()
    first = run("a", "--shard", "1/2")
    toy_study(shift=0.01)
    outcome = cli("merge", first, run("b", "--shard", "2/2"), "--out", tmp_path / "out")
    assert outcome.status == 2
    assert "must not be mixed" in outcome.err


def test_merging_leaves_out_a_damaged_part(run, cli, tmp_path):
    part = min((run("a") / "estimates").iterdir())
    part.write_bytes(part.read_bytes()[:100])
    outcome = cli("merge", tmp_path / "a", "--out", tmp_path / "out", "--no-report")
    assert outcome.status == 3
    assert part.name in outcome.out
    assert_same_rows(run("out"), run("whole"))
