"""What a fit records beside its parameters."""

from typing import Any

from pydantic import BaseModel, field_validator


class Outcome(BaseModel, frozen=True):
    status: str
    loglik: float
    iterations: int
    suspects: list[str]  # parameters that the data say least about, unless the fit converged
    n_parameters: int  # the free ones
    effective_parameters: float | None
    n_rows: int
    n_persons: int  # the rows that were used
    n_answers: int
    n_without_answers: int
    missing_covariates: dict[str, int]
    answers_checksum: float  # tells other data apart, in any order of rows and items
    se: str  # observed, sandwich or cluster
    cluster: str | None
    n_clusters: int | None
    marginal_mean: float  # of eta over the sample
    marginal_variance: float
    # For a bifactor fit: the log-likelihood and free parameters of its items on one dimension.
    unidimensional: tuple[float, int] | None = None

    @field_validator("loglik", "marginal_mean", "marginal_variance", mode="before")
    @classmethod
    def _null_is_nan(cls, value: Any) -> Any:
        return float("nan") if value is None else value
