"""Find items whose trend over time, in one study, departs from that of the rest."""

from collections.abc import Iterator

import numpy as np
from scipy.sparse import csr_array
from scipy.special import expit, ndtri
from scipy.stats import median_abs_deviation

from mnlfa.arrays import FloatArray, IntArray
from mnlfa.ida.harmonising import Pooled

# A departure must be this many logits over the item's range of time, and this many robust SDs of
# all the items' departures, besides being significant.
_LEAST_LOGITS, _LEAST_SDS, _ALPHA = 1.0, 3.0, 0.05
_FEWEST_ANSWERS, _FEWEST_ITEMS, _LEAST_PACE, _NEWTON_STEPS = 10, 3, 0.3, 8


def departures(
    data: Pooled, endorsed: FloatArray, pace: FloatArray
) -> Iterator[tuple[float, tuple[str, ...]]]:
    """Yield flags, each after its size. An item is compared over the times when it was asked."""
    critical = -ndtri(_ALPHA / (2 * endorsed.shape[1] * len(data.studies)))
    for study, label in enumerate(data.studies):
        rows = (data.study == study) & ~np.isnan(data.time)
        answers, time, person = endorsed[rows], data.time[rows], data.person[rows]
        windows: dict[tuple[float, float], list[int]] = {}
        for item, column in enumerate(answers.T):
            if (times := time[~np.isnan(column)]).size:
                # Trimmed a little, so that items which were asked together share a window.
                low, high = np.quantile(times, [0.01, 0.99], method="nearest").tolist()
                windows.setdefault((low, high), []).append(item)
        for (low, high), items in windows.items():
            if low == high:
                continue
            inside = (low <= time) & (time <= high)
            position = (time[inside] - low) / (high - low)
            change, error = _changes(answers[inside], position, person[inside])
            is_peer = np.isfinite(change) & (abs(pace) > _LEAST_PACE)
            # An item that was asked in a small part of the window says little about its trend.
            is_peer &= error < 3 * np.median(
                error[items][np.isfinite(error[items])].tolist() or [0]
            )
            if is_peer.sum() <= _FEWEST_ITEMS:
                continue
            expected = pace * np.median(change[is_peer] / pace[is_peer])
            spread = median_abs_deviation((change - expected)[is_peer], scale="normal")
            for item in items:
                least = max(_LEAST_LOGITS, _LEAST_SDS * spread, critical * error[item])
                if (size := abs(change[item] - expected[item])) > least:
                    detail = (
                        f"its logit changes by {change[item]:+.1f} from {data.plan.time} {low:.6g} "
                        f"to {high:.6g}, where the other items suggest {expected[item]:+.1f}"
                    )
                    yield size, (data.items[item], label, "trend", detail)


def _changes(answers: FloatArray, x: FloatArray, person: IntArray) -> tuple[FloatArray, FloatArray]:
    """Return each item's logistic slope on ``x``, and an error that is robust within persons."""
    is_answered, y = ~np.isnan(answers), np.nan_to_num(answers)
    is_usable = np.minimum(y.sum(axis=0), (is_answered - y).sum(axis=0)) >= _FEWEST_ANSWERS
    design = np.column_stack([np.ones(x.size), x - x.mean()])
    products = (design[:, :, None] * design[:, None]).reshape(-1, 4)
    coefficients = np.zeros((y.shape[1], 2))
    for _ in range(_NEWTON_STEPS):
        p = expit(design @ coefficients.T) * is_answered
        inverse = np.linalg.inv(((p * (1 - p)).T @ products).reshape(-1, 2, 2) + 1e-6 * np.eye(2))
        coefficients += np.einsum("iab,ib->ia", inverse, (y - p).T @ design).clip(-2, 2)
    by_person = csr_array((np.ones(x.size), (person, np.arange(x.size))))
    influence = by_person @ ((y - p) * (design @ inverse[:, 1].T))
    slopes, errors = coefficients[:, 1], np.linalg.norm(influence, axis=0)
    is_usable &= inverse[:, 1, 1] < 100  # else it was asked at one time only
    return np.where(is_usable, slopes, np.nan), np.where(is_usable, errors, np.nan)
