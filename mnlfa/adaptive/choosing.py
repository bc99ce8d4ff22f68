"""One step of an adaptive test, for many persons at once: stop, or choose an item."""

from typing import Annotated, Any, NamedTuple, Self

import numpy as np
from pydantic import Field

from mnlfa.arrays import BoolArray, FloatArray, IntArray
from mnlfa.data.names import plain
from mnlfa.errors import InputError, suggest
from mnlfa.estimation.bifactor.information import item_information
from mnlfa.estimation.bifactor.units import SUBDOMAIN
from mnlfa.estimation.item_choice import NOTHING_INFORMATIVE, NOTHING_LEFT, choose_items
from mnlfa.modelling.bank import Bank, check_scored
from mnlfa.settings import Section, naming_keys

REASONS = "", "precision", "length", "no items left", "information"
UNGROUPED = "none"
_SCALE_END = 3

NotNegative = Annotated[float, Field(ge=0)]
Positive = Annotated[int, Field(ge=1)]


class Rules(Section):
    """docs/adaptive.md describes each."""

    sd: NotNegative = 0.3
    max_items: Positive = 40
    min_items: Positive = 1
    min_information: NotNegative = 0.01
    balance: bool | dict[str, NotNegative] = False
    randomise: Positive = 1

    @classmethod
    def of(cls, keys: dict[str, Any]) -> Self:
        if isinstance(balance := keys.get("balance"), str):
            keys = keys | {"balance": _read_balance(balance)}
        with naming_keys("the test's rules"):
            rules = cls.model_validate(keys)
        if rules.min_items > rules.max_items:
            raise InputError(f"min_items is over max_items, {rules.max_items}. Change one.")
        return rules


class Step(NamedTuple):
    score: FloatArray
    sd: FloatArray
    item: IntArray  # the next, unless there is a reason to stop
    reason: IntArray  # a place in REASONS


class Chooser:
    def __init__(self, bank: Bank, rules: Rules) -> None:
        self._bank, self._rules = bank, rules
        self._groups = bank.table[:, SUBDOMAIN].copy()
        self._targets = _targets(bank, rules.balance) if rules.balance else np.empty(0)

    def step(self, responses: FloatArray, is_available: BoolArray, luck: FloatArray) -> Step:
        """``luck`` is a uniform draw for each person."""
        bank, rules = self._bank, self._rules
        (score, sd), length = bank.moments(responses), np.count_nonzero(responses >= 0, axis=1)
        check_scored(score)
        score[length == 0], sd[length == 0] = 0, 1
        may_stop, item = length >= rules.min_items, np.zeros(len(responses), np.int64)
        is_precise, is_long = may_stop & (sd <= rules.sd), length >= rules.max_items
        going = ~(is_precise | is_long)
        responses, is_available = responses[going], is_available[going]
        if self._targets.size:
            is_available &= self._targets[self._groups] > 0
        worth = item_information(bank.table, bank.estimates, score[going], responses)
        least, n_best = (
            may_stop[going] * rules.min_information,
            min(rules.randomise, len(bank.items)),
        )
        item[going] = choose_items(
            worth, responses, is_available, least, self._groups, self._targets, n_best, luck[going]
        )
        stops = is_precise, is_long & ~is_precise, item == NOTHING_LEFT, item == NOTHING_INFORMATIVE
        return Step(score, sd, item, np.arange(1, len(REASONS)) @ stops)


def to_hundred(score: Any) -> Any:
    """Put -3 at 0 and +3 at 100, and clip."""
    return np.clip(50 + score * 50 / _SCALE_END, 0, 100)


def sd_in_hundred(sd: Any) -> Any:
    return sd * 50 / _SCALE_END


def _read_balance(text: str) -> bool | dict[str, float]:
    parts = (part.rpartition("=") for part in text.split(","))
    try:
        return plain(text) == "equal" or {name.strip(): float(share) for name, _, share in parts}
    except ValueError:
        raise InputError(f'the balance cannot be "{text}". Give equal, or mood=2,body=1.') from None


def _targets(bank: Bank, balance: bool | dict[str, float]) -> FloatArray:
    """Return each subdomain's share of a test."""
    names = [*bank.structure.definition.groups, UNGROUPED][: bank.table[:, SUBDOMAIN].max() + 1]
    shares = np.ones(len(names))
    if isinstance(balance, dict):
        weights = {plain(name): weight for name, weight in balance.items()}
        for name in weights.keys() - set(map(plain, names)):
            raise InputError(f'the bank has no subdomain "{name}". {suggest(name, names)}')
        shares = np.array([weights.get(plain(name), 0.0) for name in names])
    if len(names) < 2 or not shares.any():
        raise InputError("there is nothing to balance. That takes subdomains, and a share over 0.")
    return np.asarray(shares / shares.sum())
