"""Products of numeric variables, such as ``age`` and ``age:study``."""

import itertools
from collections.abc import Collection, Iterable, Mapping, Sequence

import numpy as np

from mnlfa.arrays import FloatArray
from mnlfa.errors import InputError, suggest
from mnlfa.formulas import Factor, expand

# The variables that are multiplied, in alphabetical order.
Term = tuple[str, ...]


def parse_term(text: str, variables: Collection[str]) -> Term:
    """Read one product of ``variables``."""
    terms = parse_formula(text, variables)
    if len(terms) != 1:
        raise InputError(
            f'"{text.strip()}" is not one term. Write a product as "a:b", and a level as "a[B]".'
        )
    return next(iter(terms.values()))


def parse_terms(texts: Collection[str], variables: Collection[str]) -> dict[str, Term]:
    """Read several terms, and return them by their spelling without spaces."""
    terms: dict[str, Term] = {}
    for text in texts:
        term = parse_term(text, variables)
        if term in terms.values():
            raise InputError(f'"{text.strip()}" is there twice. Keep one.')
        terms["".join(text.split())] = term
    return terms


def parse_formula(formula: str, variables: Collection[str]) -> dict[str, Term]:
    """Read a formula in numeric ``variables``. An empty one has no terms."""
    terms = {}
    present = {tuple(sorted(factor.name for factor in product)) for product in expand(formula)}
    for product in expand(formula):
        for place, factor in enumerate(product):
            rest = tuple(sorted(other.name for other in product[:place] + product[place + 1 :]))
            if (
                rest
                and rest not in present
                and _spell_out(factor, variables)[0] != _as_written(factor)
            ):
                raise InputError(
                    f'a product with {factor.name} needs "{":".join(rest)}" too. Add it.'
                )
        for names in itertools.product(*(_spell_out(factor, variables) for factor in product)):
            terms[":".join(names)] = tuple(sorted(names))
    return terms


def _as_written(factor: Factor) -> str:
    return factor.name if factor.level is None else f"{factor.name}[{factor.level}]"


def _spell_out(factor: Factor, variables: Collection[str]) -> list[str]:
    """Levels are variables such as study[A] and study[B]. "study" means all but the first."""
    levels = [name for name in variables if name.startswith(f"{factor.name}[")]
    if levels and factor.level is None:
        return levels[1:]
    name = f"{factor.name}[{factor.level}]" if levels else factor.name
    if name not in variables:
        raise InputError(f'"{name}" cannot be used here. {suggest(name, variables)}')
    if factor.is_categorical and not levels:
        raise InputError(f'"{name}" is a number here. Write its name alone, or give it `labels`.')
    return [name]


def term_values(term: Term, data: Mapping[str, FloatArray]) -> FloatArray:
    """Multiply out a term's variables."""
    values = data[term[0]]
    for name in term[1:]:
        values = values * data[name]
    return values


def design_columns(terms: Sequence[Term], data: Mapping[str, FloatArray], size: int) -> FloatArray:
    """Return (1 + n_terms, n_persons): the constant, and then the terms. An empty term is 1."""
    columns = np.ones((1 + len(terms), size))
    for row, term in enumerate(terms, start=1):
        columns[row] = term_values(term, data) if term else 1
    return columns


def sorted_terms(groups: Iterable[Iterable[Term]]) -> list[Term]:
    return sorted({term for group in groups for term in group})
