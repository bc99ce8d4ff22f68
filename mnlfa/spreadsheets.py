"""Write CSV files that are safe to open in a spreadsheet."""

from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from mnlfa.atomic import atomic_writer

_FORMULA, _NUMBER = r"^[=+\-@\t\r]", r"^[+-][0-9.]+$"
_ROWS_AT_ONCE = 100_000


def write_csv(frame: pd.DataFrame, path: Path) -> None:
    """Write a frame, with an apostrophe before any text that a spreadsheet would run."""
    header = _text_cells(pa.array(map(str, frame.columns), pa.large_string())).to_pylist()
    with atomic_writer(path) as file:
        file.write((",".join(header) + "\n").encode())
        for start in range(0, len(frame), _ROWS_AT_ONCE):
            # Arrow spells numbers ten times as fast as pandas, but its writer quotes all text.
            cells = [_cells(column) for _, column in frame[start : start + _ROWS_AT_ONCE].items()]
            lines = _join(cells, ",")
            file.write(("\n".join(lines.to_pylist()) + "\n").encode())


def _cells(column: "pd.Series[float] | pd.Series[str]") -> pa.Array:
    if column.dtype.kind not in "iuf":
        return _text_cells(pa.array(column.astype("string"), pa.large_string()))
    text = pa.array(column, from_pandas=True).cast(pa.large_string())
    if column.dtype.kind == "f":  # so that it is read back as decimals
        text = pc.if_else(pc.ascii_is_decimal(pc.ascii_ltrim(text, "-")), _join([text, ".0"]), text)
    return text.fill_null("")


def _text_cells(text: pa.Array) -> pa.Array:
    text = text.fill_null("")
    is_risky = pc.and_not(*(pc.match_substring_regex(text, form) for form in (_FORMULA, _NUMBER)))
    text = pc.if_else(is_risky, _join(["'", text]), text)
    quoted = _join(['"', pc.replace_substring(text, '"', '""'), '"'])
    return pc.if_else(pc.match_substring_regex(text, '[",;\t\r\n]'), quoted, text)


def _join(parts: "list[pa.Array | str]", separator: str = "") -> pa.Array:
    texts = (
        pa.scalar(p, pa.large_string()) if isinstance(p, str) else p for p in [*parts, separator]
    )
    return pc.binary_join_element_wise(*texts)
