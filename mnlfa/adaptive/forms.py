"""Share items out among forms, in a balanced incomplete block design or the nearest found."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np
import pandas as pd

from mnlfa.arrays import FloatArray
from mnlfa.errors import InputError

MAX_FORMS = 200
_PATIENCE, _MOST_TRIALS = 20, 20_000  # sweeps without a gain; pairs of forms in all


def make_forms(
    items: Sequence[str], n_forms: int = 36, length: int = 25, seed: int = 0
) -> pd.DataFrame:
    """Return the form and the item of each place.

    Items appear equally often, to within one. Pairs of items meet as evenly as a search can make
    them, which is exactly so only for some sizes.
    """
    items = list(dict.fromkeys(items))
    if not 1 <= n_forms <= MAX_FORMS:
        raise InputError(f"there cannot be {n_forms:,} forms. Ask for 1 to {MAX_FORMS}.")
    if not 1 <= length <= len(items) <= n_forms * length:
        raise InputError(
            f"{n_forms} forms of {length} cannot hold {len(items):,} items, each at least once and "
            "none twice in a form. Change the number of forms, their length, or the items."
        )
    rng, has = np.random.default_rng(seed), np.zeros((len(items), n_forms))
    for form in range(n_forms):
        has[np.argsort(has.sum(axis=1) + rng.random(len(items)))[:length], form] = 1
    _even_out(has, rng)
    forms, places = np.nonzero(has.T)
    order = np.lexsort([rng.random(forms.size), forms])
    return pd.DataFrame({"form": forms[order] + 1, "item": np.array(items, object)[places[order]]})


def _even_out(has: FloatArray, rng: np.random.Generator) -> None:
    """Swap items between forms. Pairs of items meet evenly when pairs of forms overlap evenly."""
    pairs, overlaps, patience = list(combinations(range(has.shape[1]), 2)), has.T @ has, _PATIENCE
    for _ in range(max(_MOST_TRIALS // max(len(pairs), 1), 2)):
        patience -= 1
        for f, g in pairs:
            out, into = np.flatnonzero(has[:, f] > has[:, g]), np.flatnonzero(has[:, g] > has[:, f])
            if not out.size:
                continue
            leaving, coming = has[out], has[into]
            leaving[:, f] = coming[:, g] = 0
            gaps = overlaps[f] - overlaps[g]
            change = (
                (coming @ (1 + gaps)) + (leaving @ (1 - gaps))[:, None] - 2 * leaving @ coming.T
            )
            if (least := change.min()) <= 0:
                i, j = divmod(rng.choice(np.flatnonzero(change == least)), into.size)
                has[[[out[i]], [into[j]]], [f, g]] = [[0, 1], [1, 0]]
                overlaps[:, [f, g]] = has.T @ has[:, [f, g]]
                overlaps[[f, g]] = overlaps[:, [f, g]].T
                patience = _PATIENCE if least < 0 else patience
        if not patience:
            return
