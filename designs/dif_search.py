"""To measure the false-positive rate and the power of the DIF search in `mnlfa ida`."""

import numpy as np
import pandas as pd

from mnlfa import ida
from mnlfa.ida.example import ASKED_IN, DEPRESSION
from simulation import Levels

name = "dif_search"
replications = 100
seed = 1
factors = {"dif_items": [0, 6, 11], "directions": ["mixed", "same"]}
exclude = [{"dif_items": 0, "directions": "same"}]
methods = ["purified", "paper"]
tables = {"rates": {"measure": "mean_estimate"}}

Data = tuple[pd.DataFrame, dict[str, float]]


def truth(cell: Levels) -> dict[str, float]:
    """Shares of item-covariate pairs that are flagged. A perfect search would have these."""
    return {"false_positives": 0} | ({"power": 1} if cell["dif_items"] else {})


def generate(cell: Levels, rng: np.random.Generator) -> Data:
    """The workflow's example. An item with DIF has it on age, on sex and in one study."""
    dif = {}
    for item in rng.choice(DEPRESSION, cell["dif_items"], replace=False):
        last = [f"study[{ASKED_IN[item][-1]}]"] * (len(ASKED_IN[item]) > 1)
        for term in "age", "sex", *last:
            sign = 1 if cell["directions"] == "same" else rng.choice([-1, 1])
            dif[f"{item}.intercept:{term}"] = sign * rng.uniform(0.5, 1.0)
            dif[f"{item}.loading:{term}"] = sign * rng.choice([0, 0.3])
    return ida.example_data(int(rng.integers(2**32)), dif), dif


def analyse(cell: Levels, data: Data, method: str) -> dict[str, float]:
    """Step 3 on the 17 depression items, with this rule for the search."""
    records, dif = data
    built = ida.build(ida.harmonise(records, ida.example_plan().changed(search=method)), "dep*")
    flags: dict[str, list[float]] = {}
    for covariate, by_item in built.dif.items():
        for item, flag in by_item.dropna().items():
            is_real = any(key.startswith(f"{item}.intercept:{covariate}") for key in dif)
            flags.setdefault("power" if is_real else "false_positives", []).append(flag)
    return {rate: float(np.mean(found)) for rate, found in flags.items()}
