"""Read a design file, and turn what is wrong in it into messages that name the key."""

import tomllib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from importlib.resources import files
from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import AfterValidator, BaseModel, ConfigDict, ValidationError, model_validator
from pydantic_core import ErrorDetails

from mnlfa.errors import InputError, suggest
from simulation.grid import find_level, levels_of
from simulation.study import Factors, Level, Levels

MAX_FILE_BYTES = 1_000_000
_MAX_PROBLEMS_SHOWN = 5

Key = tuple[str | int, ...]
SectionType = TypeVar("SectionType", bound="Section")


class DesignError(InputError):
    """A problem at a key of the design, which is relative to the table that raised it."""

    def __init__(self, key: Key, problem: str) -> None:
        super().__init__(problem)
        self.key = key


@contextmanager
def at(*key: str | int) -> Iterator[None]:
    """Blame ``key`` for any bad input met inside the block."""
    try:
        yield
    except InputError as error:
        inner = error.key if isinstance(error, DesignError) else ()
        raise DesignError((*key, *inner), str(error)) from None


def check_name(name: str) -> str:
    """Names become columns, file names and terms, so they hold nothing that needs quoting."""
    if not name.isidentifier() or name.startswith("_") or len(name) > 64:
        raise InputError(
            f'"{name}" cannot be a name. Start with a letter, and use up to 64 letters, digits '
            "and underscores."
        )
    return name


Name = Annotated[str, AfterValidator(check_name)]


class Section(BaseModel):
    """A table of a design file."""

    model_config = ConfigDict(extra="forbid", frozen=True, strict=True, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, table: Any) -> Any:
        for key in table if isinstance(table, dict) else ():
            if key not in cls.model_fields:
                raise DesignError((key,), f"there is no such key. {suggest(key, cls.model_fields)}")
        return table


def shipped_designs() -> dict[str, Path]:
    return {path.stem: path for path in sorted(Path(str(files("designs"))).glob("*.toml"))}


def read_design(path_or_name: str | Path) -> tuple[Path, str, dict[str, Any]]:
    """Return the path, text and tables of a design file, or of a shipped design given by name."""
    path = Path(path_or_name)
    if not path.is_file():
        shipped = shipped_designs()
        if str(path_or_name) not in shipped:
            raise InputError(
                f'"{path_or_name}" is neither a file nor a shipped design. '
                f"Give the path of a TOML file, or one of: {', '.join(shipped)}."
            )
        path = shipped[str(path_or_name)]
    if path.stat().st_size > MAX_FILE_BYTES:
        raise InputError(f"{path} is over {MAX_FILE_BYTES:,} bytes. Is it a design file?")
    try:
        text = path.read_text(encoding="utf-8-sig")
        return path, text, tomllib.loads(text)
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it again as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path} is not valid TOML: {error}. Mend that line.") from None
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from None


class CellReader:
    """Reads a design's tables as they stand in one cell.

    ``{ factor = "n" }`` stands for the cell's level of n. A table with ``by = "impact"`` stands for
    its entry that is named after the cell's level of impact.
    """

    def __init__(self, path: Path | str, factors: Factors, levels: Levels) -> None:
        self._path, self._factors, self._levels = path, factors, levels
        self._written_at: dict[Key, Key] = {}
        self.factors_used: set[str] = set()

    def read(self, section: type[SectionType], tables: Mapping[str, Any]) -> SectionType:
        """Fill in the cell's levels and validate."""
        with self.naming_keys():
            return section.model_validate(self._resolve(tables, (), ()))

    @contextmanager
    def naming_keys(self) -> Iterator[None]:
        """Report the problems met inside the block with the file, and the key as it is written."""
        try:
            yield
        except DesignError as error:
            raise InputError(self._message(error.key, str(error))) from None
        except ValidationError as error:
            problems = dict.fromkeys(self._message(*_explain(found)) for found in error.errors())
            raise InputError("\n".join(list(problems)[:_MAX_PROBLEMS_SHOWN])) from None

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
                raise DesignError(key, f'it has no entry for {factor} = {level}. Add "{level}".')
            return self._resolve(value[entries[level]], key, (*written, entries[level]))
        return {k: self._resolve(v, (*key, k), (*written, k)) for k, v in value.items()}

    def _use(self, factor: str, key: Key) -> str:
        with at(*key):
            levels_of(self._factors, factor)
        self.factors_used.add(factor)
        return factor

    def _message(self, key: Key, problem: str) -> str:
        known = next(n for n in range(len(key), -1, -1) if key[:n] in self._written_at or not n)
        written = (*self._written_at.get(key[:known], ()), *key[known:])
        used_as = f" (used as {spell_key(key)})" if written[:1] != key[:1] else ""
        return f"{self._path}: {spell_key(written)}{used_as}: {problem}"


def _entry_level(factors: Factors, factor: str, spelling: str) -> Level:
    try:
        return find_level(factors, factor, spelling)
    except InputError as error:
        raise InputError(
            f"{error} A table with `by` holds one entry for each level and nothing else: move this "
            "key into the entries, or remove it."
        ) from None


def spell_key(key: Key) -> str:
    """Write a key as a user would, with list entries counted from 1."""
    parts = (f"[{part + 1}]" if isinstance(part, int) else f".{part}" for part in key)
    return "".join(parts).removeprefix(".")


def _explain(found: ErrorDetails) -> tuple[Key, str]:
    key = tuple(part for part in found["loc"] if part != "[key]")
    cause = found.get("ctx", {}).get("error")
    if isinstance(cause, InputError):
        return (*key, *getattr(cause, "key", ())), str(cause)
    if found["type"] == "missing":
        return key, "this key is missing. Add it."
    if found["type"] in ("model_type", "dict_type"):
        return key, f"{found['input']!r} should be a table."
    return key, f"{found['input']!r} should{found['msg'].partition(' should')[2]}."
