"""What a study's own code raised, or warned of."""

from collections import Counter
from dataclasses import replace

import pandas as pd

from analysis.source import Source
from mnlfa.reporting.tables import Table, tabulate
from simulation.storage.columns import MESSAGE

_MOST_SHOWN = 50


def messages_table(source: Source) -> Table:
    columns, counts = ["scoring", "status", MESSAGE], Counter[tuple[str, ...]]()
    for part in source.results.stored_parts("fits"):
        if found := source.results.read_part("fits", part, columns):
            counts.update(zip(*found[0].drop_null().to_pydict().values(), strict=True))
    rows = [(*key, count) for key, count in counts.most_common()]
    numbers = pd.DataFrame(rows, columns=[*columns, "replications"])
    caption = "The commonest errors and warnings. All are in the column `message` of fits/."
    return replace(
        tabulate(caption if rows else "There were no errors or warnings.", numbers[:_MOST_SHOWN]),
        numbers=numbers,
    )
