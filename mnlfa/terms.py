"""Terms of a linear predictor, such as ``age`` and ``age:study``. Nothing here runs as code."""

from collections.abc import Collection, Mapping

from mnlfa.arrays import FloatArray
from mnlfa.errors import InputError, suggest

# The variables that are multiplied, in alphabetical order.
Term = tuple[str, ...]


def parse_term(text: str, variables: Collection[str]) -> Term:
    """Read one product of ``variables``."""
    names = [name.strip() for name in text.split(":")]
    for name in names:
        if name in variables:
            continue
        if not name.isidentifier():
            raise InputError(
                f'"{text.strip()}" is not a term. Join names with + and :, as in "a + b + a:b". '
                'Write a square as "a:a".'
            )
        raise InputError(f'"{name}" cannot be used here. {suggest(name, variables)}')
    return tuple(sorted(names))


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
    """Read a sum of terms. An empty formula has none."""
    return parse_terms(formula.split("+") if formula.strip() else [], variables)


def term_values(term: Term, data: Mapping[str, FloatArray]) -> FloatArray:
    """Multiply out a term's variables."""
    values = data[term[0]]
    for name in term[1:]:
        values = values * data[name]
    return values
