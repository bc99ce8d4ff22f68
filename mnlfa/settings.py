"""Read settings from TOML, and turn what is wrong in them into messages that name the key."""

import tomllib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError, model_validator
from pydantic_core import ErrorDetails

from mnlfa.data.names import plain
from mnlfa.errors import InputError, suggest

MAX_FILE_BYTES = 1_000_000
_MAX_PROBLEMS_SHOWN = 5

Key = tuple[str | int, ...]


def as_list(value: Any) -> Any:
    return list(value) if isinstance(value, list | tuple | set | range) else [value]


def text_keys(table: Any) -> Any:
    """In Python a table's keys may be numbers, where TOML has text."""
    return {str(key): value for key, value in table.items()} if isinstance(table, dict) else table


Names = Annotated[list[str], BeforeValidator(as_list)]


class SettingError(InputError):
    """A problem at a key of the settings, which is relative to the table that raised it."""

    def __init__(self, key: Key, problem: str) -> None:
        super().__init__(problem)
        self.key = key


@contextmanager
def at(*key: str | int) -> Iterator[None]:
    """Blame ``key`` for any bad input met inside the block."""
    try:
        yield
    except InputError as error:
        inner = error.key if isinstance(error, SettingError) else ()
        raise SettingError((*key, *inner), str(error)) from None


class Section(BaseModel):
    """A table of settings."""

    model_config = ConfigDict(extra="forbid", frozen=True, strict=True, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, table: Any) -> Any:
        for key in table if isinstance(table, dict) else ():
            if key not in cls.model_fields:
                raise SettingError(
                    (key,), f"there is no such key. {suggest(key, cls.model_fields)}"
                )
        return table


def lower_keys(table: Any) -> Any:
    """Let a table's keys be in any letter case."""
    if not isinstance(table, dict):
        return table
    lowered = {plain(key): value for key, value in table.items()}
    if len(lowered) < len(table):
        raise InputError("a key is there twice, in different letter case. Keep one.")
    return lowered


class LenientSection(Section):
    """A table whose keys may be in any letter case."""

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, table: Any) -> Any:
        return super()._refuse_unknown_keys(lower_keys(table))  # type: ignore[operator]


def read_text(path: Path) -> str:
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise InputError(f"{path} is over {MAX_FILE_BYTES:,} bytes. Is it the right file?")
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it again as UTF-8.") from None
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from None


def read_toml(path: Path) -> tuple[str, dict[str, Any]]:
    """Return a file's text and tables."""
    try:
        return (text := read_text(path)), tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path} is not valid TOML: {error}. Mend that line.") from None


@contextmanager
def naming_keys(place: object, spell: Callable[[Key], str] | None = None) -> Iterator[None]:
    """Report the problems met inside the block with their place, such as a file, and their key."""

    def message(key: Key, problem: str) -> str:
        return ": ".join(filter(None, [str(place), (spell or spell_key)(key), problem]))

    try:
        yield
    except SettingError as error:
        raise InputError(message(error.key, str(error))) from None
    except ValidationError as error:
        problems = dict.fromkeys(message(*_explain(found)) for found in error.errors())
        raise InputError("\n".join(list(problems)[:_MAX_PROBLEMS_SHOWN])) from None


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
        return key, f"{found['input']!r:.60} should be a table."
    return key, f"{found['input']!r} should{found['msg'].partition(' should')[2]}."
