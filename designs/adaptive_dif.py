"""To measure the hit and false-alarm rates of `mnlfa dif`, on the example bank."""

import numpy as np

from mnlfa import adaptive
from mnlfa.adaptive.example import Example
from simulation import Levels

name = "adaptive_dif"
replications = 40
seed = 1
methods = ["slope_under_1"]
tables = {"rates": {"measure": "mean_estimate"}}


def truth(cell: Levels) -> dict[str, float]:
    """Shares of tested items that are flagged, or noted as weaker. The ideal is given as true."""
    flags = {"fallen_flagged": 1, "sound_flagged": 0, "always_weak_flagged": 0}
    return flags | {"fallen_noted": 1, "others_noted": 0.0}


def generate(cell: Levels, rng: np.random.Generator) -> Example:
    """A calibration sample of 798, and 1,276 new persons for whom four loadings have fallen."""
    return adaptive.example_data(int(rng.integers(2**32)))


def analyse(cell: Levels, data: Example, method: str) -> dict[str, float]:
    """Calibrate the bank, and check it in the new sample."""
    fit = adaptive.example_model().fit(data.calibration)
    items = adaptive.check_dif(fit, data.new_sample, refit=False).items.dropna(subset="slope")
    is_fallen, is_noted = items.index.isin(data.dif_items), items["note"].str.contains("weaker")
    is_weak = adaptive.example_bank().loadings["primary"][items.index] < 0.5
    return {
        "fallen_flagged": items["flagged"][is_fallen].mean(),
        "sound_flagged": items["flagged"][~is_fallen & ~is_weak].mean(),
        "always_weak_flagged": items["flagged"][is_weak].mean(),
        "fallen_noted": is_noted[is_fallen].mean(),
        "others_noted": is_noted[~is_fallen].mean(),
    }
