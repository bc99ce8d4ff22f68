"""Read one cell's stored rows into arrays, in which methods line up by replication."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from analysis.measures import Replications
from mnlfa.arrays import IntArray
from simulation.storage.columns import ESTIMAND, INFERENCE
from simulation.storage.folder import Results
from simulation.storage.parts import Part

# A cell with more estimates than this is read a few estimands at a time, to bound the memory.
_MAX_ESTIMATES = 1_000_000

Estimand = tuple[str, str, float]


@dataclass(frozen=True)
class Estimates:
    """Arrays of shape (methods, estimands, replications)."""

    estimands: list[Estimand]
    values: Replications
    was_run: NDArray[np.bool_]

    @property
    def is_usable(self) -> NDArray[np.bool_]:
        return ~np.isnan(self.values.error)

    def chosen(self, usable: str) -> Replications:
        """Return each method's "own" usable replications, or those "common" to all."""
        if usable == "own":
            return self.values
        common = self.is_usable.all(axis=0)
        return self.values.each(lambda values: np.where(common, values, np.nan))


class CellRows:
    """The stored parts of one cell."""

    def __init__(self, results: Results, parts: Sequence[Part]) -> None:
        self._results, self._parts, self.cell = results, parts, parts[0].cell
        self.reps = np.concatenate([np.arange(p.reps.start, p.reps.stop) for p in parts])
        shape = len(self.cell.methods), self.reps.size
        self._true_score_r = np.full(shape, np.nan)
        self.fits_by_status: dict[str, NDArray[np.bool_]] = {}
        for table, method, rep, _ in self._read("fits", ["true_score_r"], ["status"]):
            self._true_score_r[method, rep] = table["true_score_r"].to_numpy()
            statuses = table["status"].unique().to_pylist()
            found = _positions(table["status"], statuses)
            for index, status in enumerate(statuses):
                fits = self.fits_by_status.setdefault(status, np.zeros(shape, bool))
                fits[method, rep] = found == index

    def batches(self) -> Iterator[Estimates]:
        estimands, size = self.cell.estimands, max(1, _MAX_ESTIMATES // self._true_score_r.size)
        for start in range(0, len(estimands), size):
            yield self.estimates(estimands[start : start + size])

    def estimates(self, estimands: list[Estimand]) -> Estimates:
        methods = self.cell.methods
        analyses, terms, truths = zip(*estimands, strict=True)
        # One spare row takes the estimands that were not asked for.
        place = np.full((len(estimands) + 1,) * 2, len(estimands))
        for index, (analysis, term, _) in enumerate(estimands):
            place[analyses.index(analysis), terms.index(term)] = index
        shape = len(methods), len(estimands) + 1, self.reps.size
        inference, was_run = np.full((len(INFERENCE), *shape), np.nan), np.zeros(shape, bool)
        for table, method, rep, (held, span) in self._read("estimates", INFERENCE, ESTIMAND[1:]):
            estimand = place[
                _positions(table["regression"], analyses), _positions(table["term"], terms)
            ]
            slots = (method * shape[1] + estimand) * shape[2] + rep
            for values, name in zip(inference, INFERENCE, strict=True):
                values.reshape(-1)[slots] = table[name].to_numpy()
            masks = [held.get(name, {}).get(a, 0) for name in methods for a in analyses]
            was_run[:, :-1, span] = _bits(masks, span.stop - span.start).reshape(
                len(methods), len(estimands), -1
            )
        estimate, se, low, high, p_value = inference[:, :, :-1]
        for values in estimate, low, high:
            values -= np.array(truths, float)[:, None]
        true_score_r = np.where(np.isnan(estimate), np.nan, self._true_score_r[:, None])
        values_by_rep = Replications(estimate, se, low, high, p_value, true_score_r)
        return Estimates(estimands, values_by_rep, was_run[:, :-1])

    def _read(
        self, name: str, numbers: Sequence[str], texts: Sequence[str]
    ) -> Iterator[tuple[pa.Table, IntArray, IntArray, tuple[dict[str, dict[str, int]], slice]]]:
        """Yield each part's rows, their places by method and replication, and what it holds."""
        texts = ["scoring", *texts]
        for index, part in enumerate(self._parts):
            if not (found := self._results.read_part(name, part, ["rep", *texts, *numbers], texts)):
                continue
            table, footer = found
            method = _positions(table["scoring"], self.cell.methods)
            if (method < 0).any():  # a run that started after us has added a method
                table, method = table.filter(method >= 0), method[method >= 0]
            start = index * len(part.reps)
            rep = table["rep"].to_numpy() + (start - part.reps.start)
            yield table, method, rep, (footer.held, slice(start, start + len(part.reps)))


def parts_by_cell(results: Results) -> list[list[Part]]:
    """Return the stored parts of each cell that has any, in the design's order."""
    parts: dict[str, list[Part]] = {cell.key: [] for cell in results.manifest.cells}
    for part in results.stored_parts("estimates"):
        parts[part.cell.key].append(part)
    return [found for found in parts.values() if found]


def _positions(column: pa.ChunkedArray, names: Sequence[str]) -> IntArray:
    """Return the place in ``names`` of each value of a dictionary column, or -1."""
    coded = column.combine_chunks()
    places = [names.index(name) if name in names else -1 for name in coded.dictionary.to_pylist()]
    return np.array(places, np.int64).take(np.asarray(coded.indices))


def _bits(masks: Sequence[int], size: int) -> NDArray[np.uint8]:
    packed = b"".join(mask.to_bytes(-(-size // 8), "little") for mask in masks)
    rows = np.frombuffer(packed, np.uint8).reshape(len(masks), -1)
    return np.unpackbits(rows, axis=1, count=size, bitorder="little")
