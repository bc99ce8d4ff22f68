"""The marginal log-likelihood of arranged answers, its derivatives, and the scores."""

from typing import Any

import numpy as np

from mnlfa.arrays import FloatArray
from mnlfa.compiled import kernel_without_allocation
from mnlfa.estimation.evaluation import GRADIENT, OBSERVED, Evaluation
from mnlfa.estimation.general.answers import Answers
from mnlfa.estimation.general.derivatives import add_derivatives, set_prior_slots
from mnlfa.estimation.general.posterior import draw, find_mode, integrate, lay_nodes, read_batch
from mnlfa.estimation.general.projections import project_batch
from mnlfa.estimation.general.workspace import (
    MAX_DEGREE,
    PRIOR_MEAN,
    Layout,
    Workspace,
    allocate,
    layout_of,
)
from mnlfa.estimation.lanes import WIDTH
from mnlfa.estimation.quadrature import FINE, MAX_BATCH_ROWS, RULES
from mnlfa.estimation.specification import Specification

_MAP, _EAP, _DRAWS, _DERIVATIVES, _PROJECTIONS, _FIRST_TWO = range(6)
# In posterior SDs: for a mode that is reported, and for one that only places the nodes.
_MODE_TOLERANCE, _CENTRE_TOLERANCE = 1e-7, 0.5
# Up to this many answers, nodes reach a posterior from the prior mean sooner than a search does.
_SHORT_TEST = 40
_ROOM = MAX_BATCH_ROWS * MAX_DEGREE * 5 // 4 + WIDTH


class Likelihood:
    """One model's likelihood on some answers."""

    def __init__(self, specification: Specification, answers: Answers) -> None:
        self._answers, self._n_parameters = answers, specification.slot.size
        self._n_rows, self._n_batches = answers.frequency.size, answers.batch_row_starts.size - 1
        # Posteriors from continuous or count answers can be narrow and move far in one step.
        self._seeks_modes = not specification.is_categorical
        most_rows, most_entries = (
            int(np.diff(starts).max(initial=0))
            for starts in (answers.batch_row_starts, answers.batch_entry_starts)
        )
        work = allocate(most_rows, most_entries, self._n_parameters)
        self._arrays = tuple(layout_of(specification)), tuple(answers), tuple(work)

    def __call__(
        self, parameters: FloatArray, depth: int = GRADIENT, rule: int = FINE
    ) -> Evaluation:
        result, size = self._blank(depth), self._n_parameters
        task = _PROJECTIONS if depth == OBSERVED else _DERIVATIVES
        projections, loglik, batch = np.zeros((size, _ROOM * (depth == OBSERVED))), 0.0, 0
        while batch < self._n_batches:
            part, batch, n_used = self._sweep(task, parameters, rule, batch, result, projections)
            loglik += part
            if n_used:
                used = projections[:, :n_used]
                result.information[1] -= used @ used.T
                used[:] = 0
        if depth == OBSERVED:
            result.information[1] += result.information[0]
        if np.isfinite(loglik):
            self._answers.centre[:] = result.moments[0]
        return result._replace(loglik=loglik if np.isfinite(loglik) else np.nan)

    def row_gradients(self, parameters: FloatArray) -> FloatArray:
        """Return (n_parameters, n_rows): the gradient of one person in each row."""
        gradients = np.zeros((self._n_parameters, self._n_rows + WIDTH))
        self._sweep(_PROJECTIONS, parameters, FINE, 0, self._blank(GRADIENT), gradients)
        return gradients[:, : self._n_rows]

    def row_projections(self, parameters: FloatArray, rule: int) -> FloatArray:
        """Return (n_parameters, n_rows, 2): the scores on the first two orthonormal polynomials."""
        projections = np.zeros((self._n_parameters, self._n_rows + WIDTH, 2))
        flat = projections.reshape(self._n_parameters, -1)
        self._sweep(_FIRST_TWO, parameters, rule, 0, self._blank(GRADIENT), flat)
        return projections[:, : self._n_rows]

    def scores(self, parameters: FloatArray, *, modal: bool) -> FloatArray:
        """Return (2, n_rows) EAPs and their variances, or MAPs and the inverse curvature there.

        The answers must be arranged one by one. A row that cannot be scored gets NaN.
        """
        result, nothing = self._blank(GRADIENT), np.empty((0, 0))
        self._sweep(_MAP if modal else _EAP, parameters, FINE, 0, result, nothing)
        return result.moments

    def moments(self, parameters: FloatArray, rule: int = FINE) -> tuple[float, FloatArray]:
        """Return the log-likelihood and (2, n_rows) posterior moments, without derivatives."""
        return self.draws(parameters, rule, np.empty((self._n_rows, 0)))

    def draws(
        self, parameters: FloatArray, rule: int, shares: FloatArray
    ) -> tuple[float, FloatArray]:
        """Also turn (n_rows, n) uniform ``shares`` into posterior draws, in place."""
        result = self._blank(GRADIENT)
        loglik = self._sweep(_DRAWS, parameters, rule, 0, result, shares)[0]
        if np.isfinite(loglik):
            self._answers.centre[:] = result.moments[0]
        return loglik, result.moments

    def _blank(self, depth: int) -> Evaluation:
        size = self._n_parameters
        moments = np.full((2, self._n_rows), np.nan)
        return Evaluation(np.nan, np.zeros(size), np.zeros((depth, size, size)), moments)

    def _sweep(
        self,
        task: int,
        parameters: FloatArray,
        rule: int,
        first: int,
        result: Evaluation,
        projections: FloatArray,
    ) -> tuple[float, int, int]:
        settings = task, rule, first, self._seeks_modes
        return _sweep(*settings, parameters, *result[1:], projections, *self._arrays)


@kernel_without_allocation
def _sweep(
    task: int,
    rule_number: int,
    first_batch: int,
    seeks_modes: bool,
    parameters: FloatArray,
    gradient: FloatArray,
    information: FloatArray,
    moments: FloatArray,
    projections: FloatArray,
    layout_arrays: tuple[Any, ...],
    answer_arrays: tuple[Any, ...],
    work_arrays: tuple[Any, ...],
) -> tuple[float, int, int]:
    """Go through batches until ``projections`` is full.

    Returns their log-likelihood, the next batch, and the columns of ``projections`` in use.
    """
    layout, data, work = Layout(*layout_arrays), Answers(*answer_arrays), Workspace(*work_arrays)
    rule, n_batches, is_scoring = RULES[rule_number], data.batch_row_starts.size - 1, task <= _EAP
    loglik, n_used = 0.0, int(np.int64(0))  # a plain 0 would compile its users twice
    for batch in range(first_batch, n_batches):
        row = data.batch_row_starts[batch]
        most_needed = (data.batch_row_starts[batch + 1] - row) * MAX_DEGREE + WIDTH
        if len(information) == OBSERVED and n_used + most_needed > projections.shape[1]:
            return loglik, batch, n_used
        is_valid, precision = read_batch(layout, parameters, data, batch, work), 0.0
        n_entries = data.batch_entry_starts[batch + 1] - data.batch_entry_starts[batch]
        if is_scoring:
            data.centre[row] = work.rows[0, PRIOR_MEAN]
        if is_valid and (seeks_modes or task == _MAP or (is_scoring and n_entries > _SHORT_TEST)):
            start = data.centre[row]
            tolerance = _MODE_TOLERANCE if task == _MAP else _CENTRE_TOLERANCE
            mode, precision = find_mode(n_entries, start, tolerance, work)
            if task == _MAP:
                moments[0, row], moments[1, row] = mode, 1 / precision
                continue
            is_valid = not np.isnan(mode)
            data.centre[row] = mode if is_valid else start
        n_blocks, step = lay_nodes(rule, data, batch, precision, work) if is_valid else (0, 0.0)
        if n_blocks == 0:
            if is_scoring:
                continue
            return np.nan, n_batches, 0
        loglik += integrate(rule, data, batch, n_blocks, step, work, moments, task > _DRAWS)
        if task == _FIRST_TWO:
            set_prior_slots(layout, n_entries, work)
        if task == _DRAWS and projections.size:
            draw(data, batch, n_blocks, step, work, moments, projections)
        if _DRAWS < task < _FIRST_TWO:
            add_derivatives(layout, data, batch, n_blocks, work, moments, gradient, information)
        if task >= _PROJECTIONS:
            n_used = project_batch(
                rule,
                layout,
                data,
                batch,
                n_blocks,
                work,
                moments,
                information,
                projections,
                n_used,
                task == _FIRST_TWO,
            )
    return loglik, n_batches, n_used
