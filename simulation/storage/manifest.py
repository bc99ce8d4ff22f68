"""The record of what a results folder holds, and the rule for which designs may resume it."""

import platform
from collections.abc import Iterator, Mapping
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError
from pydantic_core import from_json

from mnlfa.errors import InputError
from simulation.design_file import Key, spell_key
from simulation.study import Cell, Level, Study, describe

FORMAT = "mnlfa-sim results"
FORMAT_VERSION = 1
REPS_PER_PART = 250

_PACKAGES = ("mnlfa-sim", "numpy", "scipy", "numba", "pyarrow")
_ABSENT = object()


class Manifest(BaseModel):
    """The contents of manifest.json."""

    format: str = FORMAT
    format_version: int = FORMAT_VERSION
    name: str
    seed: int
    replications: int  # the most that any run has asked for
    reps_per_part: int = REPS_PER_PART
    environments: list[dict[str, str]]  # the versions and machine of each kind of run so far
    factors: dict[str, list[Level]]
    report: dict[str, Any]
    cells: list[Cell]  # the resolved design


def read_manifest(path: Path) -> Manifest:
    try:
        content = from_json(path.read_bytes())
    except ValueError as error:
        raise InputError(
            f"{path} is not valid JSON ({error}). Restore it, or use another folder."
        ) from None
    if not isinstance(content, dict) or content.get("format") != FORMAT:
        raise InputError(f"{path} belongs to another program. Use a new or empty folder.")
    if content.get("format_version") != FORMAT_VERSION:
        raise InputError(
            f"{path} has format version {content.get('format_version')}, and this program reads "
            f"version {FORMAT_VERSION}. Upgrade it."
        )
    try:
        return Manifest.model_validate(content)
    except ValidationError as error:
        key = spell_key(error.errors()[0]["loc"])
        raise InputError(
            f"{path} is damaged at {key}. Restore it, or use another folder."
        ) from None


def manifest_for(study: Study, replications: int, stored: Manifest | None) -> Manifest:
    """Describe a folder once ``study`` has run in it, unless that contradicts ``stored``."""
    factors, environments, reps_per_part = study.factors, [], REPS_PER_PART
    if stored is not None:
        for difference in _differences(stored, study):
            raise InputError(difference)
        # Every part must have its columns in the same order.
        factors = {factor: study.factors[factor] for factor in stored.factors}
        replications = max(replications, stored.replications)
        environments, reps_per_part = stored.environments, stored.reps_per_part
    here = _environment()
    return Manifest(
        name=study.name,
        seed=study.seed,
        replications=replications,
        reps_per_part=reps_per_part,
        environments=environments if here in environments else [*environments, here],
        factors={factor: list(levels) for factor, levels in factors.items()},
        report=dict(study.report),
        cells=list(study.cells),
    )


def _differences(stored: Manifest, study: Study) -> Iterator[str]:
    if stored.seed != study.seed:
        yield f"seed was {stored.seed} and is now {study.seed}"
    for factor in sorted(stored.factors.keys() ^ study.factors.keys()):
        yield f"factors.{factor} {'is gone' if factor in stored.factors else 'is new'}"
    for factor, levels in stored.factors.items():
        for level in levels:
            if level not in study.factors[factor]:
                yield f"factors.{factor} has lost the level {level} (--where runs part of a grid)"
        if type(levels[0]) is not type(study.factors[factor][0]):
            yield f"factors.{factor} has changed between whole and decimal numbers"
    cells = {cell.key: cell for cell in study.cells}
    for old in stored.cells:
        for section, before in old.settings.items():
            after = cells[old.key].settings.get(section, _ABSENT)
            for change in _changes((section,), before, after):
                yield f"{change} (in the cell {describe(old.levels)})" if old.levels else change


def _changes(key: Key, before: Any, after: Any) -> Iterator[str]:
    if before == after:
        return
    if isinstance(before, Mapping) and isinstance(after, Mapping):
        for name in {**before, **after}:
            yield from _changes((*key, name), before.get(name, _ABSENT), after.get(name, _ABSENT))
    elif isinstance(before, list) and isinstance(after, list) and len(before) == len(after):
        for index, pair in enumerate(zip(before, after, strict=True)):
            yield from _changes((*key, index), *pair)
    elif before is _ABSENT or after is _ABSENT:
        yield f"{spell_key(key)} {'is new' if before is _ABSENT else 'is gone'}"
    elif isinstance(before, list) and isinstance(after, list):
        yield f"{spell_key(key)} had {len(before)} entries and now has {len(after)}"
    else:
        yield f"{spell_key(key)} was {before!r} and is now {after!r}"


def _environment() -> dict[str, str]:
    environment = {"python": platform.python_version()}
    for package in _PACKAGES:
        try:
            environment[package] = version(package)
        except PackageNotFoundError:  # run from a checkout that was never installed
            environment[package] = "not installed"
    return environment | {"machine": f"{platform.system()} {platform.machine()}"}
