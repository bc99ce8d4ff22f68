"""Pool persons, so that equal covariates share item curves and equal rows are computed once."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mnlfa.arrays import ByteArray, FloatArray, IntArray
from mnlfa.compiled import helper, kernel
from mnlfa.estimation.lanes import WIDTH
from mnlfa.estimation.quadrature import MAX_BATCH_ROWS

Bits = NDArray[np.uint64]

_GOLDEN_RATIO_HASH = np.uint64(0x9E3779B97F4A7C15)


class Batches(NamedTuple):
    """Distinct rows of data, in batches that have the same covariates."""

    design: FloatArray  # (n_batches, n_columns); columns that were not pooled on are 0
    bounds: IntArray  # (n_batches + 1,): batch g is rows bounds[g] to bounds[g + 1]
    responses: FloatArray  # (n_items, n_rows + spare lanes)
    frequency: FloatArray  # (n_rows + spare lanes,): the persons who share each row


class Pooled(NamedTuple):
    batches: Batches
    persons: FloatArray  # (n_batches,): the persons in each batch
    row: IntArray  # (n_persons,): each person's row


def pool(responses: ByteArray, design: FloatArray, columns: tuple[int, ...]) -> Pooled:
    """Pool (n_persons, n_items) responses by the given columns of (n_persons, n_columns) design."""
    used, design = np.array(columns, dtype=np.int64), np.ascontiguousarray(design)
    keys = _sort_keys(responses, design.view(np.uint64), used)
    keys.sort()
    *batches, persons, row = _gather(responses, design, used, keys)
    return Pooled(Batches._make(batches), persons, row)


@kernel
def _sort_keys(responses: ByteArray, design_bits: Bits, used: IntArray) -> Bits:
    """Return keys that order persons by covariates, then sum score, then responses.

    Neighbours then have similar posteriors. A key's lowest bits are the person's number, because
    sorting keys is several times as fast as finding their order. Hashes that collide cost a little
    pooling and nothing else, since ``_gather`` compares the values themselves.
    """
    n_persons, n_items = responses.shape
    keys, person_bits = np.empty(n_persons, dtype=np.uint64), _person_bits(n_persons)
    multipliers = np.empty(n_items, dtype=np.uint32)
    state = np.uint64(1)
    for item in range(n_items):
        state = _mix(state, state)
        # Adds 1 to the sum score in the top ten bits, and noise below them.
        multipliers[item] = (1 << 22) + int(state >> np.uint64(42)) // n_items
    for person in range(n_persons):
        covariates, answers = np.uint64(0), np.uint64(0)
        for column in used:
            covariates = _mix(covariates, design_bits[person, column])
        for item in range(n_items):
            answers += np.uint64(responses[person, item]) * np.uint64(multipliers[item])
        key = (covariates >> np.uint64(40) << np.uint64(40)) + (answers << np.uint64(8))
        keys[person] = key & ~person_bits | np.uint64(person)
    return keys


@helper
def _person_bits(n_persons: int) -> np.uint64:
    bits = 1
    while bits < n_persons:
        bits = 2 * bits + 1
    return np.uint64(bits)


@helper
def _mix(state: np.uint64, word: np.uint64) -> np.uint64:
    mixed = state + word
    return (mixed ^ (mixed >> np.uint64(32))) * _GOLDEN_RATIO_HASH


@kernel
def _gather(
    responses: ByteArray, design: FloatArray, used: IntArray, keys: Bits
) -> tuple[FloatArray, IntArray, FloatArray, FloatArray, FloatArray, IntArray]:
    n_persons, n_items = responses.shape
    row = np.empty(n_persons, dtype=np.int64)
    first_person = np.empty(n_persons, dtype=np.int64)
    bounds = np.empty(n_persons + 1, dtype=np.int64)
    n_rows = n_batches = 0
    previous, person_bits = 0, _person_bits(n_persons)
    for key in keys:
        person = int(np.int64(key & person_bits))
        new_covariates = n_rows == 0
        for column in used:
            new_covariates |= design[person, column] != design[previous, column]
        new_row = new_covariates
        for item in range(n_items):
            new_row |= responses[person, item] != responses[previous, item]
        if new_row:
            if new_covariates or n_rows - bounds[n_batches - 1] == MAX_BATCH_ROWS:
                bounds[n_batches] = n_rows
                n_batches += 1
            first_person[n_rows] = person
            n_rows += 1
        row[person] = n_rows - 1
        previous = person
    bounds[n_batches] = n_rows

    frequency = np.zeros(n_rows + WIDTH)
    for person in range(n_persons):
        frequency[row[person]] += 1
    distinct = np.zeros((n_items, n_rows + WIDTH))
    for index in range(n_rows):
        for item in range(n_items):
            distinct[item, index] = responses[first_person[index], item]
    batch_design = np.zeros((n_batches, design.shape[1]))
    persons = np.zeros(n_batches)
    for batch in range(n_batches):
        for index in range(bounds[batch], bounds[batch + 1]):
            persons[batch] += frequency[index]
        for column in used:
            batch_design[batch, column] = design[first_person[bounds[batch]], column]
    return batch_design, bounds[: n_batches + 1], distinct, frequency, persons, row
