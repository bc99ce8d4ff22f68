"""The look that every figure shares."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib.style
import seaborn as sns

PAGE_WIDTH_INCHES = 7.0
INK, QUIET, SHADE = "#222222", "#666666", "#DDDDDD"
DASHED: dict[str, Any] = {"color": INK, "linewidth": 0.7, "linestyle": (0, (4, 3))}
MARKERS = "osD^vP<X>"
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
