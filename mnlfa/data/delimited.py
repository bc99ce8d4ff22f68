"""Read CSV, TSV and the like as text. The header is the row that names the model's columns."""

import csv
import io
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from mnlfa.data.names import count_named, plain
from mnlfa.errors import InputError

HEADER_ROWS = 100  # the header is looked for in this many
_SEPARATORS = ",;\t| "
_BLOCK_BYTES = 1 << 24


class Header(NamedTuple):
    names: list[str]
    separator: str
    line: int  # from 0


def read_text(path: Path, encoding: str) -> str:
    try:
        return path.read_text(encoding=encoding).removeprefix("\N{ZERO WIDTH NO-BREAK SPACE}")
    except UnicodeError as error:
        raise InputError(
            f"it is not {encoding} text ({error}). Save it as UTF-8, or name its encoding, as in "
            "--encoding cp1252 (Excel's plain CSV) or --encoding utf-16 (its Unicode text)."
        ) from None
    except LookupError:
        raise InputError(f'"{encoding}" is not an encoding. Try utf-8, cp1252 or utf-16.') from None


def find_header(text: str, wanted: Sequence[str]) -> Header:
    """Return the first of the lines that name most of the wanted columns."""
    names, best, most = {plain(name) for name in wanted}, Header([], ",", 0), -1
    for number, line in enumerate(islice(io.StringIO(text[:_BLOCK_BYTES]), HEADER_ROWS)):
        if "\0" in line:
            raise InputError("it is not plain text, or is UTF-16. Save it as CSV in UTF-8.")
        for separator in _SEPARATORS if line.strip() else "":
            try:
                cells = next(_rows([line], separator))
            except csv.Error:  # a field too long to be a name
                continue
            if (count := count_named(names, cells)) > most:
                best, most = Header(cells, separator, number), count
        if most == len(names):
            break
    if most < 0:
        raise InputError("it is empty. Give a file with a header and a row for each person.")
    return best


def read_cells(text: str, header: Header) -> pa.Table:
    """Return the rows under the header, with every column as text."""
    content = "".join(text.split("\n", header.line + 1)[header.line + 1 :])
    table = _split(content, header)
    for name, column in zip(header.names, table.columns, strict=True) if '"' in content else ():
        for cell in column.filter(pc.match_substring(column, "\n")).to_pylist():
            if cell.count(header.separator) >= len(header.names) - 1:
                raise InputError(
                    f'a stray quote in the column "{name}" joins rows into one cell, which starts '
                    f"{cell[:40]!r}. Remove the quote, or double it and quote the cell."
                )
    return table


def _split(content: str, header: Header) -> pa.Table:
    names = [str(position) for position in range(len(header.names))]
    # Arrow is fast, but takes only rows of one length and lets an open quote swallow rows.
    if (
        header.separator != " "
        and content.count('"') % 2 == 0
        and f'{header.separator} "' not in content
    ):
        with suppress(pa.ArrowInvalid):
            return pyarrow.csv.read_csv(
                pa.BufferReader(content.encode()),
                pyarrow.csv.ReadOptions(column_names=names, block_size=_BLOCK_BYTES),
                pyarrow.csv.ParseOptions(delimiter=header.separator, newlines_in_values=True),
                pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
            )
    columns = list(zip(*_even_rows(content, header), strict=True)) or [()] * len(names)
    return pa.table([pa.array(column, pa.string()) for column in columns], names)


def _even_rows(content: str, header: Header) -> Iterator[list[str]]:
    """Yield rows as long as the header. Only spare separators at the end of a line are forgiven."""
    width, lines = len(header.names), io.StringIO(content)
    named = max(position for position, name in enumerate(header.names) if name.strip()) + 1
    reader, line = _rows(lines, header.separator, strict=True), header.line + 2
    try:
        for cells in reader:
            if any(map(str.strip, cells)) or len(cells) == width:
                if len(cells) < named or any(map(str.strip, cells[width:])):
                    raise InputError(
                        f"line {line} has {len(cells)} fields, and the header has {width}. It "
                        "starts "
                        f'"{header.separator.join(cells)[:60]}". Remove it if it is a note, or '
                        "mend its separators and quotes. Row names need a heading too."
                    )
                yield cells[:width] + [""] * (width - len(cells))
            line = header.line + 2 + reader.line_num
    except csv.Error as error:
        raise InputError(f"line {line} cannot be read ({error}). Mend its quotes.") from None


def _rows(lines: Iterable[str], separator: str, *, strict: bool = False) -> Any:
    if separator == " ":
        lines = (line.strip() for line in lines)
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)
