"""Step 5: see how far the scores can be trusted."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

import joblib
import numpy as np
import pandas as pd
from scipy.stats import pearsonr

from mnlfa.arrays import FloatArray
from mnlfa.cores import available_cores
from mnlfa.errors import InputError, NotConvergedError
from mnlfa.ida.building import Built, build
from mnlfa.ida.description import time_bins
from mnlfa.ida.harmonising import Pooled
from mnlfa.ida.search import Progress
from mnlfa.modelling.fit import Fit
from mnlfa.modelling.model import Model
from mnlfa.proportions import proportion_scores

_FORMULAS = {"mean", "variance", "intercept_dif", "loading_dif", "threshold_dif", "residual_dif"}
_FORMULAS |= {"fixed", "equal", "free", "marker"}
_STABILITY = ["refit r", "refit rms", "rebuilt r", "rebuilt rms"]


@dataclass(frozen=True, eq=False, repr=False)
class Checks:
    records: pd.DataFrame  # those that were scored: study, time, proportion and score
    stability: pd.DataFrame  # by fresh sample: how its scores agree with these
    chosen: pd.DataFrame  # by effect: in how many fresh samples the search chose it
    trajectories: pd.DataFrame  # the mean score by study and time
    agreement: pd.DataFrame  # with proportion scores, by study
    criteria: pd.DataFrame  # correlations in the calibration sample

    def __repr__(self) -> str:
        text = f"r = {self.agreement['r'].iloc[0]:.3f} with proportion scores"
        if (found := self.stability[["refit r", "rebuilt r"]].stack().dropna()).size:
            text += f", and at least {found.min():.3f} with scores from "
            text += f"{len(self.stability)} fresh calibration samples"
        if n_failed := (self.stability["problem"] != "").sum():
            text += f", of which {n_failed} failed"
        return text


def check(
    data: Pooled, model: Built | Fit, jobs: int | None = None, progress: Progress = lambda _: None
) -> Checks:
    """Check what ``build`` returned, or a fit of your own, for which no search is repeated."""
    fit, effects = (model.fit, model.effects) if isinstance(model, Built) else (model, None)
    score = data.scores(fit)["score"].to_numpy()[data.sample.is_used]
    study = pd.Categorical.from_codes(data.study, pd.Index(data.studies))
    columns = {"study": study, "time": data.time, "proportion": _proportions(data, fit)}
    records = pd.DataFrame(columns | {"score": score}).dropna(subset="score")

    by_time = records.assign(time=time_bins(records["time"].to_numpy())).groupby(["study", "time"])
    trajectories = by_time["score"].agg(n="size", mean="mean", se="sem").reset_index()
    samples = [("all", records), *records.groupby("study", observed=True)]
    agreement = [
        {"study": s} | _correlation(rows["score"], rows["proportion"]) for s, rows in samples
    ]
    criteria = [
        {"criterion": name, "study": label, "with": kind}
        | _correlation(rows[kind], data.criteria[name][data.is_drawn])
        for name in data.criteria
        for label, rows in samples
        for kind in ("score", "proportion")
    ]
    return Checks(
        records,
        *_stability(data, fit, effects, score, jobs, progress),
        trajectories,
        pd.DataFrame(agreement)[["study", "n", "r"]],  # no interval, as a person's records depend
        pd.DataFrame(
            criteria, columns=["criterion", "study", "with", "n", "r", "ci_low", "ci_high"]
        ),
    )


def _proportions(data: Pooled, fit: Fit) -> FloatArray:
    items = data.find(list(fit.structure.items))
    index = fit.structure.names.find
    loadings = fit.estimates[[index(f"{item}.loading")[0] for item in items]]
    return proportion_scores(data.answers[items].to_numpy(), loadings < 0)


def _correlation(first: pd.Series, second: pd.Series) -> dict[str, float]:
    both = pd.concat([first, second], axis=1).dropna()
    if len(both) < 4 or both.nunique().min() < 2:
        return {"n": len(both), "r": np.nan}
    found = pearsonr(*both.to_numpy().T)
    low, high = found.confidence_interval()
    return {"n": len(both), "r": found.statistic, "ci_low": low, "ci_high": high}


def _stability(
    data: Pooled,
    fit: Fit,
    effects: list[str] | None,
    score: FloatArray,
    jobs: int | None,
    progress: Progress,
) -> tuple[pd.DataFrame, pd.DataFrame]:
    # With one record for each person, every sample is the same.
    count = data.plan.stability_samples * (data.person.size > data.n_persons)
    tasks = (
        joblib.delayed(_repeat)(data.redrawn(number), fit, effects is not None, score)
        for number in range(1, count + 1)
    )
    rows, times = list[dict[str, Any]](), Counter[str]()
    workers = max(1, min(jobs or available_cores(), count))
    for row, found in joblib.Parallel(workers, return_as="generator", max_nbytes=None)(tasks):
        rows.append({"sample": str(len(rows) + 1)} | row)
        times.update(found)
        progress(f"fresh sample {len(rows)} of {count}")
    names = list(dict.fromkeys([*(effects or ()), *times])) if times else []
    chosen = [(name, "yes" if name in (effects or ()) else "no", times[name]) for name in names]
    stability = pd.DataFrame(rows, columns=["sample", "problem", *_STABILITY])
    return (
        stability.astype(dict.fromkeys(_STABILITY, float)),
        pd.DataFrame(chosen, columns=["effect", "in the model", "samples"]),
    )


def _repeat(
    data: Pooled, fit: Fit, searches: bool, score: FloatArray
) -> tuple[dict[str, Any], list[str]]:
    """Refit the model to one fresh sample, and build another from the start."""
    items, row, effects = data.find(list(fit.structure.items)), dict[str, Any](problem=""), []
    formulas = fit.structure.definition.model_dump(include=_FORMULAS) | {"anchor": fit.anchor}
    for kind in ("refit", "rebuilt")[: 1 + searches]:
        try:
            if kind == "refit":
                other = Model.of(data.definition(items, **formulas)).fit(data.calibration)
            else:
                other, effects = (built := build(data, items)).fit, built.effects
            scores = data.scores(other)["score"].to_numpy()[data.sample.is_used]
        except (InputError, NotConvergedError) as error:
            row["problem"] = f"{kind}: {error}"
            continue
        row[f"{kind} r"] = _correlation(pd.Series(score), pd.Series(scores))["r"]
        row[f"{kind} rms"] = np.nanmean((scores - score) ** 2) ** 0.5
    return row, effects
