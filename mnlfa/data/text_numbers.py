"""Read numbers from text, with a decimal point or a decimal comma."""

from collections.abc import Mapping
from contextlib import suppress

import pyarrow as pa
import pyarrow.compute as pc

from mnlfa.errors import InputError

# What programs write for a missing value, in lower case.
MISSING_MARKS = ("", ".", "na", "n/a", "#n/a", "nan", "null", "<na>", "#null!")


def parse_numbers(
    columns: Mapping[str, pa.ChunkedArray], decimal: str | None, *, expects_comma: bool
) -> dict[str, pa.ChunkedArray]:
    """Return each column of text as numbers if it all is, and else as tidied text."""
    if decimal not in (None, ".", ","):
        raise InputError(f'the decimal mark cannot be "{decimal}". Use "." or ",".')
    # Whole numbers need no more thought, and most columns are those.
    parsed = {name: _cast(_nulls(text), pa.int64()) for name, text in columns.items()}
    texts = {name: _tidy(columns[name]) for name in columns if parsed[name].type != pa.int64()}
    mark = decimal or _decimal_mark(texts, expects_comma)
    for name, text in texts.items():
        if mark == "." and (numbers := _cast(text, pa.float64())).type == pa.float64():
            parsed[name] = numbers
            continue
        is_number = pc.match_substring_regex(text, _number(mark))
        if stray := _first(text.filter(pc.invert(is_number)), _number(_other(mark))):
            raise InputError(
                f'{name} holds "{stray}", but the decimal mark of the file is "{mark}". '
                "Use one mark throughout."
            )
        plain = pc.replace_substring(pc.replace_substring(text, _other(mark), ""), mark, ".")
        parsed[name] = _cast(pc.if_else(is_number, plain, text), pa.float64())
        if parsed[name].type != pa.float64():  # among words, NA may be one too
            parsed[name] = pc.coalesce(parsed[name], columns[name])
    return parsed


def _decimal_mark(texts: Mapping[str, pa.ChunkedArray], expects_comma: bool) -> str:
    """Return the mark that the numbers show. "1,234" and "1.234" alone show none."""
    has_commas = any(pc.any(pc.match_substring(text, ",")).as_py() for text in texts.values())
    if not (has_commas or expects_comma):
        return "."
    for mark in ",", ".":
        for text in texts.values():
            if _first(
                text.filter(pc.invert(pc.match_substring_regex(text, _number(_other(mark))))),
                _number(mark),
            ):
                return mark
    for name, text in texts.items():
        if doubtful := _first(text, r"^[+-]?\d+[.,]\d+$"):
            raise InputError(
                f'{name} holds "{doubtful}", in which the mark may be for decimals or '
                "for thousands. "
                'Say which is for decimals, with --decimal "." or --decimal ",".'
            )
    return "."


def _number(mark: str) -> str:
    whole = rf"\d+|[1-9]\d{{0,2}}([{_other(mark)}]\d{{3}})+"
    return rf"^[+-]?(({whole})([{mark}]\d*)?|[{mark}]\d+)([eE][+-]?\d+)?$"


def _other(mark: str) -> str:
    return "," if mark == "." else "."


def _first(text: pa.ChunkedArray, pattern: str) -> str | None:
    found = text.filter(pc.match_substring_regex(text, pattern))
    return str(found[0]) if len(found) else None


def _tidy(text: pa.ChunkedArray) -> pa.ChunkedArray:
    text = pc.replace_substring(pc.utf8_trim_whitespace(text), "\N{MINUS SIGN}", "-")
    return pc.if_else(pc.is_in(pc.ascii_lower(text), pa.array(MISSING_MARKS)), None, text)


def _nulls(text: pa.ChunkedArray) -> pa.ChunkedArray:
    return pc.if_else(pc.equal(text, ""), None, text)


def _cast(text: pa.ChunkedArray, kind: pa.DataType) -> pa.ChunkedArray:
    """Return the text as it is unless all of it is of this kind."""
    with suppress(pa.ArrowInvalid):
        text[:100].cast(kind)  # to fail at once, as a failing cast is slow
        return text.cast(kind)
    return text
