"""One person's adaptive test."""

import secrets
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, NamedTuple, Self

import numpy as np
import pandas as pd
from pydantic import BaseModel, NonNegativeInt, ValidationError

from mnlfa.adaptive.bank_file import Source, read_bank
from mnlfa.adaptive.choosing import REASONS, Chooser, Rules, Step, sd_in_hundred, to_hundred
from mnlfa.atomic import write_text
from mnlfa.data.columns import Code, as_code, key, spell
from mnlfa.errors import InputError, suggest


class Result(NamedTuple):
    score: float  # NaN until there is an answer
    sd: float
    scaled: float  # from 0 to 100
    scaled_sd: float
    n_answered: int
    reason: str  # for stopping; empty while the test goes on


class _State(BaseModel):
    format: Literal["mnlfa adaptive test"]
    format_version: int
    bank: str
    rules: dict[str, Any]
    seed: NonNegativeInt
    answers: dict[str, Code | None]


class AdaptiveTest:
    """Ask ``next_item()``, give ``answer(code)``, and read ``result``."""

    def __init__(self, bank: Source, seed: int | None = None, **rules: Any) -> None:
        self.bank, self.rules = read_bank(bank), Rules.of(rules)
        self.seed = secrets.randbits(52) if seed is None else seed
        self.answers: dict[str, Code | None] = {}  # in the order given, with None for a skip
        self._chooser, n_items = Chooser(self.bank, self.rules), len(self.bank.items)
        self._responses = np.full((1, n_items), np.nan)
        self._is_available = np.ones((1, n_items), bool)
        self._luck = np.random.default_rng(self.seed).random((n_items + 1, 1))

    def next_item(self) -> str | None:
        """Return the item to ask, or None if the test is over. It stays the same until answered."""
        return None if self._step.reason[0] else self.bank.items[self._step.item[0]]

    def codes(self, item: str) -> list[Code]:
        """Return the answers that an item takes, from the lowest."""
        return [code for code, _ in self.bank.structure.items[item].listed]

    def answer(self, code: Code | None) -> None:
        """Answer the next item, or skip it with None or NaN."""
        if (item := self.next_item()) is None:
            raise InputError(
                f"the test is over ({self.result.reason}), so it takes no more answers."
            )
        self._record(item, None if pd.isna(code) else code)

    @property
    def result(self) -> Result:
        step, count = self._step, int((~np.isnan(self._responses)).sum())
        score, sd = (float(values[0]) if count else np.nan for values in (step.score, step.sd))
        scaled = float(to_hundred(score)), float(sd_in_hundred(sd))
        return Result(score, sd, *scaled, count, REASONS[step.reason[0]])

    def save(self, path: str | Path) -> None:
        state = _State(
            format="mnlfa adaptive test",
            format_version=1,
            bank=self.bank.checksum,
            rules=self.rules.model_dump(),
            seed=self.seed,
            answers=self.answers,
        )
        write_text(Path(path), state.model_dump_json(indent=1) + "\n")

    @classmethod
    def load(cls, path: str | Path, bank: Source) -> Self:
        """Go on with a saved test, under its own rules."""
        try:
            state = _State.model_validate_json(Path(path).read_bytes())
        except ValidationError:
            raise InputError(f"{path} is not a saved adaptive test. Give another file.") from None
        if state.format_version != 1:
            raise InputError(f"{path} is from a later version of this program. Upgrade it.")
        test = cls(bank, state.seed, **state.rules)
        if state.bank != test.bank.checksum or state.answers.keys() - set(test.bank.items):
            raise InputError(f"{path} was begun with another bank. Give that one.")
        for item, code in state.answers.items():
            test._record(item, code)
        return test

    @cached_property
    def _step(self) -> Step:
        return self._chooser.step(
            self._responses, self._is_available, self._luck[len(self.answers)]
        )

    def _record(self, item: str, code: Code | None) -> None:
        number = self.bank.items.index(item)
        if code is not None:
            listed = {key(entry[0]): entry for entry in self.bank.structure.items[item].listed}
            if key(as_code(code)) not in listed:
                choices = map(spell, self.codes(item))
                raise InputError(f'"{code}" is not an answer to {item}. {suggest(code, choices)}')
            code, self._responses[0, number] = listed[key(as_code(code))]
        self.answers[item], self._is_available[0, number] = code, False
        self.__dict__.pop("_step", None)
