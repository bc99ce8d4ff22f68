"""Take the five steps in turn."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from mnlfa.errors import InputError
from mnlfa.ida.building import Built, build
from mnlfa.ida.checking import Checks, check
from mnlfa.ida.description import Description, describe
from mnlfa.ida.dimensionality import Dimensions, explore
from mnlfa.ida.harmonising import Pooled, harmonise
from mnlfa.ida.plan import FEWEST_ITEMS, Plan
from mnlfa.ida.search import Progress


@dataclass(frozen=True, eq=False)
class Result:
    data: Pooled
    description: Description
    dimensions: Dimensions
    built: Built
    scores: pd.DataFrame
    checks: Checks

    def save(self, folder: str | Path) -> list[Path]:
        """Write what ``mnlfa ida`` does."""
        from mnlfa.ida.output import save  # slow to import

        return save(self, Path(folder))


def run(
    data: pd.DataFrame,
    plan: Plan,
    jobs: int | None = None,
    progress: Progress = lambda _: None,
    announce: Callable[[str], None] = lambda _: None,
) -> Result:
    """``progress`` is told what is going on, and ``announce`` what each step found."""
    progress("Harmonising")
    pooled = harmonise(data, plan)
    announce(f"0 Harmonising     {pooled}")
    progress("Describing")
    description = describe(pooled)
    announce(f"1 Description     {description}")
    progress("Finding the factors")
    dimensions = explore(pooled)
    announce(f"2 Dimensionality  {dimensions}")
    if len(dimensions.kept) < FEWEST_ITEMS:
        raise InputError(
            f"only {len(dimensions.kept)} items pass the rule for keeping them, and a model needs "
            f"{FEWEST_ITEMS}. Lower min_loading, set factors, or list items in force_items.\n"
            + dimensions.items.to_string(float_format="{:.2f}".format)
        )
    built = build(pooled, dimensions.kept, lambda text: progress(f"Building the model: {text}"))
    announce(f"3 Model           {built}")
    scores = pooled.scores(built.fit)
    announce(f"4 Scores          {scores['score'].count():,} {plan.scores.upper()} scores")
    progress("Checking")
    checks = check(pooled, built, jobs, lambda text: progress(f"Checking: {text}"))
    announce(f"5 Checks          {checks}")
    return Result(pooled, description, dimensions, built, scores, checks)
