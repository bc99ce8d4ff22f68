"""Options that several ``mnlfa`` commands share."""

from pathlib import Path
from typing import Annotated

import typer

Data = Annotated[
    Path, typer.Argument(metavar="DATA", help="CSV, TSV, Excel, Parquet, SPSS, Stata or SAS.")
]
Method = Annotated[str, typer.Option(metavar="eap|map", help="The posterior's mean, or its mode.")]
Keep = Annotated[
    list[str] | None,
    typer.Option(metavar="COLUMN", help="Copy this beside the ID and scores. May be repeated."),
]
Jobs = Annotated[
    int | None, typer.Option(min=1, metavar="N", help="Processes to use. [default: all cores]")
]
Encoding = Annotated[str, typer.Option(metavar="NAME", help="Of a text file.")]
Decimal = Annotated[
    str | None, typer.Option(metavar=".|,", help="The decimal mark, where the file leaves doubt.")
]
Sheet = Annotated[
    str | None, typer.Option(metavar="NAME", help="The sheet, where several have the columns.")
]
BankFile = Annotated[
    Path, typer.Option("--bank", metavar="FILE", help="A fit.json, or a table of item parameters.")
]
Seed = Annotated[int, typer.Option(min=0, metavar="N", help="For what is drawn at random.")]
Missing = Annotated[
    list[str] | None,
    typer.Option(metavar="CODE", help="One more code for missing values. May be repeated."),
]
Cluster = Annotated[
    str | None,
    typer.Option(metavar="COLUMN", help="Give errors that are robust to these clusters."),
]
