"""Check a bank in a new population, by the method of Kim et al. (2016)."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import stdtr

from mnlfa.adaptive.bank_file import Source, read_bank
from mnlfa.adaptive.recalibrating import Recalibration, recalibrate
from mnlfa.arrays import FloatArray
from mnlfa.cores import suitable_threads
from mnlfa.errors import InputError
from mnlfa.estimation.ordinal_regression import ordinal_regression
from mnlfa.modelling.bank import Bank
from mnlfa.regression import inference
from mnlfa.rubin import pool

MAX_DRAWS, _FEWEST_ANSWERS, _FEWEST_FOR_A_RATIO, _ALPHA = 1000, 10, 5, 0.05
# The variance of the normal distribution whose distribution function is nearest the logistic one.
_LOGISTIC_VARIANCE = (15 * np.pi / (16 * np.sqrt(3))) ** 2


@dataclass(frozen=True, eq=False, repr=False)
class DifCheck:
    bank: Bank
    items: pd.DataFrame  # by item: n, slope, se, its interval, implied, p, flagged and note
    scores: pd.DataFrame  # by row: under the original calibration, and under each new one
    recalibrations: dict[str, Recalibration]
    settings: dict[str, float]

    @property
    def flagged(self) -> list[str]:
        return self.items.index[self.items["flagged"]].tolist()

    @property
    def noted(self) -> pd.DataFrame:
        """The items with enough answers of which there is something to say."""
        return self.items[
            (self.items["n"] >= self.settings["min_answers"]) & (self.items["note"] != "")
        ]

    @property
    def common_ratio(self) -> float:
        """The median of slope / implied, which ``p`` allows for."""
        return _common_ratio(self.items["slope"].to_numpy(), self.items["implied"].to_numpy())

    def save(self, folder: str | Path) -> list[Path]:
        """Write what ``mnlfa dif`` does."""
        from mnlfa.adaptive.dif_report import save  # slow to import

        return save(self, Path(folder))

    def __repr__(self) -> str:
        tested = self.items.dropna(subset="slope")
        lines = [
            f"{len(tested)} of {len(self.items)} items tested, and {len(self.flagged)} flagged"
        ]
        if len(noted := self.noted):
            shown = noted[["n", "slope", "implied", "note"]]
            lines.append(shown.to_string(float_format="{:.2f}".format, index_names=False))
        lines.append(f"The typical slope is {self.common_ratio:.2f} of the one implied")
        lines += [f"Recalibrated, {name}: {found}" for name, found in self.recalibrations.items()]
        return "\n".join(lines)


def check_dif(
    bank: Source,
    data: pd.DataFrame,
    *,
    draws: int = 100,
    limit: float = 1.0,
    min_answers: int = 80,
    seed: int = 0,
    refit: bool = True,
    progress: Callable[[str], None] = lambda _: None,
) -> DifCheck:
    """Flag items whose slope on the original calibration's score is under ``limit``."""
    if not 2 <= draws <= MAX_DRAWS or min_answers < _FEWEST_ANSWERS or not 0 < limit < np.inf:
        raise InputError(
            f"{draws} draws, a limit of {limit} and {min_answers} answers cannot be used. Give 2 "
            f"to {MAX_DRAWS} draws, a limit over 0, and at least {_FEWEST_ANSWERS} answers."
        )
    bank = read_bank(bank)
    progress("Regressing each item on the score")
    responses = bank.responses(data)
    counts = (~np.isnan(responses)).sum(axis=0)
    if counts.max() < min_answers:
        raise InputError(
            f"no item has {min_answers} answers, and the most is {counts.max()}. Collect more, or "
            "lower the least number of answers."
        )
    with suitable_threads():
        drawn = bank.draws(data, draws, seed).to_numpy()
        found = [
            _slope(answers, drawn) if count >= min_answers else (np.nan,) * 3
            for answers, count in zip(responses.T, counts, strict=True)
        ]
    items = _judge(bank, counts, np.transpose(found), limit, min_answers)
    score, sd = np.where(np.isnan(responses).all(axis=1), np.nan, bank.moments(responses))
    scores = pd.DataFrame({"score": score, "sd": sd}, data.index)
    scores["n_answered"] = (~np.isnan(responses)).sum(axis=1)

    is_tested, recalibrations = items["slope"].notna(), {}
    sets = {"all tested items": is_tested, "without flagged items": is_tested & ~items["flagged"]}
    for name, is_used in list(sets.items())[: refit * (1 + bool(items["flagged"].any()))]:
        progress(f"Recalibrating, {name}")
        recalibrations[name] = recalibrate(bank, data, items.index[is_used].tolist())
        scores = pd.concat([scores, recalibrations[name].scores.add_suffix(f", {name}")], axis=1)
    settings = {"draws": draws, "limit": limit, "min_answers": min_answers, "seed": seed}
    return DifCheck(bank, items, scores, recalibrations, settings)


def _slope(answers: FloatArray, draws: FloatArray) -> tuple[float, ...]:
    rows = np.flatnonzero(~np.isnan(answers))
    if np.ptp(answers[rows]) == 0:
        return (np.nan,) * 3
    fits = ordinal_regression(answers[rows], draws[rows].T[:, None])
    if (is_finite := np.isfinite(fits.loglik)).mean() <= 0.5:
        return (np.nan,) * 3
    return tuple(map(float, pool(fits.estimates[is_finite, 0], fits.errors[is_finite, 0] ** 2)))


def _common_ratio(slope: FloatArray, implied: FloatArray) -> float:
    """Draws under the bank's prior shrink every slope in a narrower population, and the reverse."""
    ratios = (slope / implied)[np.isfinite(slope)]
    return float(np.median(ratios)) if ratios.size >= _FEWEST_FOR_A_RATIO else 1.0


def _judge(
    bank: Bank,
    counts: np.ndarray,
    pooled: FloatArray,
    limit: float,
    min_answers: int,
) -> pd.DataFrame:
    (slope, se, df), (primary, specific) = pooled, bank.slopes
    # In the item's own direction, or every reverse-keyed item would be flagged.
    slope = slope * np.copysign(1, primary)
    implied = abs(primary) / np.sqrt(1 + specific**2 / _LOGISTIC_VARIANCE)
    p = stdtr(df, (slope - implied * _common_ratio(slope, implied)) / se)
    low, high = inference(slope, se, df)[2:4]
    is_flagged, is_weaker = slope < limit, p < _ALPHA / max(np.isfinite(slope).sum(), 1)
    notes = {
        "too few answers": counts < min_answers,
        "no finite slope, as when all answer alike": np.isnan(slope),
        "flagged: reversed, so check its codes": high < 0,
        "flagged: always weak": is_flagged & (implied < limit) & ~is_weaker,
        "flagged: weaker than it was": is_flagged & (p < _ALPHA),
        "flagged: near its original slope": is_flagged,
        "weaker, but over the limit": is_weaker,
    }
    columns = {"n": counts, "slope": slope, "se": se, "ci_low": low}
    columns |= {"ci_high": high, "implied": implied, "p": p, "flagged": is_flagged}
    note = np.select(list(notes.values()), list(notes), "")
    return bank.loadings[["group"]].assign(note=note, **columns)
