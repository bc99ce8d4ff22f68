"""The study command line, installed as ``run-sim``. Commands import lazily, to start fast."""

import sys
import time
from pathlib import Path
from typing import Annotated

import typer
from rich.console import Console

from mnlfa.errors import InputError

BAD_INPUT, UNFINISHED = 2, 3

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
# Paths and labels are users' text, so nothing is read as markup.
console = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)


@app.callback()
def commands() -> None:
    """Simulation studies of factor scores. Start with: run-sim run curran2018 --reps 20"""


@app.command(epilog="Example: run-sim run curran2018 --where n=500 --where items=6,12 --reps 100")
def run(
    design: Annotated[str, typer.Argument(help="A TOML file, or a shipped design: curran2018.")],
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="The results folder. [default: results/NAME]")
    ] = None,
    reps: Annotated[
        int | None,
        typer.Option(min=1, metavar="N", help="Replications per cell. [default: the design's]"),
    ] = None,
    jobs: Annotated[
        int | None,
        typer.Option(min=1, metavar="N", help="Worker processes. [default: all usable cores]"),
    ] = None,
    where: Annotated[
        list[str] | None,
        typer.Option(metavar="FACTOR=LEVEL[,LEVEL]", help="Run only these cells. May be repeated."),
    ] = None,
    no_report: Annotated[
        bool, typer.Option("--no-report", help="Store raw rows only: no summary or figures.")
    ] = False,
) -> None:
    """Run a study, or resume it: work that the folder already holds is not done again."""
    from simulation import runner
    from simulation.design import MAX_REPLICATIONS, load_study
    from simulation.grid import select
    from simulation.progress import spell_duration
    from simulation.storage.folder import Store
    from simulation.workers import available_cores

    started = time.monotonic()
    study = load_study(design)
    cells = select(study.cells, study.factors, where or [])
    reps, jobs = reps or study.replications, jobs or available_cores()
    if reps > MAX_REPLICATIONS:
        raise InputError(f"--reps {reps} is over the limit. Use at most {MAX_REPLICATIONS:,}.")
    store = Store.for_study(out or Path("results", study.name), study, reps, console.print)
    tasks = runner.plan_tasks(store, cells, reps, verify=not no_report)
    to_do = sum(len(task.reps) for task in tasks)
    console.print(
        f"{study.name}: {len(cells)} cells x {reps:,} replications, {to_do:,} to run, --jobs {jobs}"
    )
    if tasks:
        try:
            runner.run(study, store, tasks, jobs, console)
        except KeyboardInterrupt:
            console.print("Stopped. Finished work is stored: run the same command to resume.")
            raise typer.Exit(UNFINISHED) from None
        console.print(f"Finished in {spell_duration(time.monotonic() - started)}")
    if not no_report:
        from analysis.report import write_report

        write_report(store, console)
    console.print(f"Raw rows  {store.path / 'estimates'}  {store.path / 'fits'}")


def main() -> None:
    try:
        app()
    except InputError as error:
        print(error, file=sys.stderr)
        sys.exit(BAD_INPUT)
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        print(
            f"{place}{error.strerror or error}. Stored results are safe. Mend that, and run again.",
            file=sys.stderr,
        )
        sys.exit(UNFINISHED)


if __name__ == "__main__":
    main()
