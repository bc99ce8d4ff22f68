"""A model that can be fitted to a DataFrame."""

from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
import tomli_w

from mnlfa.arrays import IntArray
from mnlfa.atomic import write_text
from mnlfa.cores import suitable_threads
from mnlfa.data.files import Options, read_file
from mnlfa.data.names import plain
from mnlfa.errors import InputError, suggest
from mnlfa.estimation.fitting import Estimator
from mnlfa.estimation.inference import suspects, uncertainty
from mnlfa.estimation.optimiser import Status
from mnlfa.estimation.specification import Specification
from mnlfa.modelling.conditioning import condition
from mnlfa.modelling.definition import Definition
from mnlfa.modelling.fit import Fit
from mnlfa.modelling.identification import check_identified
from mnlfa.modelling.outcome import Outcome
from mnlfa.modelling.sample import Sample, learn_sample, number_labels
from mnlfa.settings import naming_keys, read_toml

_KINDS_OF_SE = ("observed", "sandwich")


class Model:
    """A moderated nonlinear factor model. docs/model-files.md describes every argument.

    >>> model = Model(items={"y1": "binary", "y2": "ordinal", "y3": "count"}, mean="age + study")
    """

    def __init__(self, items: dict[str, str], **keys: Any) -> None:
        self._define({"items": items} | keys, "Model")

    @classmethod
    def from_file(cls, path: str | Path) -> Self:
        """Read a model from TOML, which has the same keys."""
        model = cls.__new__(cls)
        model._define(read_toml(Path(path))[1], path)
        return model

    @classmethod
    def of(cls, definition: Definition) -> Self:
        return cls(**definition.model_dump(exclude_defaults=True))

    def save(self, path: str | Path) -> None:
        """Write a model file."""
        write_text(Path(path), self.to_toml())

    def to_toml(self) -> str:
        return tomli_w.dumps(self.definition.model_dump(exclude_defaults=True))

    def read(
        self,
        path: str | Path,
        *more_columns: str,
        encoding: str = "utf-8",
        decimal: str | None = None,
        sheet: str | None = None,
    ) -> pd.DataFrame:
        """Read this model's columns as the commands do. Any ID comes first, as text."""
        definition, options = self.definition, Options(encoding, decimal, sheet)
        others = [*definition.other_columns, *more_columns]
        found = read_file(Path(path), list(definition.items), others, definition.id, options)
        ids = set(map(plain, found.labels.columns))
        return found.labels.join(
            found.frame[[name for name in found.frame if plain(name) not in ids]]
        )

    def fit(self, data: pd.DataFrame, *, se: str = "observed", cluster: str | None = None) -> Fit:
        """Fit by marginal maximum likelihood, using every answer that was given.

        ``se`` is "observed" or "sandwich". ``cluster`` names a column within whose values rows may
        be dependent, and gives cluster-robust errors. Check the result's ``status``.
        """
        if se not in _KINDS_OF_SE:
            raise InputError(f'se cannot be "{se}". {suggest(se, _KINDS_OF_SE)}')
        sample = learn_sample(self.definition, data, self._place)
        clusters = None
        if cluster is not None:
            se, clusters = "cluster", _number_clusters(data, cluster, sample)
        elif se == "sandwich":
            clusters = np.arange(len(sample.design))
        with suitable_threads(sample.structure.specification.slot.size):
            check_identified(sample.structure, sample.responses, sample.design)
            return _estimate(sample, clusters, se, cluster)

    def __repr__(self) -> str:
        keys = self.definition.model_dump(exclude_defaults=True)
        return f"Model({', '.join(f'{key}={value!r}' for key, value in keys.items())})"

    def _define(self, keys: dict[str, Any], place: object) -> None:
        self._place = place
        with naming_keys(place):
            self.definition = Definition.model_validate(keys)


def _estimate(sample: Sample, clusters: IntArray | None, se: str, cluster: str | None) -> Fit:
    structure, responses = sample.structure, sample.responses
    model, design, to_original = condition(structure.specification, sample.design)
    estimator = Estimator(responses, design, np.zeros(design.shape[1] - 1))
    found = estimator.fit(model)
    if (marker := structure.definition.marker) and model.can_be_reversed:
        is_reversed = found.parameters[structure.names.find(f"{marker}.loading")[0]] < 0
        found = found.reversed(model) if is_reversed else found
    status, estimates, covariance = found.status, found.parameters, None
    errors = (
        uncertainty(estimator, model, estimates, clusters) if status is Status.CONVERGED else None
    )
    blamed = []
    if errors:
        covariance = errors.covariance
    else:
        status = Status.SINGULAR if status is Status.CONVERGED else status
        blamed = [structure.names.all[number] for number in suspects(estimator, model, estimates)]
    if to_original is not None:
        estimates = to_original @ estimates
        covariance = (
            covariance if covariance is None else to_original @ (to_original @ covariance).T
        )
    answers = np.nan_to_num(responses)
    outcome = Outcome(
        status=status.value,
        loglik=found.loglik,
        iterations=found.iterations,
        suspects=blamed,
        n_parameters=model.n_free,
        effective_parameters=errors.effective_parameters if errors else None,
        n_rows=sample.is_used.size,
        n_persons=len(responses),
        n_answers=int((~np.isnan(responses)).sum()),
        n_without_answers=sample.n_without_answers,
        missing_covariates=sample.missing_covariates,
        answers_checksum=((answers @ np.ones(answers.shape[1])) ** 2).sum(),
        se=se,
        cluster=cluster,
        n_clusters=None if cluster is None or clusters is None else clusters.max() + 1,
        marginal_mean=found.marginal_mean,
        marginal_variance=found.marginal_variance,
        unidimensional=_unidimensional(estimator, model) if se == "observed" else None,
    )
    variances = np.full(estimates.size, np.nan) if covariance is None else covariance.diagonal()
    return Fit(structure, outcome, estimates, np.sqrt(variances), covariance)


def _unidimensional(estimator: Estimator, model: Specification) -> tuple[float, int] | None:
    if not model.groups or (simpler := model.simpler) is None:
        return None
    if any(value for (slot, _), value in model.constraints.fixed if slot >= model.extra_starts[-1]):
        return None  # it is not nested
    found = estimator.fit(simpler)
    return (found.loglik, simpler.n_free) if found.status is Status.CONVERGED else None


def _number_clusters(data: pd.DataFrame, name: str, sample: Sample) -> IntArray:
    clusters, distinct = number_labels(
        data, name, sample.is_used, sample.structure.definition, "cluster"
    )
    if len(distinct) < 2:
        raise InputError(f"{name} is the same for everyone. Robust errors need many clusters.")
    return clusters
