"""Read a design file, as it stands in each cell."""

import re
from collections.abc import Mapping
from importlib.resources import files
from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import AfterValidator

from mnlfa.errors import InputError, suggest
from mnlfa.settings import Key, Section, SettingError, at, naming_keys, read_toml, spell_key
from simulation.grid import find_level, levels_of
from simulation.study import Factors, Level, Levels

SectionType = TypeVar("SectionType", bound=Section)
_NOT_INHERITED = ("name", "report", "figures", "tables", "claims")


def check_name(name: str) -> str:
    """Names become columns, file names and terms, so they hold nothing that needs quoting."""
    if not name.isidentifier() or name.startswith("_") or len(name) > 64:
        raise InputError(
            f'"{name}" cannot be a name. Start with a letter, and use up to 64 letters, digits '
            "and underscores."
        )
    return name


def to_name(text: str) -> str:
    name = re.sub(r"\W", "_", text, flags=re.ASCII).strip("_")[:60]
    return name if name[:1].isalpha() else f"x{name}"


Name = Annotated[str, AfterValidator(check_name)]


def shipped_designs() -> dict[str, Path]:
    paths = sorted(Path(str(files("designs"))).glob("[!_]*.*"))
    return {path.stem: path for path in paths if path.suffix in (".toml", ".py")}


def find_design(path_or_name: str | Path) -> Path:
    """Return the path of a design file, or of a shipped design given by name."""
    if Path(path_or_name).is_file():
        return Path(path_or_name)
    if str(path_or_name) not in (shipped := shipped_designs()):
        raise InputError(
            f'"{path_or_name}" is neither a file nor a shipped design. '
            f"Give the path of a TOML or Python file, or one of: {', '.join(shipped)}."
        )
    return shipped[str(path_or_name)]


def read_design(path_or_name: str | Path) -> tuple[Path, str, dict[str, Any]]:
    """Return a TOML design's path, text and tables, with those of any design that it extends."""
    text, tables = read_toml(path := find_design(path_or_name))
    if (name := tables.pop("extends", None)) is None:
        return path, text, tables
    # Only a shipped one, so that the copy in a results folder still finds it.
    shipped = {name: found for name, found in shipped_designs().items() if found.suffix == ".toml"}
    if str(name) not in shipped:
        raise InputError(
            f'{path}: extends: "{name}" is not a shipped design. {suggest(name, shipped)}'
        )
    base = {k: v for k, v in read_design(shipped[name])[2].items() if k not in _NOT_INHERITED}
    for key, table in tables.items():
        are_tables = isinstance(table, dict) and isinstance(base.get(key), dict)
        base[key] = base[key] | table if are_tables else table
    return path, text, base


class CellReader:
    """Reads a design's tables as they stand in one cell.

    ``{ factor = "n" }`` stands for the cell's level of n. A table with ``by = "impact"`` stands for
    its entry that is named after the cell's level of impact.
    """

    def __init__(self, path: Path, factors: Factors, levels: Levels) -> None:
        self._path, self._factors, self._levels = path, factors, levels
        self._written_at: dict[Key, Key] = {}
        self.factors_used: set[str] = set()

    def read(self, section: type[SectionType], tables: Mapping[str, Any]) -> SectionType:
        """Fill in the cell's levels and validate."""
        with naming_keys(self._path, self._spell):
            return section.model_validate(self._resolve(tables, (), ()))

    def _resolve(self, value: Any, key: Key, written: Key) -> Any:
        self._written_at[key] = written
        if isinstance(value, list):
            return [self._resolve(v, (*key, i), (*written, i)) for i, v in enumerate(value)]
        if not isinstance(value, dict):
            return value
        if isinstance(value.get("factor"), str) and len(value) == 1:
            self._written_at[key] = ("factors", self._use(value["factor"], key))
            return self._levels[value["factor"]]
        if isinstance(value.get("by"), str):
            factor = self._use(value["by"], key)
            entries = {}
            for spelling in sorted(value.keys() - {"by"}):
                with at(*key, spelling):
                    entries[_entry_level(self._factors, factor, spelling)] = spelling
            level = self._levels[factor]
            if level not in entries:
                raise SettingError(key, f'it has no entry for {factor} = {level}. Add "{level}".')
            return self._resolve(value[entries[level]], key, (*written, entries[level]))
        return {k: self._resolve(v, (*key, k), (*written, k)) for k, v in value.items()}

    def _use(self, factor: str, key: Key) -> str:
        with at(*key):
            levels_of(self._factors, factor)
        self.factors_used.add(factor)
        return factor

    def _spell(self, key: Key) -> str:
        """Spell a key as the file has it."""
        known = next(n for n in range(len(key), -1, -1) if key[:n] in self._written_at or not n)
        written = (*self._written_at.get(key[:known], ()), *key[known:])
        used_as = f" (used as {spell_key(key)})" if written[:1] != key[:1] else ""
        return spell_key(written) + used_as


def _entry_level(factors: Factors, factor: str, spelling: str) -> Level:
    try:
        return find_level(factors, factor, spelling)
    except InputError as error:
        raise InputError(
            f"{error} A table with `by` holds one entry for each level and nothing else: move this "
            "key into the entries, or remove it."
        ) from None
