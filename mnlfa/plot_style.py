"""The look that every figure shares, and how figures are saved."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import matplotlib.style
import seaborn as sns
from matplotlib.figure import Figure

from mnlfa.atomic import atomic_writer

PAGE_WIDTH_INCHES = 7.0
INK = "#222222"
# Paul Tol's colours, which stay apart under colour blindness. Neighbours differ in lightness, so
# they also stay apart in greyscale print.
_COLOURS = [
    "#332288",
    "#88CCEE",
    "#117733",
    "#DDCC77",
    "#AA4499",
    "#44AA99",
    "#882255",
    "#999933",
    "#CC6677",
]

_SETTINGS = {
    "font.size": 8,
    "axes.titlesize": 9,
    "axes.labelsize": 8.5,
    "axes.edgecolor": INK,
    "axes.linewidth": 0.6,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "xtick.major.width": 0.6,
    "ytick.major.width": 0.6,
    "legend.frameon": False,
    "pdf.fonttype": 42,  # publishers refuse Type 3 fonts
    "text.parse_math": False,  # users' labels stay text
}


@contextmanager
def plot_style() -> Iterator[None]:
    """Draw in the shared look, whatever the user's matplotlib settings are."""
    with matplotlib.style.context(["default", sns.axes_style("ticks"), _SETTINGS]):
        yield


def palette(n_colours: int) -> list[str]:
    if n_colours <= len(_COLOURS):
        return _COLOURS[:n_colours]
    return list(sns.color_palette("cividis", n_colours).as_hex())


def save_figure(figure: Figure, stem: Path) -> None:
    """Write ``stem``.png at print resolution, and ``stem``.pdf."""
    with plot_style():
        for kind in "png", "pdf":
            with atomic_writer(stem.with_suffix(f".{kind}")) as file:
                figure.savefig(file, format=kind, dpi=300)
