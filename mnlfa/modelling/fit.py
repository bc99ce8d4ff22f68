"""A fitted model, and all that can be done with one."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from mnlfa.arrays import FloatArray
from mnlfa.data.columns import Code
from mnlfa.errors import InputError, NotConvergedError
from mnlfa.modelling import hypotheses, scoring, simulating
from mnlfa.modelling.bank import Bank
from mnlfa.modelling.outcome import Outcome
from mnlfa.modelling.structure import Structure

if TYPE_CHECKING:
    from mnlfa.modelling.regressing import Regression
    from mnlfa.modelling.summary import Summary
    from mnlfa.reporting.chart import Chart

By = str | Mapping[str, Sequence[Code]] | None


@dataclass(frozen=True, eq=False, repr=False)
class Fit:
    """What ``Model.fit`` and ``mnlfa.load`` return. It holds no rows of the data."""

    structure: Structure
    outcome: Outcome
    estimates: FloatArray
    errors: FloatArray
    covariance_matrix: FloatArray | None

    @property
    def status(self) -> str:
        """How the search ended. Only "converged" can be used."""
        return self.outcome.status

    @property
    def loglik(self) -> float:
        return self.outcome.loglik

    @property
    def n_persons(self) -> int:
        return self.outcome.n_persons

    @property
    def n_parameters(self) -> int:
        return self.outcome.n_parameters

    @property
    def aic(self) -> float:
        return 2 * self.n_parameters - 2 * self.loglik

    @property
    def bic(self) -> float:
        return math.log(self.n_persons) * self.n_parameters - 2 * self.loglik

    @property
    def anchor(self) -> dict[str, Code]:
        """The covariate values at which the scale is set, and items have their plain parameters."""
        covariates = self.structure.covariates.items()
        return {
            name: found.levels[0] if found.levels else found.anchor for name, found in covariates
        }

    @cached_property
    def parameters(self) -> pd.DataFrame:
        """By name: estimate, se, z, p_value, ci_low, ci_high, and any constraint."""
        return hypotheses.parameter_table(self.structure, self.outcome, self.estimates, self.errors)

    @property
    def covariance(self) -> pd.DataFrame:
        """The covariance of the estimates."""
        self.check_converged()
        if self.covariance_matrix is None:
            raise InputError("this fit was too large to save its covariance. Fit the model again.")
        return pd.DataFrame(self.covariance_matrix, self.parameters.index, self.parameters.index)

    @cached_property
    def bank(self) -> Bank:
        """The fit as an item bank: its ``loadings``, ``draws`` and ``proportions``."""
        self.check_converged()
        return Bank(self.structure, self.estimates)

    @property
    def unidimensional_test(self) -> hypotheses.Test | None:
        """A bifactor fit's likelihood ratio against one dimension, if that converged too."""
        if self.outcome.unidimensional is None or self.status != "converged":
            return None
        loglik, n_parameters = self.outcome.unidimensional
        statistic, df = max(2 * (self.loglik - loglik), 0), self.n_parameters - n_parameters
        return hypotheses.chi_square_test(statistic, df, "Likelihood-ratio test") if df else None

    def wald_test(self, *names: str, equal: bool = False) -> hypotheses.Test:
        """Test that parameters are all 0, or all ``equal``. In a name, * stands for any text."""
        covariance = self.covariance.to_numpy()
        return hypotheses.wald(
            self.structure, self.outcome, self.estimates, covariance, names, equal
        )

    def lr_test(self, other: "Fit") -> hypotheses.Test:
        """Compare two nested fits to the same data, in either order, by their likelihood ratio."""
        if not isinstance(other, Fit):
            raise InputError(f"a {type(other).__name__} cannot be tested against. Give its fit.")
        for fit in self, other:
            fit.check_converged()
        small, large = sorted([self, other], key=lambda fit: fit.n_parameters)
        hypotheses.check_nested(small.structure, large.structure)
        return hypotheses.likelihood_ratio(small.outcome, large.outcome)

    def scores(
        self,
        data: pd.DataFrame,
        method: str = "eap",
        *,
        missing: Collection[Code] = (),
        extrapolate: bool = False,
    ) -> pd.DataFrame:
        """Return an "eap" or "map" score for each row, under the data's own index.

        The columns are score, sd, n_answered, prior_mean, prior_variance, and a note of why a row
        has no score. ``missing`` adds to the model's codes for missing values. Values far outside
        those of the fit are refused, unless ``extrapolate``.

        For a regression, use ``regress``: least squares on these scores can be biased, and its
        standard errors are too small.
        """
        self.check_converged()
        return scoring.score(self.structure, self.estimates, data, method, missing, extrapolate)

    def regress(
        self,
        formula: str,
        data: pd.DataFrame,
        method: str = "corrected",
        *,
        cluster: str | None = None,
        missing: Collection[Code] = (),
        draws: int = 20,
        seed: Any = 0,
    ) -> "Regression":
        """Fit a linear regression such as "z ~ score + age", or "score ~ age + sex".

        The score is made anew from the items, to suit this formula. With "corrected" it is an EAP
        that conditions on the other predictors, and with "plausible" ``draws`` that condition on
        the outcome too. Give exactly the rows that the model was fitted to, complete or not.
        """
        from mnlfa.modelling.regressing import regress

        return regress(self, formula, data, method, cluster, missing, draws, seed)

    def plausible_values(
        self,
        formula: str,
        data: pd.DataFrame,
        *,
        cluster: str | None = None,
        missing: Collection[Code] = (),
        draws: int = 20,
        seed: Any = 0,
    ) -> pd.DataFrame:
        """Return the draws that ``regress`` would pool. They are valid for that formula alone."""
        from mnlfa.modelling.regressing import draw_for

        return draw_for(self, formula, data, cluster, missing, draws, seed)

    def simulate(self, persons: pd.DataFrame | int, seed: Any = None) -> pd.DataFrame:
        """Draw eta and every answer, for a DataFrame of covariates or a number of rows."""
        self.check_converged()
        generator = np.random.default_rng(seed)
        return simulating.simulate(self.structure, self.estimates, persons, generator)

    def plot_items(self, by: By = None, items: Sequence[str] | str = ()) -> "Chart":
        """Draw items' expected answers against eta, at some values of covariates.

        ``by`` is a covariate, or values for some: {"age": [12, 16]}. The others are at the anchor.
        """
        from mnlfa.modelling.plots import item_curves  # slow to import

        return item_curves(self, by, [items] if isinstance(items, str) else items)

    def plot_information(self, by: By = None) -> "Chart":
        """Draw the test's information against eta. ``by`` is as for ``plot_items``."""
        from mnlfa.modelling.plots import information_curves

        return information_curves(self, by)

    def summary(self) -> "Summary":
        """Return an account of the fit, which prints and shows itself in a notebook."""
        from mnlfa.modelling.summary import Summary

        return Summary(self)

    def save(self, path: str | Path) -> None:
        """Write JSON that ``mnlfa.load`` reads, in this version and every later one."""
        from mnlfa.modelling.saving import save

        save(self, Path(path))

    def check_converged(self) -> None:
        if self.status != "converged":
            raise NotConvergedError(
                f"{self.summary().failure()}. Simplify the model there, or join sparse categories"
            )

    def __repr__(self) -> str:
        return str(self.summary())

    def _repr_html_(self) -> str:
        return self.summary()._repr_html_()
