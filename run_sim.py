"""The study command line, installed as ``run-sim``. Commands import lazily, to start fast."""

import dataclasses
import json
import math
import shlex
import sys
import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from mnlfa.command import Version, console, new_app, reporting_errors, spare_the_collector
from mnlfa.errors import UNFINISHED, InputError
from simulation.stop import Stop, handling_signals, parse_duration

if TYPE_CHECKING:
    from simulation.storage.folder import Results
    from simulation.study import Study

DIFFERS = 1

app = new_app()

Design = Annotated[
    str,
    typer.Argument(
        help="A TOML file, a Python file (which runs as code), or a shipped design: curran2018."
    ),
]
Folder = Annotated[Path, typer.Argument(metavar="DIR", help="A results folder.")]
Reps = Annotated[
    int | None,
    typer.Option(min=1, metavar="N", help="Replications per cell. [default: the design's]"),
]
Jobs = Annotated[
    int | None,
    typer.Option(min=1, metavar="N", help="Worker processes. [default: all usable cores]"),
]
Where = Annotated[
    list[str] | None,
    typer.Option(metavar="FACTOR=LEVEL[,LEVEL]", help="Only these cells. May be repeated."),
]
Verify = Annotated[bool, typer.Option("--verify", help="Check every byte of every stored part.")]
NoReport = Annotated[
    bool, typer.Option("--no-report", help="Store raw rows only: no summary or report.")
]
Usable = Annotated[
    str | None,
    typer.Option(
        metavar="own|common",
        help="Judge each scoring on its own usable replications, or on those that all could use. "
        "[default: the design's, or own]",
    ),
]


@app.callback(epilog="Example: run-sim run curran2018 --reps 20")
def commands(_: Version = False) -> None:
    """Simulation studies of factor scores."""


@app.command(
    epilog="Example: run-sim run curran2018 --where n=500 --where items=6,12 --out results/trial"
)
def run(
    design: Design,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="The results folder. [default: results/NAME]")
    ] = None,
    reps: Reps = None,
    jobs: Jobs = None,
    where: Where = None,
    shard: Annotated[
        str | None, typer.Option(metavar="I/N", help="Only the I-th of N shares of equal cost.")
    ] = None,
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Use this Dask scheduler's workers.")
    ] = None,
    max_time: Annotated[
        str | None, typer.Option(metavar="2h", help="Stop cleanly after this long.")
    ] = None,
    no_report: NoReport = False,
    verify: Verify = False,
) -> None:
    """Run a study, or resume it: work that the folder already holds is not done again."""
    started = time.monotonic()
    stop = Stop(math.inf if max_time is None else parse_duration(max_time))

    from analysis.freshness import current_report
    from mnlfa.cores import available_cores
    from simulation import shares
    from simulation.dask_workers import DaskWorkers
    from simulation.grid import select
    from simulation.local_workers import LocalWorkers
    from simulation.progress import spell_duration
    from simulation.runner import run_share
    from simulation.status import status_of
    from simulation.storage.manifest import Sharding, manifest_for
    from simulation.storage.store import Store
    from simulation.study import describe_extent
    from simulation.workers import Workers

    if scheduler == "":
        raise InputError("--scheduler is empty. Give the address that `dask scheduler` printed.")
    if jobs and scheduler:
        raise InputError(
            "--jobs counts this machine's workers, and --scheduler uses Dask's. Drop one."
        )
    number, count = shares.WHOLE if shard is None else shares.parse_shard(shard)
    study = _load(design)
    cells, reps = select(study.cells, study.factors, where or []), reps or study.replications
    shares.check_size(len(study.cells), reps)
    sharding = Sharding(count=count, replications=reps, where=where or []) if shard else None
    out = out or Path("results", study.name)
    store = Store(out, manifest_for(study, reps, sharding), study.source, console.print)
    share = shares.split(store, cells, reps, count).get(number, [])
    console.print(
        f"{study.name}: {describe_extent(len(cells), reps)}"
        + (f", shard {number} of {count}" if shard else "")
    )

    def start_workers() -> Workers:
        chosen = DaskWorkers(scheduler) if scheduler else LocalWorkers(jobs or available_cores())
        console.print(f"Workers: {chosen.count() or 'none yet, waiting for the first'}")
        return chosen

    def wants_report() -> bool:
        # Of many shards, the one that completes the study reports on it.
        return not no_report and (
            not shard or status_of(store, store.survey()).missing_shards == []
        )

    stopped_by = run_share(
        study,
        store,
        share,
        start_workers,
        stop,
        console,
        lambda: verify or (wants_report() and not current_report(store)),
    )
    elapsed = spell_duration(time.monotonic() - started)
    console.print(f"{'Stopped' if stopped_by else 'Finished'} after {elapsed}")
    try:
        _conclude(out, report=wants_report(), jobs=jobs)
    finally:
        if stopped_by:
            console.print(
                f"\nThe run was stopped by {stopped_by}. Finished work is stored. To resume:"
            )
            console.print("  " + shlex.join(["run-sim", *sys.argv[1:]]))
    if stopped_by:
        raise typer.Exit(UNFINISHED)


@app.command(epilog="Example: run-sim plan curran2018 --reps 2000 --jobs 32")
def plan(design: Design, reps: Reps = None, jobs: Jobs = None, where: Where = None) -> None:
    """Show a design's populations, and the time, disk and precision that a pilot predicts."""
    from mnlfa.cores import available_cores
    from simulation.grid import select
    from simulation.plan import show_plan
    from simulation.shares import check_size

    study = _load(design)
    cells, reps = select(study.cells, study.factors, where or []), reps or study.replications
    check_size(len(study.cells), reps)
    show_plan(study, cells, reps, jobs or available_cores(), console)


@app.command(epilog="Example: run-sim status results/curran2018")
def status(
    folder: Folder,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON, for scripts.")] = False,
    verify: Verify = False,
) -> None:
    """Show what is done, failed and missing, and how to finish. It changes nothing."""
    from simulation.status import spell_status, status_of
    from simulation.storage.folder import Results

    results = Results.open(folder)
    found = status_of(results, results.survey(verify=verify))
    print(json.dumps(dataclasses.asdict(found), indent=2) if as_json else spell_status(found))


@app.command(
    epilog="Example: run-sim replay results/first --where persons=200 --where gap=0 --rep 2 "
    "--export rep2.csv"
)
def replay(
    folder: Folder,
    rep: Annotated[int, typer.Option(min=1, max=2**62, metavar="R", help="The replication.")],
    where: Where = None,
    export: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Write its data: .csv for R, .dat for Mplus."),
    ] = None,
    run_code: Annotated[
        bool, typer.Option("--run-code", help="Allow the folder's design.py to run.")
    ] = False,
) -> None:
    """Do one replication again, show its fits, and compare them with the stored rows."""
    from simulation.replay import replay as replay_one
    from simulation.storage.folder import Results

    results = Results.open(folder)
    if results.manifest.runs_code and not run_code:
        raise InputError(
            f"{results.design_path()} is Python code. If you trust it, add --run-code."
        )
    if not replay_one(results, where or [], rep, export, console):
        raise typer.Exit(DIFFERS)


@app.command(epilog="Example: run-sim merge results/shard1 results/shard2 --out results/whole")
def merge(
    folders: Annotated[
        list[Path], typer.Argument(metavar="DIR...", help="Results folders of one study.")
    ],
    out: Annotated[
        Path, typer.Option(metavar="DIR", help="A new folder, or one of the same study.")
    ],
    no_report: NoReport = False,
) -> None:
    """Join the folders that shards wrote. They are only read."""
    from simulation.status import spell_status, status_of
    from simulation.storage.merge import merge as merge_folders

    store = merge_folders(folders, out, console.print)
    found = status_of(store, dataclasses.replace(store.tidy(verify=True), damaged=[]))
    console.print(spell_status(found))
    _conclude(out, report=not no_report)
    if not found.complete:
        raise typer.Exit(UNFINISHED)


@app.command(epilog="Example: run-sim report results/curran2018 --usable common")
def report(
    folder: Folder,
    usable: Usable = None,
    design: Annotated[
        str | None,
        typer.Option(metavar="FILE", help="Take figures, tables, claims and labels from here."),
    ] = None,
    jobs: Jobs = None,
) -> None:
    """Write report.html, with tables and figures, from whatever a folder holds."""
    from simulation.report_plan.overrides import with_overrides
    from simulation.storage.folder import Results

    study = None if design is None else _load(design)
    results = with_overrides(Results.open(folder), usable, study)
    _show_report(folder, *_write_report(results, jobs, study.source if study else None))


@app.command(
    epilog="Example: run-sim plot results/curran2018 --measure rmse --regression z3 --x n "
    "--where items=12 --out rmse_by_n"
)
def plot(
    folder: Folder,
    out: Annotated[Path, typer.Option(metavar="NAME", help="Write NAME.png, .pdf and .csv.")],
    kind: Annotated[
        str, typer.Option(help="bars, nested_loop, type_i_error, lollipop or zip.")
    ] = "bars",
    measure: Annotated[str | None, typer.Option(help="A measure. [default: a bias]")] = None,
    regression: Annotated[str | None, typer.Option(help="[default: the first]")] = None,
    term: Annotated[list[str] | None, typer.Option(help="May be repeated. [default: all]")] = None,
    scoring: Annotated[
        list[str] | None, typer.Option(help="May be repeated. [default: all]")
    ] = None,
    x: Annotated[
        str | None, typer.Option("--x", metavar="FACTOR", help="The horizontal axis.")
    ] = None,
    where: Where = None,
    usable: Usable = None,
) -> None:
    """Draw one figure, of any slice of what a folder holds."""
    import analysis
    from simulation.grid import parse_where

    study = analysis.load(folder, usable)
    stem = out.with_suffix("") if out.suffix.lower() in (".png", ".pdf", ".csv") else out
    if not stem.name or stem.is_dir() or not stem.parent.is_dir():
        raise InputError(f"--out {out}: give a name for the files, in a folder that exists.")
    chart = study.plot(
        kind,
        measure=measure,
        regression=regression,
        terms=term or [],
        scorings=scoring or [],
        x=x,
        where=parse_where(study.scope.factors, where or []),
    )
    console.print(chart.caption, *chart.save(stem), sep="\n")


@app.command(epilog="Example: run-sim new power.toml --from demo/fit/fit.json")
def new(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="To write: .toml, or .py for code.")],
    source: Annotated[
        str | None,
        typer.Option(
            "--from", metavar="DESIGN", help="A design to copy, or a fit.json as the population."
        ),
    ] = None,
) -> None:
    """Write a design to start from."""
    from simulation.starting import write_design

    write_design(file, source)
    console.print(str(file), f"Edit it, and then: run-sim plan {shlex.quote(str(file))}", sep="\n")


def _load(design: str) -> "Study":
    from simulation.design import is_code, load_study
    from simulation.design_file import shipped_designs

    if is_code(shipped_designs().get(design, Path(design))):
        console.print(f"{design} is Python, so it runs as code. A TOML design is only read.")
    return load_study(design)


def _conclude(folder: Path, *, report: bool, jobs: int | None = None) -> None:
    """Bring the report up to date if asked, and say where everything is."""
    from analysis.freshness import current_report
    from simulation.storage.folder import Results

    results = Results.open(folder)
    current = current_report(results)
    if report:
        _show_report(folder, *(current or _write_report(results, jobs)))
    elif current is None and (folder / "summary.csv").exists():
        console.print(
            f"The summary is out of date. To renew it: run-sim report {shlex.quote(str(folder))}"
        )
    if results.manifest.runs_code and not report:
        from simulation.status import status_of

        for method, counts in status_of(results, results.survey()).failed.items():
            console.print(f"{method} failed {sum(counts.values()):,} times. See `message` in fits.")
    console.print(f"Raw rows are in {folder / 'estimates'} and {folder / 'fits'}")


def _write_report(
    results: "Results", jobs: int | None, design_text: str | None = None
) -> tuple[str, list[str]]:
    from analysis.report import write_report
    from mnlfa.cores import available_cores

    return write_report(results, console.width, jobs or available_cores(), design_text)


def _show_report(folder: Path, headline: str, files: list[str]) -> None:
    entries = dict.fromkeys(file.partition("/")[0] for file in files)
    console.print("", headline, "", *(str(folder / entry) for entry in entries), sep="\n")


def main() -> None:
    spare_the_collector()
    with (
        reporting_errors("Run the study again to make it good.", "Stored rows are safe. "),
        handling_signals(lambda _: sys.exit(UNFINISHED)),
    ):
        app()


if __name__ == "__main__":
    main()
