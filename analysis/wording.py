"""How measures, names and numbers are shown to readers."""

import math
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import pandas as pd

from analysis.measures import ALPHA
from mnlfa.reporting.tables import spell_number

# The 2018 paper's threshold for a bias that matters.
NOTABLE_BIAS = 0.1


class Look(NamedTuple):
    name: str
    meaning: str
    is_percentage: bool = False
    origin: float = 0  # where a lollipop's stem starts
    references: tuple[float, ...] = ()

    @property
    def heading(self) -> str:
        return f"{self.name} (%)" if self.is_percentage else self.name

    @property
    def scale(self) -> int:
        return 100 if self.is_percentage else 1

    def spell(self, value: float, mcse: float = math.nan) -> str:
        """Write a value in the units of the heading."""
        return spell_number(self.scale * value, 1 if self.is_percentage else 3, self.scale * mcse)

    def phrase(self, value: float, mcse: float = math.nan) -> str:
        """Write a value with its unit, to stand in a sentence."""
        number, space, error = self.spell(value, mcse).partition(" ")
        return number + "%" * (self.is_percentage and math.isfinite(value)) + space + error

    def column(self, rows: pd.DataFrame, measure: str) -> list[str]:
        return list(map(self.spell, rows[measure].tolist(), rows[f"{measure}_mcse"].tolist()))


_NOMINAL = 1 - ALPHA
LOOKS = {
    "bias": Look("Bias", "The mean of estimate \N{MINUS SIGN} truth"),
    "relative_bias": Look(
        "Relative bias",
        "Bias / truth. It is positive when estimates are too far from 0",
        is_percentage=True,
        references=(-NOTABLE_BIAS, NOTABLE_BIAS),
    ),
    "rmse": Look("RMSE", "The root of the mean squared error"),
    "coverage": Look(
        "Coverage", "The share of 95% intervals that hold the truth", True, _NOMINAL, (_NOMINAL,)
    ),
    "rejection_rate": Look(
        "Rejection rate",
        "The share of p-values under .05: Type I error where the truth is 0, and else power",
        references=(ALPHA,),
    ),
    "median_bias": Look("Median bias", "The median of estimate \N{MINUS SIGN} truth"),
    "mse": Look("MSE", "The mean squared error"),
    "empirical_se": Look("Empirical SE", "The standard deviation of the estimates"),
    "model_se": Look("Model SE", "The root of the mean squared standard error"),
    "model_se_error": Look(
        "Error in model SE", "Model SE / empirical SE \N{MINUS SIGN} 1", is_percentage=True
    ),
    "median_se": Look("Median SE", "The root of the median squared standard error"),
    "bias_eliminated_coverage": Look(
        "Bias-eliminated coverage",
        "The share of intervals that hold the mean estimate",
        True,
        _NOMINAL,
        (_NOMINAL,),
    ),
    "interval_width": Look("Interval width", "The mean width of the intervals"),
    "true_score_r": Look("True-score correlation", "The mean correlation of scores with eta"),
    "mean_estimate": Look("Mean estimate", "The mean of the estimates"),
    "bias_difference": Look("Bias", ""),
    "rmse_difference": Look("RMSE", ""),
    "coverage_difference": Look("Coverage", "", is_percentage=True),
    "rejection_rate_difference": Look("Rejection rate", ""),
    "true_score_r_difference": Look("True-score correlation", ""),
    "relative_precision": Look("Gain in precision", "", is_percentage=True),
}


class Labels:
    """The design's own words for its names and levels."""

    def __init__(self, labels: Mapping[str, str]) -> None:
        self._labels = labels

    def __call__(self, name: object) -> str:
        parts = (self._labels.get(part, part) for part in str(name).split(":"))
        return self._labels.get(str(name), " \N{MULTIPLICATION SIGN} ".join(parts))

    def column(self, names: "pd.Series[Any]") -> list[str]:
        return names.map({name: self(name) for name in names.unique()}).tolist()

    def estimand(self, regression: object, term: object) -> str:
        return f"{self(term)} in {self(regression)}"

    def where(self, levels: Mapping[str, Any]) -> str:
        """Spell one level, or a list of them, for each factor."""
        lists = {f: found if isinstance(found, list) else [found] for f, found in levels.items()}
        return ", ".join(f"{self(f)} = {' or '.join(map(self, lists[f]))}" for f in lists)


def count_of(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def span_of(counts: Iterable[int], noun: str) -> str:
    """Spell the range of some counts, as in "498 to 500 replications"."""
    fewest, most = min(counts, default=0), max(counts, default=0)
    return count_of(most, noun) if fewest == most else f"{fewest:,} to {most:,} {noun}s"
