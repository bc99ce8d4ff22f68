"""Products of numeric variables, such as ``age`` and ``age:study``."""

from collections.abc import Collection, Mapping

from mnlfa.arrays import FloatArray
from mnlfa.errors import InputError, suggest
from mnlfa.formulas import expand

# The variables that are multiplied, in alphabetical order.
Term = tuple[str, ...]


def parse_term(text: str, variables: Collection[str]) -> Term:
    """Read one product of ``variables``."""
    terms = parse_formula(text, variables)
    if len(terms) != 1:
        raise InputError(f'"{text.strip()}" is not one term. Write a product as "a:b".')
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
    for product in expand(formula):
        for factor in product:
            if factor.name not in variables:
                raise InputError(
                    f'"{factor.name}" cannot be used here. {suggest(factor.name, variables)}'
                )
            if factor.is_categorical:
                raise InputError(f'"{factor.name}" is a number here. Write its name alone.')
        names = [factor.name for factor in product]
        terms[":".join(names)] = tuple(sorted(names))
    return terms


def term_values(term: Term, data: Mapping[str, FloatArray]) -> FloatArray:
    """Multiply out a term's variables."""
    values = data[term[0]]
    for name in term[1:]:
        values = values * data[name]
    return values
