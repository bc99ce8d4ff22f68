"""Render a report as one HTML file, which needs nothing else to be read."""

import base64
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Any

import jinja2


def render_page(template: Path, **context: Any) -> str:
    """Render a template that extends "frame.html", and may import "parts.html"."""
    return _environment().from_string(template.read_text(encoding="utf-8")).render(context)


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
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "ensure_ascii": False}
    return environment
