"""The types in a Python study's functions.

def truth(cell: Levels) -> Mapping[str, float]
def generate(cell: Levels, rng: numpy.random.Generator) -> Data
def analyse(cell: Levels, data: Data, method: str) -> Mapping[str, Estimate | float]
"""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

Levels = Mapping[str, Any]  # a cell's level of each factor


class Estimate(NamedTuple):
    """What a method says of one estimand. Measures that need what is left out are null."""

    estimate: float
    se: float = math.nan
    ci_low: float = math.nan  # of a 95% interval
    ci_high: float = math.nan
    p_value: float = math.nan  # for the hypothesis that the estimand is 0
