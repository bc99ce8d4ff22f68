"""A fit as versioned JSON. Reading one runs no code."""

import json
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import BaseModel, ValidationError
from pydantic_core import from_json, to_json

from mnlfa.atomic import write_text
from mnlfa.data.coding import CovariateCoding, ItemCoding
from mnlfa.errors import InputError
from mnlfa.modelling.definition import Definition
from mnlfa.modelling.fit import Fit
from mnlfa.modelling.outcome import Outcome
from mnlfa.modelling.structure import Structure
from mnlfa.settings import spell_key

FORMAT, FORMAT_VERSION = "mnlfa fit", 1
# The covariance grows with the square of the parameters: 12 MB at this many.
MAX_SAVED_COVARIANCE = 1_000
_MAX_FILE_BYTES = 100_000_000


class _Parameter(BaseModel):
    estimate: float | None
    se: float | None


class _Saved(BaseModel):
    model: dict[str, Any]
    items: dict[str, ItemCoding]
    covariates: dict[str, CovariateCoding]
    parameters: dict[str, _Parameter]
    covariance: list[float] | None  # the lower triangle, row by row


def save(fit: Fit, path: Path) -> None:
    structure, matrix = fit.structure, fit.covariance_matrix
    parameters = zip(structure.names.all, fit.estimates.tolist(), fit.errors.tolist(), strict=True)
    if matrix is not None and len(matrix) > MAX_SAVED_COVARIANCE:
        matrix = None
    content = {
        "format": FORMAT,
        "format_version": FORMAT_VERSION,
        "written_by": f"mnlfa-sim {version('mnlfa-sim')}",
    }
    content |= fit.outcome.model_dump() | {"aic": fit.aic, "bic": fit.bic, "anchor": fit.anchor}
    content |= {
        "model": structure.definition.model_dump(exclude_defaults=True),
        "items": structure.items,
        "covariates": structure.covariates,
        "parameters": {name: {"estimate": value, "se": se} for name, value, se in parameters},
        "covariance": None if matrix is None else matrix[np.tril_indices_from(matrix)].tolist(),
    }
    lines = (
        f" {json.dumps(key)}: {to_json(value, inf_nan_mode='null').decode()}"
        for key, value in content.items()
    )
    write_text(path, "{\n" + ",\n".join(lines) + "\n}\n")


def load(path: str | Path) -> Fit:
    """Read a fit that ``Fit.save`` or ``mnlfa fit`` wrote."""
    content = read_saved(Path(path))
    if content.get("format_version") != FORMAT_VERSION:
        raise InputError(
            f"{path} has format version {content.get('format_version')}, and this program reads "
            f"version {FORMAT_VERSION}. Upgrade it."
        )
    try:
        return _rebuild(_Saved.model_validate(content), Outcome.model_validate(content))
    except ValidationError as error:
        problem = f"at {spell_key(error.errors()[0]['loc'])}"
    except (ValueError, KeyError) as error:
        problem = f"({error})"
    raise InputError(f"{path} is damaged {problem}. Restore it, or fit the model again.")


def read_saved(path: Path) -> dict[str, Any]:
    if not path.is_file():
        raise InputError(f"{path} is not a file. Give the fit.json that `mnlfa fit` wrote.")
    try:
        is_small = path.stat().st_size <= _MAX_FILE_BYTES
        content = from_json(path.read_text(encoding="utf-8-sig")) if is_small else None
    except ValueError as error:
        raise InputError(
            f"{path} is not valid JSON ({error}). Give the fit.json that `mnlfa fit` wrote."
        ) from None
    if not isinstance(content, dict) or content.get("format") != FORMAT:
        raise InputError(f"{path} is not a saved fit. Give the fit.json that `mnlfa fit` wrote.")
    return content


def _rebuild(saved: _Saved, outcome: Outcome) -> Fit:
    definition = Definition.model_validate(saved.model)
    # By the definition's order, as a program that rewrites JSON may sort its keys.
    items = {name: saved.items[name] for name in definition.items}
    for name, item in items.items():
        counts = {"binary": [2], "ordinal": range(2, 100)}.get(item.family, [0])
        if item.family != definition.items[name] or len(item.codes) not in counts:
            raise ValueError(f"the codes of {name} do not suit its family")
    structure = Structure(definition, items, saved.covariates)
    names = structure.names
    if len(saved.parameters) != len(names.all):
        raise ValueError("its parameters are not those of its model")
    order = np.argsort([names.find(name)[0] for name in saved.parameters])
    estimates, errors = np.array([[p.estimate, p.se] for p in saved.parameters.values()], float)[
        order
    ].T.copy()
    if outcome.status == "converged" and not np.isfinite(estimates).all():
        raise ValueError("an estimate is not a number")
    matrix = None
    if saved.covariance is not None:
        matrix = np.zeros((order.size, order.size))
        matrix[np.tril_indices_from(matrix)] = saved.covariance
        matrix += np.tril(matrix, -1).T
        if not np.allclose(np.sqrt(matrix.diagonal()), errors, atol=0):
            raise ValueError("its covariance does not go with its standard errors")
    return Fit(structure, outcome, estimates, errors, matrix)
