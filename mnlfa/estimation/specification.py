"""Which parameters a model has, and where each of them acts.

A person's model is a short vector of *slots*: each item's intercept and loading in turn, then the
latent mean and the log variance. Every parameter adds itself, times one column of the design
matrix, to one slot. Column 0 is the constant.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
from numpy.typing import NDArray

from mnlfa.arrays import BoolArray, FloatArray

Columns = tuple[int, ...]
Indices = NDArray[np.uint64]  # unsigned, which spares kernels a check for negative indices

INTERCEPTS = slice(0, -2, 2)
LOADINGS = slice(1, -2, 2)
MEAN = -2
LOGVAR = -1


@dataclass(frozen=True)
class Specification:
    """The design columns that moderate each part of a model, not counting the constant.

    ``intercept_dif`` and ``loading_dif`` have one entry per item. The latent mean and log variance
    have no constant, so both are 0 at the design's anchor.
    """

    intercept_dif: tuple[Columns, ...]
    loading_dif: tuple[Columns, ...]
    mean: Columns = ()
    variance: Columns = ()

    @cached_property
    def _columns_by_slot(self) -> list[Columns]:
        pairs = zip(self.intercept_dif, self.loading_dif, strict=True)
        return [*((0, *dif) for pair in pairs for dif in pair), self.mean, self.variance]

    @property
    def n_items(self) -> int:
        return len(self.intercept_dif)

    @property
    def n_slots(self) -> int:
        return len(self._columns_by_slot)

    @cached_property
    def slot(self) -> Indices:
        """Each parameter's slot, in rising order."""
        return np.repeat(
            np.arange(self.n_slots, dtype=np.uint64), [len(used) for used in self._columns_by_slot]
        )

    @cached_property
    def column(self) -> Indices:
        """Each parameter's design column."""
        return np.concatenate(self._columns_by_slot).astype(np.uint64)

    @cached_property
    def _place(self) -> NDArray[np.intp]:
        return (self.column * self.n_slots + self.slot).astype(np.intp)

    @cached_property
    def columns_used(self) -> Columns:
        return tuple(sorted(set(self.column.tolist())))

    @cached_property
    def changes_sign(self) -> BoolArray:
        """The parameters that change sign when the factor is reversed."""
        slots = np.arange(self.n_slots)
        return np.isin(self.slot, [*slots[LOADINGS], slots[MEAN]])

    @cached_property
    def simpler(self) -> "Specification | None":
        """The model to start from: this one without DIF, or else without impact."""
        if any(self.intercept_dif) or any(self.loading_dif):
            return without_dif(self.n_items, self.mean, self.variance)
        return without_dif(self.n_items) if self.mean or self.variance else None

    def coefficients(self, parameters: FloatArray, n_columns: int) -> FloatArray:
        """Lay parameters out as (n_columns, n_slots), so that ``design @ result`` gives slots."""
        matrix = np.zeros((n_columns, self.n_slots))
        matrix.put(self._place, parameters)
        return matrix

    def parameters(self, coefficients: FloatArray) -> FloatArray:
        """Pick this model's parameters out of a matrix laid out by ``coefficients``."""
        return coefficients.take(self._place)

    def metric(self, mean_products: FloatArray) -> FloatArray:
        """Lay out the design's (n_columns, n_columns) mean products as ``propose_step`` wants."""
        columns, neighbours = self._neighbours
        return np.where(neighbours, mean_products[self.column[:, None], columns], np.nan)

    @cached_property
    def _neighbours(self) -> tuple[Indices, BoolArray]:
        """The columns of the parameters that follow each one, and which of those share its slot."""
        following = np.arange(self.slot.size)[:, None] + np.arange(
            1 + max(map(len, self._columns_by_slot))
        )
        exists, following = following < self.slot.size, following % self.slot.size
        return self.column[following], exists & (self.slot[following] == self.slot[:, None])

    def names(self, items: Sequence[str], columns: Sequence[str]) -> list[str]:
        """Name the parameters, as in ``y2.loading``, ``y2.loading:age`` and ``logvar:sex``."""
        slots = [f"{item}.{part}" for item in items for part in ("intercept", "loading")]
        slots += ["mean", "logvar"]
        return [
            f"{slots[slot]}:{columns[column]}" if column else slots[slot]
            for slot, column in zip(self.slot, self.column, strict=True)
        ]


@lru_cache(maxsize=64)
def without_dif(n_items: int, mean: Columns = (), variance: Columns = ()) -> Specification:
    """Return the model in which covariates act on the factor alone; with none, the 2PL."""
    return Specification(((),) * n_items, ((),) * n_items, mean, variance)
