"""The work of ``mnlfa ida``."""

from collections.abc import Sequence
from pathlib import Path

from mnlfa.command import command_line, console
from mnlfa.data.files import Options
from mnlfa.ida.cautions import cautions
from mnlfa.ida.output import FILES, save
from mnlfa.ida.plan import Plan
from mnlfa.ida.workflow import run
from mnlfa.modelling.commands import blaming
from mnlfa.output_folder import OutputFolder


def ida(
    data: Path, plan_file: Path, out: Path, jobs: int | None, keep: Sequence[str], options: Options
) -> None:
    plan = Plan.from_file(plan_file)
    OutputFolder(out, "ida", FILES).check(data, plan_file)
    found = plan.read_file(data, options, keep)
    if found.n_empty_rows:
        console.print(f"{data}: {found.n_empty_rows:,} empty rows were skipped.")
    with console.status("") as status:
        with blaming(data):
            result = run(found.frame, plan, jobs, status.update, console.print)
        status.update("Writing the report")
        paths = save(result, out, found.labels, command_line())
    console.print(*(f"\nCaution: {text}" for text in cautions(result)), sep="")
    console.print("", *paths, sep="\n")
