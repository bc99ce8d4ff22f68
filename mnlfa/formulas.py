"""Expand a formula such as ``age * C(study) + age^2`` into products. Nothing here runs as code."""

import re
from functools import lru_cache
from typing import NamedTuple

from mnlfa.errors import InputError

MAX_TERMS, MAX_DEGREE = 500, 6

_TOKEN = re.compile(r"`[^`]+`|\[`[^`]*`\]|\[[^\]]*\]|\w[\w.]*|\*\*|\S")
_GUIDE = (
    'Join names with + : and *, as in "a + b + a:b + a^2 + C(c)". Put a name with spaces or signs '
    "in `backticks`, and make any other term as a column of the data."
)


class Factor(NamedTuple):
    name: str
    is_categorical: bool = False  # it was written C(name), or with a level
    level: str | None = None


Product = tuple[Factor, ...]  # a power repeats its factor


@lru_cache(maxsize=1024)
def expand(formula: str) -> tuple[Product, ...]:
    """Return each distinct term, as it was first written. "" and "1" have none."""
    tokens = _TOKEN.findall(formula.strip().removeprefix("~"))
    if tokens.count("(") > 100:
        raise InputError("the formula has over 100 brackets. Write it more simply.")
    parser = _Parser(formula, tokens[::-1])
    terms = parser.sum() if tokens else []
    if parser.tokens:
        raise parser.refuse(parser.tokens[-1])
    return tuple(term for term in terms if term)


def quote(name: str, level: str | None = None) -> str:
    """Write a covariate, or one of its levels, as ``expand`` reads it."""
    text = name if re.fullmatch(r"[^\W\d][\w.]*", name) else f"`{name}`"
    return text if level is None else f"{text}[`{level}`]" if "]" in level else f"{text}[{level}]"


class _Parser:
    def __init__(self, formula: str, tokens: list[str]) -> None:
        self.formula, self.tokens = formula, tokens

    def sum(self) -> list[Product]:
        terms = self._crossing()
        while self._take("+"):
            terms = _distinct(terms + self._crossing())
        return terms

    def refuse(self, token: str) -> InputError:
        where = f'at "{token}"' if token else "at its end"
        return InputError(f'"{self.formula.strip()}" is not a formula, {where}. {_GUIDE}')

    def _crossing(self) -> list[Product]:
        terms = self._product(":")
        while self._take("*"):
            others = self._product(":")
            terms = _distinct(terms + others + _multiply(terms, others))
        return terms

    def _product(self, *signs: str) -> list[Product]:
        terms = self._power()
        while self._take(*signs):
            terms = _multiply(terms, self._power())
        return terms

    def _power(self) -> list[Product]:
        terms = self._atom()
        if not self._take("^", "**"):
            return terms
        power = self._next()
        if len(terms) > 1 or power not in map(str, range(1, MAX_DEGREE + 1)):
            raise InputError(
                f'"{self.formula.strip()}": a power is of one name, from 1 to {MAX_DEGREE}, as in '
                '"age^2". For interactions, use * or :'
            )
        return _multiply([terms[0] * int(power)], [()])

    def _atom(self) -> list[Product]:
        token = self._next()
        if token == "1":
            return [()]
        if token == "(":
            return self._closed(self.sum())
        if token == "I" and self._take("("):
            return self._closed(self._product("*"))
        if token in ("C", "factor") and self._take("("):
            return self._closed([(Factor(self._name(self._next()), is_categorical=True),)])
        name, following = self._name(token), self.tokens[-1] if self.tokens else ""
        if following == "(":
            raise self.refuse(f"{token}(")
        if following[:1] == "[" and following[-1] == "]":
            return [(Factor(name, True, self._next()[1:-1].strip().strip("`")),)]
        return [(Factor(name),)]

    def _name(self, token: str) -> str:
        if token[:1] == "`" and len(token) > 1:
            return token[1:-1].strip()
        if not re.match(r"[^\W\d]", token):
            raise self.refuse(token)
        return token

    def _closed(self, terms: list[Product]) -> list[Product]:
        if (token := self._next()) != ")":
            raise self.refuse(token)
        return terms

    def _take(self, *signs: str) -> bool:
        return bool(self.tokens) and self.tokens[-1] in signs and bool(self.tokens.pop())

    def _next(self) -> str:
        return self.tokens.pop() if self.tokens else ""


def _multiply(terms: list[Product], others: list[Product]) -> list[Product]:
    products = _distinct([term + other for other in others for term in terms])
    if max(map(len, products)) > MAX_DEGREE:
        raise InputError(f"a term multiplies over {MAX_DEGREE} variables. Use a simpler one.")
    return products


def _distinct(terms: list[Product]) -> list[Product]:
    by_content: dict[frozenset[tuple[Factor, int]], Product] = {}
    for term in terms:
        by_content.setdefault(frozenset((factor, term.count(factor)) for factor in term), term)
        if len(by_content) > MAX_TERMS:
            raise InputError(f"the formula has over {MAX_TERMS} terms. Use fewer.")
    return list(by_content.values())
