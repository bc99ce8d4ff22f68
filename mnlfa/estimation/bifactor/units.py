"""Arrange answers as units: the distinct patterns that persons give within one subdomain."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from mnlfa.arrays import FloatArray, IntArray
from mnlfa.estimation.families.base import ORDINAL
from mnlfa.estimation.specification import Specification

NONE = -1
SUBDOMAIN, PRIMARY, SPECIFIC, FIRST_THRESHOLD, N_THRESHOLDS = range(5)
_ANSWERS_AT_ONCE, _ROWS_AT_ONCE = 60_000, 5_000


class Units(NamedTuple):
    """An entry is one answer to one item. An array named for starts has an element for the end."""

    entry_item: IntArray
    entry_answer: IntArray
    entry_starts: IntArray  # by subdomain
    unit_starts: IntArray  # by subdomain
    answer_starts: IntArray  # by unit, into ``answers``
    answers: IntArray  # entries, counted from their subdomain's first


class Part(NamedTuple):
    """As many distinct rows as can be worked on at once."""

    rows: slice
    units: Units
    membership: csr_array  # (n_rows, n_units)
    members: csr_array  # its transpose


class Patterns(NamedTuple):
    parts: list[Part]
    frequency: FloatArray  # (n_rows,)
    row: IntArray  # (n_persons,)


def item_table(model: Specification) -> IntArray:
    """Return each item's subdomain and its parameters' places. A binary one has one threshold."""
    groups = np.array(model.groups or (NONE,) * model.n_items)
    position = model.slot.astype(np.int64).searchsorted
    items, is_ordinal = np.arange(model.n_items), np.equal(model.item_families, ORDINAL)
    columns = [
        np.where(groups == NONE, groups.max() + 1, groups),
        position(2 * items + 1),
        np.where(groups == NONE, NONE, position(model.specific_slots)),
        position(np.where(is_ordinal, model.extra_starts[:-1], 2 * items)),
        np.where(is_ordinal, np.diff(model.extra_starts), 1),
    ]
    return np.column_stack(columns).astype(np.int64)


def has_specific(items: IntArray, parameters: FloatArray) -> bool:
    """A bank may have subdomains only to balance tests by."""
    return bool(parameters[items[items[:, SPECIFIC] != NONE, SPECIFIC]].any())


def check_categories(items: IntArray, responses: FloatArray) -> None:
    """Kernels index by category and check no bounds."""
    if responses.shape[1] != len(items):
        raise ValueError(f"Responses have shape {responses.shape}. Give {len(items)} columns.")
    if (responses < 0).any() or (responses > items[:, N_THRESHOLDS].astype(float)).any():
        raise ValueError("Every response must be one of its item's categories from 0, or NaN.")


def arrange(items: IntArray, responses: FloatArray) -> Patterns:
    """Take (n_persons, n_items) categories from 0, with NaN for no answer."""
    check_categories(items, responses)
    first, row = distinct_rows(every := as_bytes(responses))
    rows = every[first]
    load = np.count_nonzero(rows, axis=1).clip(_ANSWERS_AT_ONCE // _ROWS_AT_ONCE).cumsum()
    n_parts = 1 + load[-1] // _ANSWERS_AT_ONCE
    bounds = load.searchsorted(np.linspace(0, load[-1], n_parts + 1), "right").tolist()
    parts = [_part(items, rows, slice(*bounds[k : k + 2])) for k in range(n_parts)]
    return Patterns(parts, np.bincount(row).astype(float), row)


def _part(items: IntArray, all_rows: NDArray[np.uint8], rows: slice) -> Part:
    width, n_rows = items[:, N_THRESHOLDS].max() + 1, rows.stop - rows.start
    entries, answers, sizes, unit_of, n_units = [], [], [], [], [0]
    for subdomain in range(items[:, SUBDOMAIN].max() + 1):
        own = np.flatnonzero(items[:, SUBDOMAIN] == subdomain)
        first, unit = distinct_rows(given := all_rows[rows, own])
        patterns = given[first]
        if not patterns[0].any():  # no answers, which sorts first
            patterns, unit = patterns[1:], unit - 1
        pattern, place = np.nonzero(patterns)
        found, numbers = np.unique(own[place] * width + patterns[pattern, place] - 1, False, True)
        entries.append(found)
        answers.append(numbers)
        sizes.append(np.count_nonzero(patterns, axis=1))
        unit_of.append(np.where(unit < 0, NONE, unit + n_units[-1]))
        n_units.append(n_units[-1] + len(patterns))
    by_row = np.column_stack(unit_of)
    used = by_row[by_row != NONE]
    layout = np.ones(used.size), used, _starts((by_row != NONE).sum(axis=1))
    membership = csr_array(layout, (n_rows, n_units[-1]))
    units = Units(
        *np.divmod(np.concatenate(entries), width),
        _starts([found.size for found in entries]),
        np.array(n_units),
        _starts(np.concatenate(sizes)),
        np.concatenate(answers),
    )
    return Part(rows, units, membership, membership.T.tocsr())


def as_bytes(responses: FloatArray) -> NDArray[np.uint8]:
    """Count categories from 1, with 0 for no answer."""
    return np.fmax(responses + 1, 0).astype(np.uint8)


def distinct_rows(rows: NDArray[np.uint8]) -> tuple[IntArray, IntArray]:
    """Return where each distinct row first stands, in rising order, and which each row is."""
    keys = np.ascontiguousarray(rows).view(np.dtype((np.void, rows.shape[1]))).ravel()
    _, first, inverse = np.unique(keys, return_index=True, return_inverse=True)
    return first, inverse


def _starts(sizes: IntArray | list[int]) -> IntArray:
    return np.concatenate([[0], np.cumsum(sizes)]).astype(np.int64)
