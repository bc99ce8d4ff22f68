"""The ``mnlfa cat`` commands."""

from pathlib import Path
from typing import Annotated, Any

import typer

from mnlfa.cli_options import BankFile, Decimal, Encoding, Keep, Missing, Seed, Sheet
from mnlfa.command import new_app

cat = new_app()

Sd = Annotated[float | None, typer.Option(help="Stop at this posterior SD. [default: 0.3]")]
MaxItems = Annotated[int | None, typer.Option(metavar="N", help="Stop here. [default: 40]")]
MinItems = Annotated[int | None, typer.Option(metavar="N", help="Go on to here. [default: 1]")]
MinInformation = Annotated[
    float | None, typer.Option(help="Stop when no item has this much. [default: 0.01]")
]
Balance = Annotated[
    str | None,
    typer.Option(metavar="equal|GROUP=SHARE,...", help="Spread the test over the subdomains."),
]
Randomise = Annotated[
    int | None, typer.Option(metavar="N", help="Draw each item from the N best. [default: 1]")
]
Out = Annotated[Path, typer.Option(metavar="DIR", help="For the CSV files.")]


@cat.callback(epilog="Example: mnlfa cat take --bank bank/fit/fit.json")
def commands() -> None:
    """Adaptive tests from an item bank."""


@cat.command(epilog="Example: mnlfa cat take --bank bank/fit/fit.json --state person1.json")
def take(
    context: typer.Context,
    bank: BankFile,
    wording: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A table of item, text and labels.")
    ] = None,
    state: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Save each answer here, and go on from it.")
    ] = None,
    sd: Sd = None,
    max_items: MaxItems = None,
    min_items: MinItems = None,
    min_information: MinInformation = None,
    balance: Balance = None,
    randomise: Randomise = None,
    seed: Annotated[
        int | None, typer.Option(min=0, metavar="N", help="[default: a new one]")
    ] = None,
    encoding: Encoding = "utf-8",
    decimal: Decimal = None,
    sheet: Sheet = None,
) -> None:
    """Take a test in the terminal."""
    from mnlfa.adaptive import commands, read_bank

    found = read_bank(bank, wording, encoding=encoding, decimal=decimal, sheet=sheet)
    commands.take(found, state, seed, _rules(context))


@cat.command(epilog="Example: mnlfa cat batch --bank bank/fit/fit.json --out bank/batch")
def batch(
    context: typer.Context,
    bank: BankFile,
    out: Out,
    data: Annotated[
        Path | None, typer.Argument(metavar="[DATA]", help="Recorded answers, if any.")
    ] = None,
    persons: Annotated[
        int, typer.Option(min=1, metavar="N", help="To simulate, without DATA.")
    ] = 1000,
    sd: Sd = None,
    max_items: MaxItems = None,
    min_items: MinItems = None,
    min_information: MinInformation = None,
    balance: Balance = None,
    randomise: Randomise = None,
    seed: Seed = 0,
    keep: Keep = None,
    missing: Missing = None,
    encoding: Encoding = "utf-8",
    decimal: Decimal = None,
    sheet: Sheet = None,
) -> None:
    """Test simulated or recorded persons, and report length, exposure and accuracy."""
    from mnlfa.adaptive import commands
    from mnlfa.data.files import Options

    options = Options(encoding, decimal, sheet)
    commands.batch(
        bank, data, persons, out, seed, _rules(context), keep or [], missing or [], options
    )


@cat.command(epilog="Example: mnlfa cat forms --bank bank/fit/fit.json --out bank/forms")
def forms(
    context: typer.Context,
    bank: BankFile,
    out: Out,
    forms: Annotated[int, typer.Option(metavar="N", help="How many.")] = 36,
    length: Annotated[int, typer.Option(metavar="N", help="Items in each.")] = 25,
    exposure: Annotated[
        float, typer.Option(min=0, max=1, help="Use items in at most this share of tests.")
    ] = 0.05,
    sd: Sd = None,
    max_items: MaxItems = None,
    min_items: MinItems = None,
    min_information: MinInformation = None,
    balance: Balance = None,
    randomise: Randomise = None,
    seed: Seed = 0,
    encoding: Encoding = "utf-8",
    decimal: Decimal = None,
    sheet: Sheet = None,
) -> None:
    """Make balanced forms of the items that adaptive tests seldom give."""
    from mnlfa.adaptive import commands, read_bank

    found = read_bank(bank, encoding=encoding, decimal=decimal, sheet=sheet)
    commands.forms(found, forms, length, exposure, out, seed, _rules(context))


def _rules(context: typer.Context) -> dict[str, Any]:
    """Return the options that are rules of the test, and were given."""
    from mnlfa.adaptive.choosing import Rules

    return {name: v for name in Rules.model_fields if (v := context.params[name]) is not None}
