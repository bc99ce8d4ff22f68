"""A figure that keeps its look, its caption and its numbers."""

import io
import textwrap
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd
from matplotlib.artist import Artist
from matplotlib.figure import Figure

from mnlfa.atomic import atomic_writer
from mnlfa.reporting.plot_style import PAGE_WIDTH_INCHES, plot_style
from mnlfa.spreadsheets import write_csv

_PRINT_DPI = 300
# Characters that fit across the page, in a note and in a legend.
_NOTE_WIDTH, _LEGEND_WIDTH = 125, 105


class Chart(Figure):
    """A matplotlib figure as wide as a page. Draw on it within ``plot_style()``."""

    def __init__(self, height_inches: float, numbers: pd.DataFrame, caption: str) -> None:
        super().__init__((PAGE_WIDTH_INCHES, height_inches), layout="constrained")
        self.numbers, self.caption = numbers, caption

    def add_key(self, handles: Sequence[Artist]) -> None:
        longest = max(len(str(handle.get_label())) for handle in handles)
        columns = max(1, _LEGEND_WIDTH // (longest + 6))
        labels = [str(handle.get_label()) for handle in handles]
        self.legend(handles, labels, loc="outside upper center", ncols=columns, columnspacing=1.4)

    def add_note(self, note: str) -> None:
        """Write under the figure what a reader of it alone must know."""
        self.supxlabel(textwrap.fill(note, _NOTE_WIDTH), x=0.01, ha="left", fontsize=7)

    def savefig(self, *arguments: Any, **options: Any) -> None:
        options.setdefault("dpi", _PRINT_DPI)
        with plot_style():
            super().savefig(*arguments, **options)

    def save(self, stem: str | Path) -> list[Path]:
        """Write ``stem``.png at print resolution, ``stem``.pdf, and the numbers as ``stem``.csv."""
        png, pdf, csv = (Path(f"{stem}.{kind}") for kind in ("png", "pdf", "csv"))
        layout = self.get_layout_engine()
        try:
            if layout:  # worked out once for both files, as it costs more than drawing does
                with plot_style():
                    layout.execute(self)
                self.set_layout_engine(None)
            with atomic_writer(png) as file:
                self.savefig(file, format="png", pil_kwargs={"compress_level": 3})
            with atomic_writer(pdf) as file:
                self.savefig(file, format="pdf", metadata={"CreationDate": None})
        finally:
            self.set_layout_engine(layout)
        write_csv(self.numbers, csv)
        return [png, pdf, csv]

    def _repr_png_(self) -> bytes:
        self.savefig(content := io.BytesIO(), format="png", dpi=120)
        return content.getvalue()
