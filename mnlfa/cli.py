"""The measurement command line, installed as ``mnlfa``. Commands import lazily, to start fast."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from mnlfa.cli_cat import cat
from mnlfa.cli_options import (
    BankFile,
    Cluster,
    Data,
    Decimal,
    Encoding,
    Jobs,
    Keep,
    Method,
    Missing,
    Seed,
    Sheet,
)
from mnlfa.command import Version, console, new_app, reporting_errors, spare_the_collector

app = new_app()

app.add_typer(cat, name="cat")


@app.callback(epilog="Example: mnlfa example demo")
def commands(_: Version = False) -> None:
    """Moderated nonlinear factor analysis of your own data."""


@app.command(epilog="Example: mnlfa fit demo/data.csv --model demo/model.toml --out demo/fit")
def fit(
    data: Data,
    model: Annotated[Path, typer.Option(metavar="FILE", help="A model file, in TOML.")],
    out: Annotated[
        Path, typer.Option(metavar="DIR", help="For fit.json, parameters.csv and scores.csv.")
    ],
    se: Annotated[
        str, typer.Option(metavar="observed|sandwich", help="The kind of standard error.")
    ] = "observed",
    cluster: Cluster = None,
    method: Method = "eap",
    keep: Keep = None,
    encoding: Encoding = "utf-8",
    decimal: Decimal = None,
    sheet: Sheet = None,
) -> None:
    """Fit a model, and score every row."""
    from mnlfa.data.files import Options
    from mnlfa.modelling import commands

    commands.fit(
        data, model, out, se, cluster, method, keep or [], Options(encoding, decimal, sheet)
    )


@app.command(
    epilog="Example: mnlfa score demo/data.csv --fit demo/fit/fit.json --out map.csv --method map"
)
def score(
    data: Data,
    fit: Annotated[Path, typer.Option(metavar="FILE", help="A saved fit.")],
    out: Annotated[Path, typer.Option(metavar="FILE", help="The CSV file to write.")],
    method: Method = "eap",
    keep: Keep = None,
    missing: Missing = None,
    extrapolate: Annotated[
        bool, typer.Option("--extrapolate", help="Allow values far outside those of the fit.")
    ] = False,
    encoding: Encoding = "utf-8",
    decimal: Decimal = None,
    sheet: Sheet = None,
) -> None:
    """Score new data with a saved fit."""
    from mnlfa.data.files import Options
    from mnlfa.modelling import commands

    options = Options(encoding, decimal, sheet)
    commands.score(
        data,
        fit,
        out,
        keep or [],
        options,
        method=method,
        missing=missing or [],
        extrapolate=extrapolate,
    )


@app.command(
    epilog='Example: mnlfa regress demo/data.csv --fit demo/fit/fit.json --formula "score ~ age"'
)
def regress(
    data: Data,
    fit: Annotated[Path, typer.Option(metavar="FILE", help="A saved fit.")],
    formula: Annotated[str, typer.Option(help='As in "z ~ score + age", or "score ~ age".')],
    out: Annotated[Path | None, typer.Option(metavar="FILE", help="A CSV file to write.")] = None,
    method: Annotated[
        str, typer.Option(metavar="corrected|plausible", help="A conditioned EAP, or draws.")
    ] = "corrected",
    cluster: Cluster = None,
    draws: Annotated[int, typer.Option(metavar="N", help="Of plausible values.")] = 20,
    seed: Seed = 0,
    missing: Missing = None,
    encoding: Encoding = "utf-8",
    decimal: Decimal = None,
    sheet: Sheet = None,
) -> None:
    """Regress on the factor, or the factor on other variables, without the bias of plain scores."""
    from mnlfa.data.files import Options
    from mnlfa.modelling import commands

    how = {"method": method, "cluster": cluster, "draws": draws, "seed": seed}
    options = Options(encoding, decimal, sheet)
    commands.regress(data, fit, formula, out, options, missing=missing or [], **how)


@app.command(epilog="Example: mnlfa compare no_dif.json fit.json")
def compare(
    first: Annotated[Path, typer.Argument(metavar="FIT", help="A saved fit.")],
    second: Annotated[
        Path, typer.Argument(metavar="OTHER", help="One that nests it, or is nested in it.")
    ],
) -> None:
    """Test one fit against another by their likelihood ratio."""
    from mnlfa.modelling.saving import load

    fits = load(first), load(second)
    test = fits[0].lr_test(fits[1])
    for path, found in zip((first, second), fits, strict=True):
        console.print(
            f"{path}: {found.n_parameters} parameters, AIC {found.aic:.2f}, BIC {found.bic:.2f}"
        )
    console.print(str(test))


@app.command(epilog="Example: mnlfa plot demo/fit/fit.json --by age=12,17 --out demo/figures")
def plot(
    fit: Annotated[Path, typer.Argument(metavar="FIT", help="A saved fit.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="For each figure's PNG, PDF and CSV.")],
    by: Annotated[
        list[str] | None,
        typer.Option(
            metavar="COVARIATE[=VALUE,VALUE]", help="A curve for each value. May be repeated."
        ),
    ] = None,
    item: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="May be repeated. [default: all]")
    ] = None,
) -> None:
    """Draw item curves and test information."""
    from mnlfa.modelling import commands

    commands.plot(fit, out, by or [], item or [])


@app.command(epilog="Example: mnlfa ida pooled/data.csv --plan pooled/plan.toml --out pooled/ida")
def ida(
    data: Data,
    plan: Annotated[Path, typer.Option(metavar="FILE", help="A plan file, in TOML.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="For the report, the fit and scores.")],
    jobs: Jobs = None,
    keep: Keep = None,
    encoding: Encoding = "utf-8",
    decimal: Decimal = None,
    sheet: Sheet = None,
) -> None:
    """Carry pooled studies through the five steps of integrative data analysis."""
    from mnlfa.data.files import Options
    from mnlfa.ida.command import ida

    ida(data, plan, out, jobs, keep or [], Options(encoding, decimal, sheet))


@app.command(epilog="Example: mnlfa dif bank/new.csv --bank bank/fit/fit.json --out bank/dif")
def dif(
    data: Data,
    bank: BankFile,
    out: Annotated[Path, typer.Option(metavar="DIR", help="For the report, slopes and scores.")],
    limit: Annotated[float, typer.Option(help="Flag slopes under this.")] = 1.0,
    min_answers: Annotated[int, typer.Option(metavar="N", help="To test an item.")] = 80,
    draws: Annotated[int, typer.Option(metavar="N", help="From each posterior.")] = 100,
    refit: Annotated[bool, typer.Option(help="Recalibrate in the new sample.")] = True,
    seed: Seed = 0,
    keep: Keep = None,
    missing: Missing = None,
    encoding: Encoding = "utf-8",
    decimal: Decimal = None,
    sheet: Sheet = None,
) -> None:
    """Find a bank's items that discriminate poorly in a new population."""
    from mnlfa.adaptive import commands
    from mnlfa.data.files import Options

    how = {"limit": limit, "min_answers": min_answers, "draws": draws, "refit": refit}
    commands.dif(
        data,
        bank,
        out,
        keep or [],
        missing or [],
        Options(encoding, decimal, sheet),
        seed=seed,
        **how,
    )


@app.command(epilog="Example: mnlfa example pooled --kind ida")
def example(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="Where to put them.")],
    kind: Annotated[str, typer.Option(metavar="fit|ida|bank", help="The command to try.")] = "fit",
    seed: Annotated[int, typer.Option(min=0, help="For kinds other than fit.")] = 0,
) -> None:
    """Write simulated data and their settings, to try the other commands on."""
    from mnlfa.example.writing import write_example

    paths, command = write_example(folder, kind, seed)
    console.print(*paths, f"These data are simulated. Next: {shlex.join(command)}", sep="\n")


def main() -> None:
    spare_the_collector()
    with reporting_errors():
        app(prog_name="mnlfa")
