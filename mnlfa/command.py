"""What the commands share: their console, and how they end on a user's mistake."""

import atexit
import gc
import shlex
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated

import typer
from rich.console import Console

from mnlfa.errors import BAD_INPUT, UNFINISHED, InputError, UnfinishedError

_OBJECTS_PER_COLLECTION = 50_000

# Paths and labels are users' text, so nothing is read as markup.
console = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)


def new_app() -> typer.Typer:
    return typer.Typer(
        add_completion=False,
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
    )


def _show_version(is_asked: bool) -> None:
    if is_asked:
        from importlib.metadata import version  # slow to import

        print(f"mnlfa-sim {version('mnlfa-sim')}")
        raise typer.Exit


Version = Annotated[
    bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
]


def spare_the_collector() -> None:
    """Imports make most of a command's objects, and going through them is a fifth of its start."""
    gc.set_threshold(_OBJECTS_PER_COLLECTION)
    atexit.register(gc.freeze)


def command_line() -> str:
    return shlex.join(["mnlfa", *sys.argv[1:]])


@contextmanager
def reporting_errors(if_unfinished: str = "", reassurance: str = "") -> Iterator[None]:
    """End the process with a message and a status, in place of a traceback."""
    try:
        yield
    except InputError as error:
        print(error, file=sys.stderr)
        sys.exit(BAD_INPUT)
    except UnfinishedError as error:
        print(f"{error}. {if_unfinished}".rstrip(), file=sys.stderr)
        sys.exit(UNFINISHED)
    except OSError as error:
        problem = f"{error.filename}: {error.strerror}" if error.filename else error
        print(f"{problem}. {reassurance}Mend that, and run the command again.", file=sys.stderr)
        sys.exit(UNFINISHED)
