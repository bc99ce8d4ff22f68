"""One Parquet file of a table: its rows, and a footer that says which replications it holds.

Each replication of a cell belongs to exactly one part, whose name follows from the two. A part
only ever gains rows, by being written again whole. So no row can be stored twice, however many
runs share the folder, and no lock is needed.
"""

import json
import zlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from mnlfa.atomic import atomic_writer
from simulation.storage.columns import INFERENCE
from simulation.study import Cell

# By method and then analysis, the replications done: bit 0 is the part's first.
Held = dict[str, dict[str, int]]

_CONTINUOUS = (*INFERENCE, "loglik", "true_score_r")
_FOOTER_KEY = b"mnlfa-sim"
_CHECKSUM_MARK = b'"crc32": "'
_NO_CHECKSUM = b"00000000"


class DamagedPartError(Exception):
    """A file in a table's folder cannot be trusted."""

    def __init__(self, path: Path, problem: str) -> None:
        super().__init__(f"{path} {problem}")
        self.path = path


@dataclass(frozen=True, eq=False)
class Part:
    """A run of replications of one cell."""

    cell: Cell
    reps: range

    @property
    def name(self) -> str:
        return f"{self.cell.key}-{self.reps.start:07d}.parquet"

    def mask(self, reps: Iterable[int]) -> int:
        return sum(1 << (rep - self.reps.start) for rep in reps)


def union(a: Held, b: Held) -> Held:
    merged = {method: dict(masks) for method, masks in a.items()}
    for method, masks in b.items():
        into = merged.setdefault(method, {})
        for analysis, mask in masks.items():
            into[analysis] = into.get(analysis, 0) | mask
    return merged


def write_part(path: Path, table: pa.Table, held: Held, origin: Mapping[str, str]) -> None:
    """Write a part. ``origin`` holds digests of the settings that its rows came from."""
    masks = {method: {a: f"{mask:x}" for a, mask in by.items()} for method, by in held.items()}
    footer = {"held": masks, "origin": origin, "crc32": _NO_CHECKSUM.decode()}
    repetitive = [name for name in table.column_names if name not in _CONTINUOUS]
    buffer = pa.BufferOutputStream()
    with pq.ParquetWriter(
        buffer,
        table.schema,
        use_dictionary=repetitive,
        write_page_checksum=True,
        store_schema=False,
    ) as writer:
        writer.write_table(table)
        writer.add_key_value_metadata({_FOOTER_KEY: json.dumps(footer, sort_keys=True)})
    content = bytearray(buffer.getvalue())
    content[_checksum_span(content)] = b"%08x" % zlib.crc32(content)
    with atomic_writer(path) as file:
        file.write(content)


def read_held(path: Path, origin: Mapping[str, str]) -> Held:
    """Return what a part holds, from its footer alone."""
    with path.open("rb") as file:
        return _parse_footer(path, file, origin)


def read_part(path: Path, origin: Mapping[str, str], columns: list[str]) -> tuple[pa.Table, Held]:
    """Return some columns of a part and what it holds, once every byte has been checked."""
    content = bytearray(path.read_bytes())
    held = _parse_footer(path, pa.BufferReader(content), origin)
    # Parquet's own checksums leave out page headers and the footer. This one covers the file.
    span = _checksum_span(content)
    recorded, content[span] = content[span], _NO_CHECKSUM
    if recorded != b"%08x" % zlib.crc32(content):
        raise DamagedPartError(path, "fails its checksum")
    return pq.ParquetFile(pa.BufferReader(content)).read(columns, use_threads=False), held


def _checksum_span(content: bytearray) -> slice:
    start = content.rfind(_CHECKSUM_MARK) + len(_CHECKSUM_MARK)
    return slice(start, start + len(_NO_CHECKSUM))


def _parse_footer(path: Path, source: object, origin: Mapping[str, str]) -> Held:
    try:
        footer = json.loads(pq.read_metadata(source).metadata[_FOOTER_KEY])
        held = {m: {a: int(mask, 16) for a, mask in by.items()} for m, by in footer["held"].items()}
        belongs = footer["origin"].items() <= origin.items()
    except (pa.ArrowException, OSError, ValueError, KeyError, TypeError) as error:
        if getattr(error, "errno", None):  # the disk's fault, not the file's
            raise
        raise DamagedPartError(path, "is cut short, or is not a part") from None
    if not belongs:
        raise DamagedPartError(path, "comes from another study or cell")
    return held
