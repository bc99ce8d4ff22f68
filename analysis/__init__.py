"""Performance measures, tables and figures, made from stored rows alone."""

from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from analysis.results import Analysis


def load(folder: str | Path, usable: str | None = None) -> "Analysis":
    """Open a results folder for summaries and plots. Nothing in it is changed.

    ``usable`` is "own" to judge each scoring on all its usable replications, or "common" for those
    that every scoring could use. The default is the design's choice, or else "own".
    """
    # Imported here, because commands that draw nothing import this package too.
    from analysis.results import Analysis
    from simulation.report_plan.overrides import with_overrides
    from simulation.storage.folder import Results

    return Analysis(with_overrides(Results.open(folder), usable))
