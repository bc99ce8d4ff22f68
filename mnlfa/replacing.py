"""Decide what a command may write over: its own earlier output, and nothing that a user added."""

import csv
from collections.abc import Collection, Sequence
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from mnlfa.data.names import plain
from mnlfa.errors import InputError

RECORD = ".written-by-*.json"


def check_folder(folder: Path) -> None:
    if any(path.is_file() for path in (folder, *folder.parents)):
        raise InputError(f"{folder} is a file, or inside one. Give --out another place.")


def check_table(path: Path, columns: Sequence[str], copied: Collection[str] = ()) -> None:
    """Refuse a file unless it has ``columns``, after any that can be ``copied`` again."""
    if path.is_dir():
        raise InputError(f"{path} is a folder. Give --out another place.")
    if any(path.name in read_record(record) for record in path.parent.glob(RECORD)):
        raise refuse(path)
    if not path.is_file() or not path.stat().st_size:
        return
    with path.open(encoding="utf-8", errors="replace") as file:
        header = next(csv.reader([file.readline(100_000).replace("\0", "")]), [])
    known = {*map(plain, copied), "row"}
    others = (plain(name.removeprefix("'")) for name in header[: -len(columns)])
    is_copied = all(name in known or name.removeprefix("data_") in known for name in others)
    if header[-len(columns) :] != list(columns) or not is_copied:
        raise refuse(path)


def read_record(record: Path) -> dict[str, list[str]]:
    """Return the checksums that each file of an ``OutputFolder`` may have."""
    if not record.exists():
        return {}
    try:
        return TypeAdapter(dict[str, list[str]]).validate_json(record.read_bytes())
    except ValidationError:
        raise refuse(record) from None


def refuse(path: Path) -> InputError:
    return InputError(
        f"{path} holds something that this command did not write, and that would be lost. Move "
        "it, or give --out another place."
    )
