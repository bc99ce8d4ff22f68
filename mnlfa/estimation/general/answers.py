"""Arrange answers in batches of rows, each with the distinct entries that its rows use."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mnlfa.arrays import FloatArray, IntArray
from mnlfa.compiled import kernel
from mnlfa.estimation.quadrature import MAX_BATCH_ROWS
from mnlfa.estimation.specification import Columns

ROOM_FOR_CATEGORIES = 100

SmallIndices = NDArray[np.uint32]


class Answers(NamedTuple):
    """Distinct rows of data. An array named for starts has one more element, for the end."""

    design: FloatArray  # (n_rows, n_columns)
    frequency: FloatArray  # (n_rows,)
    centre: FloatArray  # (n_rows,): where each posterior last was. It saves time, and nothing else
    row_starts: IntArray  # into row_entries
    row_entries: SmallIndices  # counted from the batch's first entry
    batch_row_starts: IntArray
    batch_entry_starts: IntArray
    entry_item: SmallIndices
    entry_answer: FloatArray


class Arranged(NamedTuple):
    answers: Answers
    row: IntArray  # (n_persons,): each person's row


def in_batches(
    responses: FloatArray, design: FloatArray, dif_columns: Columns, guess: FloatArray
) -> Arranged:
    """Put together persons with equal DIF covariates and a similar ``guess`` at eta.

    Answers must be categories 0, 1, ... or NaN.
    """
    order = np.lexsort([guess, *(design[:, column] for column in dif_columns)])
    return _arrange(responses, design, guess, order, np.array(dif_columns, np.int64), True)


def one_by_one(responses: FloatArray, design: FloatArray, guess: FloatArray) -> Arranged:
    """Give each distinct row a batch, so that nothing about it depends on any other."""
    # Any sum that seldom ties will bring equal rows together.
    weights = np.sqrt(np.arange(2, 2 + responses.shape[1]) + np.pi)
    order = np.argsort(np.fmax(responses, -np.e) @ weights + design.sum(axis=1))
    return _arrange(responses, design, guess, order, np.empty(0, np.int64), False)


def _arrange(
    responses: FloatArray,
    design: FloatArray,
    guess: FloatArray,
    order: IntArray,
    dif_columns: IntArray,
    shares: bool,
) -> Arranged:
    n_persons, n_answers = len(design), responses.size - np.count_nonzero(np.isnan(responses))
    row, first = np.empty((2, n_persons), np.int64)
    starts = np.zeros((3, n_persons + 1), np.int64)
    row_entries, items = np.empty((2, n_answers), np.uint32)
    values, known = (
        np.empty(n_answers),
        np.full((responses.shape[1], ROOM_FOR_CATEGORIES * shares), -1),
    )
    n_rows, n_batches = _gather(
        responses, design, order, dif_columns, row, first, starts, row_entries, items, values, known
    )
    first, frequency = first[:n_rows], np.bincount(row, minlength=n_rows).astype(float)
    by_row = design[first], frequency, guess[first], starts[0, : n_rows + 1], row_entries
    by_batch = starts[1, : n_batches + 1], starts[2, : n_batches + 1], items, values
    return Arranged(Answers(*by_row, *by_batch), row)


@kernel
def _gather(
    responses: FloatArray,
    design: FloatArray,
    order: IntArray,
    dif_columns: IntArray,
    row: IntArray,
    first_person: IntArray,
    starts: IntArray,
    row_entries: SmallIndices,
    entry_item: SmallIndices,
    entry_answer: FloatArray,
    known: IntArray,
) -> tuple[int, int]:
    """Fill in the arrays from ``row`` on. ``known`` has each category's latest entry, if shared."""
    n_rows = n_batches = n_entries = n_answers = previous = 0
    shares = known.size > 0
    for person in order:
        is_new_batch = n_rows == 0
        for column in dif_columns:
            is_new_batch |= design[person, column] != design[previous, column]
        is_new_row = is_new_batch
        for column in range(design.shape[1]):
            is_new_row |= design[person, column] != design[previous, column]
        for item in range(0 if is_new_row else responses.shape[1]):
            this, last = responses[person, item], responses[previous, item]
            is_new_row |= this != last and not (np.isnan(this) and np.isnan(last))
        if is_new_row:
            if is_new_batch or n_rows - starts[1, n_batches - 1] == (
                MAX_BATCH_ROWS if shares else 1
            ):
                n_batches += 1
            first_entry = starts[2, n_batches - 1]
            for item in range(responses.shape[1]):
                answer = responses[person, item]
                if np.isnan(answer):
                    continue
                entry = known[item, int(answer)] if shares else -1
                if entry < first_entry:
                    entry, entry_item[n_entries], entry_answer[n_entries] = n_entries, item, answer
                    n_entries += 1
                    if shares:
                        known[item, int(answer)] = entry
                row_entries[n_answers] = entry - first_entry
                n_answers += 1
            first_person[n_rows] = person
            n_rows += 1
            starts[0, n_rows], starts[1, n_batches] = n_answers, n_rows
            starts[2, n_batches] = n_entries
        row[person], previous = n_rows - 1, person
    return n_rows, n_batches
