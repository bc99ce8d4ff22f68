"""A model that can be fitted to a DataFrame."""

from contextlib import AbstractContextManager, nullcontext
from functools import cache
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from threadpoolctl import ThreadpoolController

from mnlfa.arrays import IntArray
from mnlfa.data.columns import as_code, key
from mnlfa.data.files import Options, read_file
from mnlfa.data.names import find_columns, plain
from mnlfa.data.text_numbers import MISSING_MARKS
from mnlfa.errors import InputError, suggest
from mnlfa.estimation.fitting import Estimator
from mnlfa.estimation.inference import suspects, uncertainty
from mnlfa.estimation.optimiser import Status
from mnlfa.modelling.conditioning import condition
from mnlfa.modelling.definition import Definition
from mnlfa.modelling.fit import Fit
from mnlfa.modelling.identification import check_identified
from mnlfa.modelling.outcome import Outcome
from mnlfa.modelling.sample import Sample, learn_sample
from mnlfa.settings import naming_keys, read_toml

_KINDS_OF_SE = ("observed", "sandwich")
# Under this many parameters, waking BLAS threads costs more than they save.
_SMALL_MODEL = 400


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
        others = [*definition.covariates, *more_columns]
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
        with _suitable_threads(sample.structure.specification.slot.size):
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
        n_parameters=model.free.leaders.size if model.free else estimates.size,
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
    )
    variances = np.full(estimates.size, np.nan) if covariance is None else covariance.diagonal()
    return Fit(structure, outcome, estimates, np.sqrt(variances), covariance)


def _number_clusters(data: pd.DataFrame, name: str, sample: Sample) -> IntArray:
    labels = data.iloc[:, find_columns([name], data.columns.tolist())[name]][sample.is_used]
    # Labels stay text, because 1.1 and 1.10 are different clusters.
    places, spellings = pd.factorize(labels)
    absent = {
        *MISSING_MARKS,
        *(key(as_code(c)) for c in sample.structure.definition.declared("missing", name)),
    }
    names = [None if key(as_code(label)) in absent else plain(label) for label in spellings]
    clusters, distinct = pd.factorize(np.array([*names, None], object)[places])
    if (unknown := np.flatnonzero(clusters < 0)).size:
        raise InputError(
            f"{name} is missing in {unknown.size:,} of the rows to fit, first in data row "
            f"{np.flatnonzero(sample.is_used)[unknown[0]] + 1:,}. Give every row its cluster."
        )
    if len(distinct) < 2:
        raise InputError(f"{name} is the same for everyone. Robust errors need many clusters.")
    return clusters.astype(np.int64)


def _suitable_threads(n_parameters: int) -> AbstractContextManager[Any]:
    return (
        _libraries().limit(limits=1, user_api="blas")
        if n_parameters < _SMALL_MODEL
        else nullcontext()
    )


@cache
def _libraries() -> Any:
    return ThreadpoolController()
