"""Tables as CSV, LaTeX and HTML. In each, users' text stays text."""

import math
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from itertools import takewhile
from pathlib import Path
from typing import Any

import pandas as pd
from pylatexenc.latexencode import get_builtin_uni2latex_dict

from mnlfa.atomic import write_text
from mnlfa.reporting.page import macros
from mnlfa.spreadsheets import write_csv

UNDEFINED = "\N{EM DASH}"
_ROWS_ON_A_PAGE = 40
_LONG_TEXT = 30  # characters, past which a LaTeX column wraps
_MOST_DECIMALS = 12
_COEFFICIENTS = "estimate", "se", "ci_low", "ci_high"
_HEADINGS = {name: name.upper() for name in ("se", "rmsea", "cfi", "tli", "srmr")}
_HEADINGS |= {"chi_square": "χ²", "ci_low": "95% from", "ci_high": "to"}


@dataclass(frozen=True)
class Table:
    """A table worded for readers, and the numbers behind it."""

    caption: str
    shown: pd.DataFrame  # all text; the index, if it has a name, heads groups of rows
    n_labels: int  # the columns after these hold numbers
    numbers: pd.DataFrame

    def groups(self) -> Iterator[tuple[str, list[list[str]]]]:
        if self.shown.index.name is None:
            yield "", self.shown.to_numpy().tolist()
            return
        for heading, rows in self.shown.groupby(level=0, sort=False):
            yield str(heading), rows.to_numpy().tolist()

    def to_latex(self) -> str:
        """Return a table to ``\\input``, in a document that loads booktabs and longtable."""
        shown = self.shown
        wraps = [
            max(map(len, shown.iloc[:, index]), default=0) > _LONG_TEXT
            for index in range(self.n_labels)
        ]
        width = max(0.3, 0.92 - 0.14 * (shown.shape[1] - sum(wraps))) / max(sum(wraps), 1)
        layout = "".join(rf"p{{{width:.2f}\linewidth}}" if wrap else "l" for wrap in wraps)
        layout += "r" * (shown.shape[1] - self.n_labels)
        headings = [
            _heading(name, "l" if index < self.n_labels else "r")
            for index, name in enumerate(shown.columns)
        ]
        head = [r"\toprule", _row(headings), r"\midrule"]
        body: list[str] = []
        for heading, rows in self.groups():
            if heading:
                body += [r"\addlinespace"] * bool(body)
                title = rf"\multicolumn{{{shown.shape[1]}}}{{l}}{{\emph{{{_latex(heading)}}}}}"
                body.append(title + r" \\*")
            body += [_row([_latex(cell) for cell in row]) for row in rows]
        caption, small = rf"\caption{{{_latex(self.caption)}}}", r"\footnotesize\tabcolsep=4pt"
        if len(body) > _ROWS_ON_A_PAGE / (1 + any(wraps)):
            start = [r"\begingroup" + small, rf"\begin{{longtable}}{{{layout}}}", caption + r" \\"]
            start += [*head, r"\endfirsthead", *head, r"\endhead", r"\bottomrule", r"\endfoot"]
            end = [r"\end{longtable}", r"\endgroup"]
        else:
            start = [r"\begin{table}[htbp]", caption, r"\smallskip\centering" + small]
            start += [rf"\begin{{tabular}}{{{layout}}}", *head]
            end = [r"\bottomrule", r"\end{tabular}", r"\end{table}"]
        return "\n".join([r"% Needs \usepackage{booktabs,longtable}", *start, *body, *end, ""])

    def save(self, stem: str | Path) -> list[Path]:
        """Write the numbers to ``stem``.csv, and the table to ``stem``.tex."""
        csv, tex = (Path(f"{stem}.{kind}") for kind in ("csv", "tex"))
        write_csv(self.numbers, csv)
        write_text(tex, self.to_latex())
        return [csv, tex]

    def __str__(self) -> str:
        return f"{self.caption}\n{self.shown.to_string(index=self.shown.index.name is not None)}"

    def _repr_html_(self) -> str:
        return str(macros().table(self))


def tabulate(caption: str, numbers: pd.DataFrame, decimals: int = 2) -> Table:
    """Word a frame whose text columns come first. A column named p holds p-values."""

    def spell(name: str, value: Any) -> str:
        if pd.isna(value):
            return UNDEFINED
        if name in ("p", "level"):
            return f"{value:.3f}" if value >= 0.01 else f"{value:.2g}" if value > 1e-9 else "<1e-9"
        if isinstance(value, float):
            # Coefficients are in users' units, and can be of any size.
            is_small = name in _COEFFICIENTS and "se" in numbers and 0 < abs(value) < 0.01
            return f"{value:.2g}" if is_small else spell_number(value, decimals)
        return f"{value:,}" if isinstance(value, int) else str(value)

    shown = {
        _HEADINGS.get(str(name), str(name)): [spell(str(name), v) for v in c.tolist()]
        for name, c in numbers.items()
    }
    n_labels = len(list(takewhile(lambda kind: kind.kind not in "iuf", numbers.dtypes)))
    return Table(caption, pd.DataFrame(shown, dtype=object), n_labels, numbers)


def spell_number(value: float, decimals: int, error: float = math.nan) -> str:
    """Write a number, with its standard error in brackets and decimals enough to show that."""
    if not math.isfinite(value):
        return UNDEFINED
    if not math.isfinite(error):
        return f"{value:z.{decimals}f}".replace("-", "\N{MINUS SIGN}")
    if error > 10**-_MOST_DECIMALS:
        decimals = max(decimals, math.ceil(-math.log10(2 * error)))
    return f"{value:z.{decimals}f} ({error:.{decimals}f})".replace("-", "\N{MINUS SIGN}")


@cache
def _latex_symbols() -> dict[int, str]:
    symbols = {code: f"{{{latex}}}" for code, latex in get_builtin_uni2latex_dict().items()}
    # Brackets and stars would be read as options of the \\ before them.
    own = {"[": "{[}", "*": "{*}", "|": r"\textbar{}", "`": r"\`{}", "\N{MINUS SIGN}": "$-$"}
    own |= {"\N{EM DASH}": "---", "%": r"\%", "_": r"\_", "&": r"\&"}
    own |= {"\N{MULTIPLICATION SIGN}": r"$\times$", "²": "$^2$"}  # not bitmaps, in any font
    return dict.fromkeys(range(32), " ") | symbols | {ord(k): v for k, v in own.items()}


def _latex(text: str) -> str:
    return text.translate(_latex_symbols())


def _heading(name: str, side: str) -> str:
    lines = [_latex(line) for line in textwrap.wrap(name, 11, break_long_words=False)]
    stacked = r" \\ ".join(lines)
    return rf"\shortstack[{side}]{{{stacked}}}" if len(lines) > 1 else stacked


def _row(cells: list[str]) -> str:
    return " & ".join(cells) + r" \\"
