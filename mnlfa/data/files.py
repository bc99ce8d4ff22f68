"""The one reader of data files, which every command shares."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import reduce
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet

from mnlfa.data import delimited
from mnlfa.data.names import count_named, find_columns, plain, some
from mnlfa.data.text_numbers import parse_numbers
from mnlfa.errors import InputError

MAX_FILE_BYTES = 2_000_000_000
_WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_STATISTICAL = {".sav": "sav", ".zsav": "sav", ".por": "por", ".dta": "dta"}
_STATISTICAL |= {".sas7bdat": "sas7bdat", ".xpt": "xport"}
_ID = re.compile(
    r"(.*[_ .])?id|[prs]id|(subj(ect)?|person|participant|respondent|case)[_ ]?(id|no)?"
)


@dataclass(frozen=True)
class Options:
    """What a file cannot always show for itself."""

    encoding: str = "utf-8"
    decimal: str | None = None
    sheet: str | None = None


@dataclass(frozen=True)
class DataFile:
    frame: pd.DataFrame  # the columns that were asked for, under those names
    labels: pd.DataFrame  # the columns that say who a row is, as they were written
    names: list[str]  # of all the file's columns
    n_empty_rows: int  # which were skipped


def read_file(
    path: Path,
    items: Sequence[str],
    others: Sequence[str],
    ids: Sequence[str],
    options: Options,
    keep: Sequence[str] = (),
    texts: Sequence[str] = (),
    *,
    needs_all_items: bool = True,
) -> DataFile:
    """Read some columns as data, and ``ids`` (or likely ones) and ``keep`` as labels.

    ``texts`` join the data as they were written.
    """
    if not path.is_file():
        raise InputError(f"{path} is not a file. Give the path of your data.")
    if path.stat().st_size > MAX_FILE_BYTES:
        raise InputError(f"{path} is over {MAX_FILE_BYTES:,} bytes. Keep only the columns in use.")
    wanted = list(dict.fromkeys([*items, *others]))
    try:
        names, table, expects_comma = _read_table(path, wanted, options, needs_all_items)
        present = set(map(plain, names))
        if not needs_all_items and (items := [item for item in items if plain(item) in present]):
            wanted = list(dict.fromkeys([*items, *others]))
        positions = find_columns(wanted, names)
        kept = find_columns(ids, names) or _likely_ids(names, set(positions.values()))
        kept |= {n: at for n, at in find_columns(keep, names).items() if at not in kept.values()}
        as_text = {
            n: at for n, at in find_columns(texts, names).items() if at not in positions.values()
        }
        # In a file of items alone, an empty row is a person who gave no answer.
        filled = _without_empty_rows(table) if sum(map(bool, names)) > len(items) else table
        columns = {name: filled.column(position) for name, position in positions.items()}
        if expects_comma is not None:
            written = {name: c for name, c in columns.items() if c.type == pa.string()}
            columns |= parse_numbers(written, options.decimal, expects_comma=expects_comma)
    except InputError as error:
        raise type(error)(f"{path}: {error}") from None
    labels = {name: _as_label(filled.column(position)) for name, position in kept.items()}
    frame, n_empty_rows = pa.table(columns).to_pandas(), len(table) - len(filled)
    frame = frame.assign(**{name: _as_label(filled.column(at)) for name, at in as_text.items()})
    del table, filled, columns
    pa.default_memory_pool().release_unused()
    return DataFile(frame, pd.DataFrame(labels, frame.index), names, n_empty_rows)


def _read_table(
    path: Path, wanted: Sequence[str], options: Options, needs_all: bool
) -> tuple[list[str], pa.Table, bool | None]:
    """Return the names, the columns and, if those are text, whether decimal commas are likely."""
    suffix = path.suffix.lower()
    if suffix in (".gz", ".zip", ".bz2", ".xz", ".7z", ".rds", ".rdata"):
        raise InputError(f"{suffix} files are not read. Unpack it, or save it as CSV.")
    if suffix not in (*_WORKBOOKS, *_STATISTICAL, ".parquet", ".pq"):
        text = delimited.read_text(path, options.encoding)
        header = delimited.find_header(text, wanted)
        find_columns(wanted if needs_all else (), header.names)  # before reading the rest
        return header.names, delimited.read_cells(text, header), header.separator == ";"
    try:
        if suffix in _WORKBOOKS:
            return *_read_workbook(path, wanted, options.sheet), False
        if suffix in _STATISTICAL:
            import pyreadstat

            # Codes and not their labels, with the file's own missing values as NaN.
            frame = getattr(pyreadstat, f"read_{_STATISTICAL[suffix]}")(str(path))[0]
            table = pa.Table.from_pandas(frame, preserve_index=False)
        else:
            table = pyarrow.parquet.ParquetFile(path).read()
    except InputError:
        raise
    except Exception as error:  # each library has errors of its own
        raise InputError(
            f"it cannot be read as a {suffix} file ({error}). Save it again, or as CSV."
        ) from None
    return table.column_names, table, None


def _read_workbook(
    path: Path, wanted: Sequence[str], sheet: str | None
) -> tuple[list[str], pa.Table]:
    from python_calamine import CalamineWorkbook

    book, names = CalamineWorkbook.from_path(path), {plain(name) for name in wanted}
    sheets = [name for name in book.sheet_names if sheet is None or plain(name) == plain(sheet)]
    if not sheets:
        raise InputError(f'it has no sheet "{sheet}". Its sheets are {some(book.sheet_names)}.')
    found = {}
    for name in sheets:
        rows = book.get_sheet_by_name(name, load_merged_cells=False).to_python() or [[]]
        counts = [count_named(names, row) for row in rows[: delimited.HEADER_ROWS]]
        found[name] = max(counts), rows[counts.index(max(counts)) :]
    if len(whole := [name for name in found if found[name][0] == len(names)]) > 1:
        raise InputError(f"sheets {some(whole)} all have these columns. Choose one with --sheet.")
    header, *rows = max(found.values(), key=lambda pair: pair[0])[1]
    columns = [_workbook_column([row[at] for row in rows]) for at in range(len(header))]
    return list(map(_spell_cell, header)), pa.table(columns, list(map(str, range(len(header)))))


def _workbook_column(cells: list[Any]) -> pa.Array:
    """Keep true numbers from being read again by the rules for text."""
    if all(type(cell) in (int, float) or cell == "" for cell in cells):
        return pa.array([None if cell == "" else float(cell) for cell in cells], pa.float64())
    return pa.array(map(_without_decimal_mark, cells), pa.string())


def _without_decimal_mark(cell: object) -> str:
    if not isinstance(cell, float) or cell.is_integer():
        return _spell_cell(cell)
    sign, digits, exponent = Decimal(repr(cell)).as_tuple()
    return f"{'-' * sign}{''.join(map(str, digits))}e{exponent}"


def _spell_cell(value: object) -> str:
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


def _without_empty_rows(table: pa.Table) -> pa.Table:
    def is_filled(column: pa.ChunkedArray) -> pa.ChunkedArray:
        if column.type in (pa.string(), pa.large_string()):
            return pc.not_equal(pc.utf8_trim_whitespace(column), "").fill_null(False)
        return pc.is_valid(column)

    if pc.all(is_filled(table.column(0))).as_py():
        return table
    return table.filter(reduce(pc.or_, map(is_filled, table.columns)))


def _likely_ids(names: Sequence[str], in_model: set[int]) -> dict[str, int]:
    """Return the columns named like IDs, or else the first if the model does not use it."""
    ids = [position for position, name in enumerate(names) if _ID.fullmatch(plain(name))]
    return {names[at].strip() or "row": at for at in ids or {0} - in_model}


def _as_label(column: pa.ChunkedArray) -> "pd.Series[str]":
    if pa.types.is_floating(column.type):  # as all numbers are in SPSS and SAS
        column = pa.array(
            [v if v is None else _spell_cell(v) for v in column.to_pylist()], pa.string()
        )
    return pd.Series(pc.utf8_trim_whitespace(column.cast(pa.string())).to_pandas())
