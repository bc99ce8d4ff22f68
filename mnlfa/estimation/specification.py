"""Which parameters a model has, and where each of them acts.

A person's model is a short vector of *slots*: each item's intercept and loading in turn, then
any extra ones (thresholds, log residual variances), then any loadings on subdomains, and last
the latent mean and the log variance.
Every parameter adds itself, times one column of the design matrix, to one slot. Column 0 is the
constant.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from mnlfa.arrays import BoolArray, FloatArray, IntArray
from mnlfa.estimation.constraints import Constraints, FreeParameters, Place
from mnlfa.estimation.families.base import BINARY, CONTINUOUS, ORDINAL, ItemSlots

Columns = tuple[int, ...]
Indices = NDArray[np.uint64]  # unsigned, which spares kernels a check for negative indices

MEAN = -2
LOGVAR = -1


@dataclass(frozen=True)
class Specification:
    """The design columns that moderate each part of a model, not counting the constant.

    ``intercept_dif`` and ``loading_dif`` have one entry per item. So have ``families`` and
    ``extra_dif``, unless all items are binary; the latter's holds columns for each extra slot.

    An ordinal item's thresholds take the place of its constant intercept. The latent mean and log
    variance have no constant unless they list column 0, so both are 0 at the design's anchor.
    """

    intercept_dif: tuple[Columns, ...]
    loading_dif: tuple[Columns, ...]
    mean: Columns = ()
    variance: Columns = ()
    families: tuple[int, ...] = ()
    extra_dif: tuple[tuple[Columns, ...], ...] = ()
    constraints: Constraints = Constraints()  # noqa: RUF009 (it is frozen)
    groups: tuple[int, ...] = ()  # for a bifactor model: each item's subdomain from 0, or -1

    def __hash__(self) -> int:
        return self._hash

    @cached_property
    def _hash(self) -> int:
        """A replication looks its models up dozens of times."""
        return hash((self.intercept_dif, self.loading_dif, self.mean, self.variance, self.groups))

    @cached_property
    def columns_by_slot(self) -> list[Columns]:
        slots: list[Columns] = []
        for family, *dif in zip(
            self.item_families, self.intercept_dif, self.loading_dif, strict=True
        ):
            slots += [dif[0] if family == ORDINAL else (0, *dif[0]), (0, *dif[1])]
        slots += [(0, *dif) for item in self.extra_dif for dif in item]
        slots += [(0,) for group in self.groups if group >= 0]
        return [*slots, self.mean, self.variance]

    @cached_property
    def item_families(self) -> tuple[int, ...]:
        return self.families or (BINARY,) * self.n_items

    @cached_property
    def is_binary(self) -> bool:
        return set(self.item_families) == {BINARY}

    @cached_property
    def is_categorical(self) -> bool:
        return set(self.item_families) <= {BINARY, ORDINAL}

    @property
    def intercepts(self) -> slice:
        return slice(0, 2 * self.n_items, 2)

    @property
    def loadings(self) -> slice:
        return slice(1, 2 * self.n_items, 2)

    @cached_property
    def extra_starts(self) -> IntArray:
        """Each item's first extra slot, and then the slot that follows them all."""
        counts = [len(item) for item in self.extra_dif] or [0] * self.n_items
        return np.cumsum([2 * self.n_items, *counts])

    def extra_slots(self, item: int) -> slice:
        return slice(*self.extra_starts[item : item + 2].tolist())

    @cached_property
    def residual_slots(self) -> IntArray:
        """Each item's slot for its log residual variance, or 0."""
        return np.where(np.equal(self.item_families, CONTINUOUS), self.extra_starts[:-1], 0)

    @cached_property
    def specific_slots(self) -> IntArray:
        """Each item's slot for its loading on a subdomain, or 0."""
        is_grouped = np.array(self.groups or (-1,) * self.n_items) >= 0
        return np.where(is_grouped, self.extra_starts[-1] + is_grouped.cumsum() - 1, 0)

    def item(self, slots: FloatArray, item: int) -> ItemSlots:
        """Pick one item out of (n, n_slots) ``slots``."""
        return ItemSlots(
            slots[:, 2 * item], slots[:, 2 * item + 1], slots[:, self.extra_slots(item)]
        )

    @cached_property
    def free(self) -> FreeParameters | None:
        """The parameters that are left to estimate, unless that is all of them."""
        return FreeParameters(list(self.position), self.constraints) if self.constraints else None

    @cached_property
    def position(self) -> dict[Place, int]:
        """Each parameter's number, by its slot and column."""
        places = zip(self.slot.tolist(), self.column.tolist(), strict=True)
        return {place: number for number, place in enumerate(places)}

    @property
    def n_items(self) -> int:
        return len(self.intercept_dif)

    @property
    def n_free(self) -> int:
        return self.free.leaders.size if self.free else self.slot.size

    @property
    def n_slots(self) -> int:
        return len(self.columns_by_slot)

    @cached_property
    def slot(self) -> Indices:
        """Each parameter's slot, in rising order."""
        return np.repeat(
            np.arange(self.n_slots, dtype=np.uint64), [len(used) for used in self.columns_by_slot]
        )

    @cached_property
    def column(self) -> Indices:
        """Each parameter's design column."""
        return np.array([c for used in self.columns_by_slot for c in used], np.uint64)

    @cached_property
    def _place(self) -> NDArray[np.intp]:
        return (self.column * self.n_slots + self.slot).astype(np.intp)

    @cached_property
    def columns_used(self) -> Columns:
        return tuple(sorted(set(self.column.tolist())))

    @cached_property
    def dif_columns(self) -> Columns:
        return tuple(sorted({c for used in self.columns_by_slot[:MEAN] for c in used} - {0}))

    @cached_property
    def changes_sign(self) -> BoolArray:
        """The parameters that change sign when the factor is reversed."""
        changes = np.zeros(self.n_slots, bool)
        changes[self.loadings] = changes[MEAN] = True
        return changes[self.slot]

    @cached_property
    def can_be_reversed(self) -> bool:
        """Whether the constraints still hold when the factor is."""
        if self.free is None:
            return True
        some = self.free.expand(np.arange(1.0, self.free.leaders.size + 1))
        return self.allows(np.where(self.changes_sign, -some, some))

    def allows(self, parameters: FloatArray) -> bool:
        free = self.free
        return not free or np.allclose(free.expand(free.nearest(parameters)), parameters, atol=0)

    @cached_property
    def simpler(self) -> "Specification | None":
        """The model to start from: this one without subdomains, DIF, or else impact."""
        if self.groups:
            fixed = tuple(f for f in self.constraints.fixed if f[0][0] < self.extra_starts[-1])
            return replace(self, groups=(), constraints=replace(self.constraints, fixed=fixed))
        if self.dif_columns:
            plain = self.items_alone
            return replace(
                plain, mean=self.mean, variance=self.variance, constraints=self.constraints
            )
        if any(self.mean) or any(self.variance):
            mean, variance = ((0,) * (0 in used) for used in (self.mean, self.variance))
            return replace(self, mean=mean, variance=variance)
        return None

    @cached_property
    def items_alone(self) -> "Specification":
        """The same items, with no covariates or constraints."""
        none, extra = ((),) * self.n_items, tuple(((),) * len(item) for item in self.extra_dif)
        return Specification(none, none, families=self.families, extra_dif=extra)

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
        column, columns, gaps = self._neighbours
        return mean_products.take(columns * len(mean_products) + column) + gaps

    @cached_property
    def _neighbours(self) -> tuple[IntArray, IntArray, FloatArray]:
        """Each free parameter's column, those of the next ones, and NaN past its slot's end."""
        leaders = self.free.leaders if self.free else slice(None)
        slot, column = self.slot[leaders], self.column[leaders].astype(np.int64)
        following = np.arange(slot.size)[:, None] + np.arange(
            1 + max(map(len, self.columns_by_slot))
        )
        exists, following = following < slot.size, following % max(slot.size, 1)
        gaps = np.where(exists & (slot[following] == slot[:, None]), 0, np.nan)
        return column[:, None], column[following], gaps

    def names(self, items: Sequence[str], columns: Sequence[str]) -> list[str]:
        """Name the parameters, as in ``y2.loading``, ``y2.loading:age`` and ``logvar:sex``."""
        slots = [f"{item}.{part}" for item in items for part in ("intercept", "loading")]
        for item, family, extra in zip(items, self.item_families, self.extra_dif, strict=False):
            thresholds = [f"{item}.intercept{k}" for k in range(1, len(extra) + 1)]
            slots += [f"{item}.logresvar"] if family == CONTINUOUS else thresholds
        slots += [
            f"{items[item]}.specific_loading"
            for item in np.flatnonzero(self.specific_slots).tolist()
        ]
        slots += ["mean", "logvar"]
        return [
            f"{slots[slot]}:{columns[column]}" if column else slots[slot]
            for slot, column in zip(self.slot.tolist(), self.column.tolist(), strict=True)
        ]


def without_dif(n_items: int, mean: Columns = (), variance: Columns = ()) -> Specification:
    """Return the model in which covariates act on the factor alone; with none, the 2PL."""
    return Specification(((),) * n_items, ((),) * n_items, mean, variance)
