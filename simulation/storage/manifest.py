"""The record of what a results folder holds, and the rule for which designs may resume it."""

import platform
from collections.abc import Iterator, Mapping
from functools import cache
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError
from pydantic_core import from_json

from mnlfa.errors import InputError
from mnlfa.settings import Key, spell_key
from simulation.study import CODE, Cell, Level, Study, describe

FORMAT = "mnlfa-sim results"
FORMAT_VERSION = 1
REPS_PER_PART = 250

_PACKAGES = ("mnlfa-sim", "numpy", "scipy", "numba", "pyarrow")
_FEWEST_PARTS = 20
_ABSENT = object()


class Sharding(BaseModel):
    """How the latest sharded run split its work, so that a missing shard can be named."""

    count: int
    replications: int
    where: list[str]


class Manifest(BaseModel):
    """The contents of manifest.json."""

    format: str = FORMAT
    format_version: int = FORMAT_VERSION
    name: str
    seed: int
    replications: int  # the most that any run has asked for
    reps_per_part: int = REPS_PER_PART
    environments: list[dict[str, str]]  # the versions and machine of each kind of run so far
    sharding: Sharding | None = None
    # Known results, each with its tolerance, which a program must reproduce to add rows.
    probes: dict[str, tuple[float, float]] = {}
    factors: dict[str, list[Level]]
    report: dict[str, Any]
    cells: list[Cell]  # the resolved design

    @property
    def runs_code(self) -> bool:
        return self.cells[0].runs_code

    @property
    def design_file(self) -> str:
        return "design.py" if self.runs_code else "design.toml"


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


def manifest_for(study: Study, replications: int, sharding: Sharding | None = None) -> Manifest:
    return Manifest(
        name=study.name,
        seed=study.seed,
        replications=replications,
        reps_per_part=_part_size(study),
        environments=[
            package_versions() | {"machine": f"{platform.system()} {platform.machine()}"}
        ],
        sharding=sharding,
        factors={factor: list(levels) for factor, levels in study.factors.items()},
        report=dict(study.report),
        cells=list(study.cells),
    )


def _part_size(study: Study) -> int:
    """Very many replications are cheap ones, and writing small files would take most time."""
    return REPS_PER_PART * min(max(study.replications // (_FEWEST_PARTS * REPS_PER_PART), 1), 20)


def first_difference(older: Manifest, newer: Manifest) -> str | None:
    """Say what keeps ``newer`` from being the same design as ``older``, or an extension of it."""
    return next(_differences(older, newer), None)


def combine(stored: Manifest, joining: Manifest, design_from: Manifest) -> Manifest:
    """Describe a folder that holds the work of both. ``design_from`` must extend each of them."""
    for name, (known, tolerance) in stored.probes.items():
        if name in joining.probes and not abs(joining.probes[name][0] - known) <= tolerance:
            raise InputError(
                f"{name} was {known:.6g} and is now {joining.probes[name][0]:.6g}. The random "
                "numbers or the estimates have changed, as in an upgrade, and the rows must "
                "not be mixed. Use a new folder, or the versions that made this one: "
                f"{describe(stored.environments[0])}."
            )
    new_environments = [found for found in joining.environments if found not in stored.environments]
    return design_from.model_copy(
        update={
            "replications": max(stored.replications, joining.replications),
            "reps_per_part": stored.reps_per_part,
            "environments": stored.environments + new_environments,
            "sharding": design_from.sharding or stored.sharding,
            "probes": joining.probes | stored.probes,
            # Every part must have its columns in the same order.
            "factors": {factor: design_from.factors[factor] for factor in stored.factors},
        }
    )


def _differences(stored: Manifest, study: Manifest) -> Iterator[str]:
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
        if old.key not in cells:
            yield f"the cell {describe(old.levels)} is now left out (--where runs part of a grid)"
            continue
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
    elif key[0] == CODE:
        yield f"{key[-1]} has been edited"
    elif before is _ABSENT or after is _ABSENT:
        yield f"{spell_key(key)} {'is new' if before is _ABSENT else 'is gone'}"
    elif isinstance(before, list) and isinstance(after, list):
        yield f"{spell_key(key)} had {len(before)} entries and now has {len(after)}"
    else:
        yield f"{spell_key(key)} was {before!r} and is now {after!r}"


@cache
def package_versions() -> dict[str, str]:
    """Return the versions of all that results depend on."""
    versions = {"python": ".".join(platform.python_version_tuple()[:2])}
    for package in _PACKAGES:
        try:
            versions[package] = version(package)
        except PackageNotFoundError:  # run from a checkout that was never installed
            versions[package] = "not installed"
    return versions
