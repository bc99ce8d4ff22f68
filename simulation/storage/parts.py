"""One Parquet file of a table: its rows, and a footer that says which replications it holds.

Each replication of a cell belongs to exactly one part, whose name follows from the two, and a part
is always written whole. So no row can be stored twice, however many runs share the folder.
"""

import json
import os
import re
import zlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from mnlfa.errors import UnfinishedError
from simulation.storage.columns import INFERENCE
from simulation.study import Cell

# By method and then analysis, the replications done: bit 0 is the part's first.
Held = dict[str, dict[str, int]]

PART_NAME = re.compile(r"(?P<cell>[0-9a-f]{16})-(?P<first>\d{7,})\.parquet")

_CONTINUOUS = (*INFERENCE, "loglik", "true_score_r")
_FOOTER_KEY = b"mnlfa-sim"
_CHECKSUM_MARK = b'{"crc32": "'  # which, as keys are sorted, starts our entry
_JSON = json.JSONDecoder()
_NO_CHECKSUM = b"00000000"


class DamagedPartError(UnfinishedError):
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
        if isinstance(reps, range):
            return ((1 << len(reps)) - 1) << (reps.start - self.reps.start)
        return sum(1 << (rep - self.reps.start) for rep in reps)


@dataclass(frozen=True)
class Footer:
    """What a part says about itself."""

    held: Held = field(default_factory=dict)
    origin: dict[str, str] = field(default_factory=dict)  # digests of the settings behind its rows
    failed: dict[str, dict[str, int]] = field(default_factory=dict)  # fits, by method and status


def union(a: Held, b: Held) -> Held:
    merged = {method: dict(masks) for method, masks in a.items()}
    for method, masks in b.items():
        into = merged.setdefault(method, {})
        for analysis, mask in masks.items():
            into[analysis] = into.get(analysis, 0) | mask
    return merged


def encode_part(table: pa.Table, footer: Footer) -> bytearray:
    masks = {m: {a: f"{mask:x}" for a, mask in by.items()} for m, by in footer.held.items()}
    about = vars(footer) | {"held": masks, "crc32": _NO_CHECKSUM.decode()}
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
        writer.add_key_value_metadata({_FOOTER_KEY: json.dumps(about, sort_keys=True)})
    content = bytearray(buffer.getvalue())
    content[_checksum_span(content)] = b"%08x" % zlib.crc32(content)
    return content


def read_footer(path: Path, origin: Mapping[str, str]) -> Footer:
    # Parquet ends with its metadata, their length and a mark. Taking our entry straight from
    # there is several times as fast as parsing them all, and there are thousands of parts.
    with path.open("rb", buffering=0) as file:
        size = file.seek(0, os.SEEK_END)
        file.seek(max(0, size - 8))
        ending = file.read()
        start = size - 8 - int.from_bytes(ending[:4], "little")
        if ending[4:] != b"PAR1" or start < 0:
            raise DamagedPartError(path, "is cut short, or is not a part")
        file.seek(start)
        return _parse_footer(path, file.read(), origin)


def read_part(
    path: Path, origin: Mapping[str, str], columns: list[str], coded: Sequence[str] = ()
) -> tuple[pa.Table, Footer]:
    """Return some columns of a part and its footer, once every byte has been checked.

    Text columns in ``coded`` stay dictionaries, which is faster.
    """
    content = bytearray(path.read_bytes())
    # Parquet's own checksums leave out page headers and the footer. This one covers the file.
    span = _checksum_span(content)
    recorded, content[span] = content[span], _NO_CHECKSUM
    if recorded != b"%08x" % zlib.crc32(content):
        raise DamagedPartError(path, "is cut short, or fails its checksum")
    footer = _parse_footer(path, content, origin)
    file = pq.ParquetFile(pa.BufferReader(content), read_dictionary=list(coded))
    return file.read(columns, use_threads=False), footer


def _checksum_span(content: bytearray) -> slice:
    start = content.rfind(_CHECKSUM_MARK) + len(_CHECKSUM_MARK)
    return slice(start, start + len(_NO_CHECKSUM))


def _parse_footer(path: Path, ending: bytes | bytearray, origin: Mapping[str, str]) -> Footer:
    try:
        about, _ = _JSON.raw_decode(ending[ending.rindex(_CHECKSUM_MARK) :].decode("latin-1"))
        held = {m: {a: int(mask, 16) for a, mask in by.items()} for m, by in about["held"].items()}
        footer = Footer(held, about["origin"], about["failed"])
        # A run with an extended design may have added sections that this one does not know.
        belongs = all(origin.get(name, digest) == digest for name, digest in footer.origin.items())
    except (ValueError, KeyError, TypeError, AttributeError):
        raise DamagedPartError(path, "is cut short, or is not a part") from None
    if not belongs:
        raise DamagedPartError(path, "comes from another study or cell")
    return footer
