"""Regress with a fit's factor as a predictor or as the outcome, on a DataFrame."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from mnlfa.arrays import BoolArray, FloatArray
from mnlfa.cores import suitable_threads
from mnlfa.data.columns import Code
from mnlfa.data.names import plain
from mnlfa.errors import InputError, NotConvergedError, suggest
from mnlfa.estimation.fitting import Estimator
from mnlfa.estimation.inference import influence
from mnlfa.estimation.specification import Specification
from mnlfa.modelling.conditioning import condition
from mnlfa.modelling.regression_formula import RegressionFormula
from mnlfa.modelling.sample import (
    check_size,
    encode_answers,
    encode_design,
    number_labels,
    read_columns,
)
from mnlfa.reporting.tables import tabulate
from mnlfa.two_step.conditioning import Conditioning
from mnlfa.two_step.corrected import corrected
from mnlfa.two_step.measurement import Calibration, Measurement
from mnlfa.two_step.plausible import condition_on_all, plausible_values, pooled_regression

if TYPE_CHECKING:
    from mnlfa.modelling.fit import Fit

COLUMNS = "term", "estimate", "se", "ci_low", "ci_high", "p_value"
MAX_DRAWS = 1000
_METHODS = "corrected", "plausible"
_AT_THE_MAXIMUM = 0.02  # a Newton step, in standard errors


@dataclass(frozen=True, eq=False, repr=False)
class Regression:
    coefficients: pd.DataFrame  # by term: estimate, se, ci_low, ci_high and p_value
    n_rows: int  # that were used
    notes: str

    def __repr__(self) -> str:
        shown = tabulate(
            "", self.coefficients.rename(columns={"p_value": "p"}).reset_index(), 3
        ).shown
        return f"{self.notes}\n\n{shown.to_string(index=False)}"


class Problem:
    """A regression's rows, and the fit's items on them."""

    def __init__(
        self,
        fit: "Fit",
        formula: str,
        data: pd.DataFrame,
        cluster: str | None,
        missing: Collection[Code],
    ) -> None:
        structure, self.formula = fit.structure, RegressionFormula(formula, fit.structure)
        scores = fit.scores(data, missing=missing)["score"].to_numpy()
        self.is_used, self.equation, self.terms = self.formula.equation(
            data, ~np.isnan(scores), missing
        )
        is_scored, near = ~np.isnan(scores), scores[self.is_used]
        if not self.equation.is_determined(near):
            raise InputError(
                f'"{formula}" cannot be fitted to the {near.size:,} complete rows: a predictor is '
                "constant or follows from the others, or they leave nothing of the outcome. "
                "Remove it."
            )
        columns = read_columns(
            data, [*structure.items, *structure.covariates], structure.definition, missing
        )
        columns = {name: column.only(is_scored) for name, column in columns.items()}
        responses = np.column_stack(encode_answers(structure, columns))[is_scored]
        design = encode_design(structure, columns, len(data))[is_scored]
        model, to_original = structure.specification, None
        if len(design) == fit.n_persons:  # in other rows, its terms need not even be distinct
            model, design, to_original = condition(model, design)
        parameters = _solve(to_original, fit.estimates)
        among = self.is_used[is_scored]
        self.formula.check_outcome_is_unknown(self.equation, design[among][:, model.columns_used])

        self.cluster = cluster or _usual_cluster(fit, data, is_scored)
        units = np.arange(len(design))
        if self.cluster:
            units = number_labels(data, self.cluster, is_scored, structure.definition, "cluster")[0]
            if np.unique(units[among]).size <= len(self.terms):
                raise InputError(
                    f"{self.cluster} has too few values to be clusters. Robust errors need many."
                )
        by_unit = _own_influence(fit, model, parameters, responses, design)
        self.is_own_data = by_unit is not None
        if by_unit is None:
            # From other persons, so the estimates' error is independent of all that is here.
            covariance = _solve(to_original, _solve(to_original, fit.covariance.to_numpy()).T)
            sds = np.sqrt(covariance.diagonal())
            sizes, axes = np.linalg.eigh(covariance / np.outer(sds, sds).clip(1e-300))
            nothing = np.zeros((units.max() + 1, parameters.size))
            by_unit = np.vstack([nothing, (axes * np.sqrt(sizes.clip(0))).T * sds])
        elif self.cluster:
            by_unit = pd.DataFrame(by_unit).groupby(units).sum().to_numpy()
        calibration = Calibration(by_unit, units[among])
        self.measurement = Measurement(
            model, parameters, responses[among], design[among], calibration, near
        )

    def draws(self, n_draws: int, seed: Any) -> FloatArray:
        if not (isinstance(n_draws, int | np.integer) and 2 <= n_draws <= MAX_DRAWS):
            raise InputError(f"there cannot be {n_draws} draws. Ask for 2 to {MAX_DRAWS:,}.")
        check_size(self.is_used.size, n_draws)
        found = _checked(condition_on_all(self.measurement, self.equation))
        if (values := plausible_values(found, n_draws, np.random.default_rng(seed))) is None:
            raise NotConvergedError(
                "The parameters are too uncertain to draw from. Join sparse categories"
            )
        return values

    def notes(self, method: str) -> str:
        n_rows, n_used = self.is_used.size, int(self.is_used.sum())
        lines = [
            self.formula.text,
            f"{n_used:,} rows"
            + f" of {n_rows:,}; the rest lack a value or any answer" * (n_used < n_rows),
            method,
            "Errors are robust"
            + f" to clusters of {self.cluster}" * bool(self.cluster)
            + ", and allow for the fit, "
            + (
                "which is to these rows"
                if self.is_own_data
                else "which they take to be of other persons"
            ),
        ]
        return "\n".join(lines)


def regress(
    fit: "Fit",
    formula: str,
    data: pd.DataFrame,
    method: str,
    cluster: str | None,
    missing: Collection[Code],
    n_draws: int,
    seed: Any,
) -> Regression:
    if plain(method) not in _METHODS:
        raise InputError(f'the method cannot be "{method}". {suggest(method, _METHODS)}')
    with suitable_threads(fit.estimates.size):
        problem = Problem(fit, formula, data, cluster, missing)
        measurement, equation = problem.measurement, problem.equation
        if plain(method) == "corrected":
            found = corrected(
                _checked(Conditioning(measurement, *equation.to_condition_on)), equation
            )
            words = "The score is the EAP, given the fit's covariates and the other predictors"
        else:
            found = pooled_regression(measurement, equation, problem.draws(n_draws, seed))
            words = f"{n_draws} plausible values, given all its variables, pooled by Rubin's rules"
    table = pd.DataFrame(found.T, pd.Index(problem.terms, name=COLUMNS[0]), COLUMNS[1:])
    return Regression(table, int(problem.is_used.sum()), problem.notes(words))


def draw_for(
    fit: "Fit",
    formula: str,
    data: pd.DataFrame,
    cluster: str | None,
    missing: Collection[Code],
    n_draws: int,
    seed: Any,
) -> pd.DataFrame:
    with suitable_threads(fit.estimates.size):
        problem = Problem(fit, formula, data, cluster, missing)
        values = problem.draws(n_draws, seed)
    every = np.full((len(data), n_draws), np.nan)
    every[problem.is_used] = values.T
    return pd.DataFrame(every, data.index, range(1, n_draws + 1)).add_prefix("draw")


def _checked(conditioning: Conditioning) -> Conditioning:
    if not conditioning.converged:
        raise NotConvergedError(
            f"The factor's regression on these variables did not converge ({conditioning.status}), "
            "as when everyone at some level gives the lowest answers. Join rare levels, or use "
            "fewer predictors"
        )
    return conditioning


def _own_influence(
    fit: "Fit",
    model: Specification,
    parameters: FloatArray,
    responses: FloatArray,
    design: FloatArray,
) -> FloatArray | None:
    """Return each person's influence on the fit, if it is the maximum for these very rows."""
    if (len(responses), (~np.isnan(responses)).sum()) != (fit.n_persons, fit.outcome.n_answers):
        return None
    if np.isnan(responses).all(axis=0).any():
        return None
    found = influence(
        Estimator(responses, design, np.zeros(design.shape[1] - 1)), model, parameters
    )
    is_own = (
        found is not None
        and (abs(found.sum(axis=0)) <= _AT_THE_MAXIMUM * np.linalg.norm(found, axis=0)).all()
    )
    return found if is_own else None


def _usual_cluster(fit: "Fit", data: pd.DataFrame, is_scored: BoolArray) -> str | None:
    """Return the fit's own clusters, or else its ID if that repeats."""
    columns = {plain(name): at for at, name in enumerate(data.columns)}
    if fit.outcome.cluster:
        return fit.outcome.cluster
    ids = [name for name in fit.structure.definition.id[:1] if plain(name) in columns]
    return (
        ids[0]
        if ids and data.iloc[is_scored, columns[plain(ids[0])]].dropna().duplicated().any()
        else None
    )


def _solve(transform: csr_array | None, values: FloatArray) -> FloatArray:
    return (
        values
        if transform is None
        else np.asarray(np.linalg.solve(transform.toarray(), values), float)
    )
