"""Read a formula such as ``z ~ score * sex + age``, and refuse one that would condition wrongly."""

from collections.abc import Collection

import numpy as np
import pandas as pd

from mnlfa.arrays import BoolArray, FloatArray
from mnlfa.data.coding import CovariateCoding, learn_covariate
from mnlfa.data.columns import Code, Column, key
from mnlfa.data.missing_codes import check_for_missing_codes
from mnlfa.data.names import plain
from mnlfa.errors import InputError
from mnlfa.formulas import expand
from mnlfa.modelling.definition import Definition
from mnlfa.modelling.sample import read_columns
from mnlfa.modelling.structure import Structure
from mnlfa.two_step.equation import Equation

SCORE = "score"


class RegressionFormula:
    def __init__(self, text: str, fitted: Structure) -> None:
        if not isinstance(text, str):
            raise InputError('the formula comes first, as in regress("z ~ score", data).')
        self.text, self._fitted = text.strip(), fitted
        left, tilde, right = text.partition("~")
        outcomes, products = (expand(left), expand(right)) if tilde else ((), ())
        if list(map(len, outcomes)) != [1] or outcomes[0][0].is_categorical:
            raise InputError(f'"{self.text}" should be like "outcome ~ score + x", or "score ~ x".')
        self._outcome, factors = outcomes[0][0].name, [f for product in products for f in product]
        self._check_roles(set(map(plain, (factor.name for factor in factors))))
        own = ([f for f in product if plain(f.name) == SCORE] for product in products)
        if any(len(found) > 1 or any(f.is_categorical for f in found) for found in own):
            raise InputError(f'"{self.text}": the score can have no powers or levels. Remove them.')
        self._definition = Definition(items=fitted.definition.items, mean=right)
        self._predictors = [name for name in self._definition.covariates if plain(name) != SCORE]

    @property
    def columns(self) -> list[str]:
        """Those of the data that it uses."""
        return [self._outcome] * (plain(self._outcome) != SCORE) + self._predictors

    def equation(
        self, data: pd.DataFrame, is_scored: BoolArray, missing: Collection[Code]
    ) -> tuple[BoolArray, Equation, list[str]]:
        """Return the complete rows, the regression on them, and its terms' names."""
        declared = self._fitted.definition
        columns = read_columns(data, self.columns, declared, missing)
        is_used = np.logical_and.reduce(
            [is_scored, *(~np.isnan(c.values) for c in columns.values())]
        )
        if not is_used.any():
            raise InputError(f'no row has a score and every variable of "{self.text}". Use fewer.')
        columns = {name: column.only(is_used) for name, column in columns.items()}
        codings = {name: self._coding(columns.get(name)) for name in self._definition.covariates}
        values = {
            name: coding.encode(columns[name])[is_used]
            if name in columns
            else np.ones(is_used.sum())
            for name, coding in codings.items()
        }
        structure = Structure(self._definition, self._fitted.items, codings)
        has_score = [
            any(plain(name) == SCORE for name, _ in parts) for parts in structure.column_parts
        ]
        outcome = None
        if column := columns.get(self._outcome):
            outcome, allowed = (
                column.numbers("An outcome must be numbers.")[is_used],
                declared.declared("not_missing", column.name),
            )
            check_for_missing_codes(column, np.unique(outcome).tolist(), allowed)
        equation = Equation(outcome, structure.terms(values, is_used.sum()), np.array(has_score))
        return is_used, equation, ["intercept", *structure.column_names[1:]]

    def check_outcome_is_unknown(self, equation: Equation, design: FloatArray) -> None:
        """The outcome may be one of the fit's covariates under another name."""
        as_covariate = Equation(
            equation.outcome, np.linalg.qr(design)[0], np.zeros(design.shape[1], bool)
        )
        if equation.outcome is not None:
            residuals = as_covariate.least_squares(equation.outcome).residuals
            if residuals.var() < 1e-4 * equation.outcome.var():
                raise self._known_outcome()

    def _coding(self, column: Column | None) -> CovariateCoding:
        if column is None:  # the score
            return CovariateCoding()
        fitted = {plain(name): found for name, found in self._fitted.covariates.items()}
        levels = fitted.get(plain(column.name), CovariateCoding()).levels
        reference = levels[0] if levels and key(levels[0]) in map(key, column.distinct()) else None
        allowed = self._fitted.definition.declared("not_missing", column.name)
        is_categorical = bool(levels) or self._definition.covariates[column.name]
        return learn_covariate(column, is_categorical, reference, allowed)

    def _check_roles(self, predictors: set[str]) -> None:
        fitted, outcome = self._fitted, plain(self._outcome)
        if fitted.definition.groups:
            raise InputError("a bifactor fit cannot condition its scores. Fit one dimension.")
        if SCORE in map(plain, [*fitted.items, *fitted.covariates]):
            raise InputError(
                'the fit has a column named "score", which here means the factor. Rename it.'
            )
        if outcome in predictors or SCORE not in {outcome, *predictors}:
            raise InputError(
                f'"{self.text}" needs `score` on one side, and no variable on both. Mend it.'
            )
        for item in fitted.items:
            if plain(item) in {outcome, *predictors}:
                raise InputError(
                    f"{item} is an item, so the score holds it already. Fit without it."
                )
        if outcome in map(plain, fitted.covariates):
            raise self._known_outcome()

    def _known_outcome(self) -> InputError:
        return InputError(
            f"the fit conditions on {self._outcome}, so its scores would predict that by "
            f'construction. Fit without it, or regress "score ~ {self._outcome}".'
        )
