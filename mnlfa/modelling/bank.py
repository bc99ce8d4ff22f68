"""Calibrated binary and ordinal items on a standard normal scale, with or without subdomains."""

import hashlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from mnlfa.arrays import FloatArray, IntArray
from mnlfa.data.columns import spell
from mnlfa.data.names import plain, some
from mnlfa.errors import InputError
from mnlfa.estimation.bifactor.grid import log_prior
from mnlfa.estimation.bifactor.units import NONE, PRIMARY, SPECIFIC, item_table
from mnlfa.estimation.families import graded
from mnlfa.estimation.scorer import Scorer
from mnlfa.modelling.sample import check_size, encode_answers, read_columns
from mnlfa.modelling.simulating import each_item, simulate
from mnlfa.modelling.structure import Structure

_NODES = np.linspace(-7, 7, 281)
_ANSWERS_WITH_A_LOWEST = 1000
_CODES_ADVICE = (
    "A table of parameters counts codes from 0, unless its column `lowest` says otherwise. Mend "
    "that, recode the data, or declare a missing value with --missing."
)


def check_scored(scores: FloatArray) -> None:
    if np.isnan(scores).any():
        raise InputError(
            "some answers put a person too far out, or too precisely, to be scored. Check the "
            "bank's parameters, or use fewer of its items."
        )


class Wording(NamedTuple):
    text: str = ""
    labels: tuple[str, ...] = ()  # for the codes, from the lowest


@dataclass(frozen=True, eq=False, repr=False)
class Bank:
    structure: Structure
    estimates: FloatArray
    wording: Mapping[str, Wording] = field(default_factory=dict)

    def __post_init__(self) -> None:
        structure = self.structure
        if structure.covariates or structure.definition.free:
            raise InputError(
                "an item bank has no covariates, and a fixed scale. Fit it without them."
            )
        if others := [name for name, item in structure.items.items() if not item.codes]:
            raise InputError(f"an item bank's items are binary or ordinal. Remove {some(others)}.")

    @cached_property
    def items(self) -> list[str]:
        return list(self.structure.items)

    @cached_property
    def table(self) -> IntArray:
        return item_table(self.structure.specification)

    @cached_property
    def _scorer(self) -> Scorer:
        return Scorer(self.structure.specification, self.estimates)

    @cached_property
    def slopes(self) -> tuple[FloatArray, FloatArray]:
        """Each item's loadings in logits: on the primary dimension, and on its subdomain or 0."""
        primary, specific = self.table[:, PRIMARY], self.table[:, SPECIFIC]
        return self.estimates[primary], np.where(specific == NONE, 0, self.estimates[specific])

    @cached_property
    def loadings(self) -> pd.DataFrame:
        """By item: its group, and its standardised primary and specific loadings."""
        primary, specific = self.slopes
        sd = np.sqrt(primary**2 + specific**2 + graded.LOGIT_PER_PROBIT**2)
        groups = [self.structure.definition.group_of.get(item, "") for item in self.items]
        columns = {"group": groups, "primary": primary / sd, "specific": specific / sd}
        return pd.DataFrame(columns, pd.Index(self.items, name="item"))

    @cached_property
    def checksum(self) -> str:
        codes = [
            (name, list(map(spell, item.codes))) for name, item in self.structure.items.items()
        ]
        content = repr(codes).encode() + self.table.tobytes() + self.estimates.tobytes()
        return hashlib.sha256(content).hexdigest()[:16]

    def responses(self, data: pd.DataFrame) -> FloatArray:
        """Return (n_rows, n_items) categories from 0. An item with no column has no answers."""
        if isinstance(data, pd.DataFrame):
            present = set(map(plain, data.columns))
            absent = [item for item in self.items if plain(item) not in present]
            if 0 < len(absent) < len(self.items):
                data = pd.concat([data, pd.DataFrame(np.nan, data.index, absent)], axis=1)
        columns = read_columns(data, self.items, self.structure.definition)
        if not len(data):
            raise InputError("the data have no rows. Give a row for each person.")
        try:
            responses = np.array(encode_answers(self.structure, columns)).T
        except InputError as error:
            raise InputError(f"{str(error).partition(' Recode it.')[0]} {_CODES_ADVICE}") from None
        if not (responses == 0).any() and (responses > 0).sum() > _ANSWERS_WITH_A_LOWEST:
            raise InputError(f"nobody gave any item its lowest code. {_CODES_ADVICE}")
        return responses

    def moments(self, responses: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Return each row's primary EAP and posterior SD. With no answers they are the prior's."""
        mean, variance = self._scorer.standard(responses)
        return mean, np.sqrt(variance)

    def draws(self, data: pd.DataFrame, n_draws: int = 100, seed: Any = None) -> pd.DataFrame:
        """Draw from each row's posterior of the primary dimension. One with no answers gets NaN."""
        responses = self.responses(data)
        if not isinstance(n_draws, int | np.integer) or n_draws < 1:
            raise InputError(f"there cannot be {n_draws} draws. Ask for 1 or more.")
        check_size(len(data), n_draws)
        values = np.random.default_rng(seed).random((len(data), n_draws))
        check_scored(self._scorer.standard(responses, values)[0])
        values[np.isnan(responses).all(axis=1)] = np.nan
        names = [f"draw{number}" for number in range(1, n_draws + 1)]
        return pd.DataFrame(values, data.index, names, copy=False)

    def simulate(self, n_persons: int, seed: Any = None) -> pd.DataFrame:
        return simulate(self.structure, self.estimates, n_persons, np.random.default_rng(seed))

    def proportions(self, data: pd.DataFrame) -> pd.DataFrame:
        """Return each category's observed share, and the share expected of the whole population."""
        rows = []
        for (name, coding), answers, expected in zip(
            self.structure.items.items(), self.responses(data).T, self._expected(), strict=True
        ):
            if (given := answers[~np.isnan(answers)].astype(int)).size:
                observed = np.bincount(given, minlength=expected.size) / given.size
                shares = zip(map(spell, coding.codes), observed, expected, strict=True)
                rows += [(name, code, given.size, *both) for code, *both in shares]
        return pd.DataFrame(rows, columns=["item", "code", "n", "observed", "expected"])

    def _expected(self) -> Iterator[FloatArray]:
        weights, slots = (
            np.exp(log_prior(_NODES)),
            each_item(self.structure, self.estimates, np.ones((1, 1))),
        )
        # The two factors act as one normal factor would.
        for (_, item), loading in zip(slots, np.hypot(*self.slopes), strict=True):
            at_least = weights @ graded.at_least(item._replace(loading=loading), _NODES)
            yield -np.diff(np.r_[1, at_least, 0])

    def __repr__(self) -> str:
        n_groups = len(self.structure.definition.groups)
        return f"A bank of {len(self.items):,} items" + f" in {n_groups} subdomains" * bool(
            n_groups
        )
