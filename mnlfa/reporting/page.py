"""Render a report as one HTML file, which needs nothing else to be read."""

import base64
from collections.abc import Iterable, Mapping
from functools import cache
from importlib.metadata import version
from importlib.resources import files
from pathlib import Path
from typing import TYPE_CHECKING, Any

import jinja2

from mnlfa.atomic import write_text
from mnlfa.data.columns import spell

if TYPE_CHECKING:
    from mnlfa.reporting.chart import Chart
    from mnlfa.reporting.tables import Table

_PACKAGES = "mnlfa-sim", "numpy", "scipy", "numba", "pandas"


def render_page(template: Path, **context: Any) -> str:
    """Render a template that extends "frame.html", and may import "parts.html"."""
    return _environment().from_string(template.read_text(encoding="utf-8")).render(context)


def write_report(
    template: Path,
    folder: Path,
    tables: "Mapping[str, Table]",
    charts: "Iterable[tuple[str, Chart]]",
    **context: Any,
) -> None:
    """Write report.html into an empty folder, with tables/ and figures/ beside it."""
    for name in "tables", "figures":
        (folder / name).mkdir()
    for name, table in tables.items():
        if len(table.shown):
            table.save(folder / "tables" / name)
    figures = {
        name: (chart.save(folder / "figures" / name)[0].read_bytes(), chart.caption)
        for name, chart in charts
    }
    versions = ", ".join(f"{name} {version(name)}" for name in _PACKAGES)
    page = render_page(template, tables=tables, figures=figures, versions=versions, **context)
    write_text(folder / "report.html", page)


def macros() -> Any:
    return _environment().get_template("parts.html").module


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(str(files(__package__) / "templates")),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["base64"] = lambda content: base64.b64encode(content).decode()
    environment.filters["code"] = spell
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "ensure_ascii": False}
    return environment
