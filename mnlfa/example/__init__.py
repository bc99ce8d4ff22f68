"""A small simulated data set and its model file. model.toml says how the data were made."""

from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pandas as pd

DATA, MODEL = (Path(__file__).with_name(name) for name in ("data.csv", "model.toml"))


def example_data() -> "pd.DataFrame":
    """Return 600 simulated persons, with eight items of every family, age, sex and study."""
    import pandas as pd

    return pd.read_csv(DATA, dtype={"id": str})
