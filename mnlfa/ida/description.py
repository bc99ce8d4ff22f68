"""Step 1: describe each item over all the records, and flag those to look at."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import logit

from mnlfa.arrays import FloatArray, IntArray
from mnlfa.data.columns import spell
from mnlfa.estimation.families.graded import LOGIT_PER_PROBIT
from mnlfa.estimation.general.starts import guess
from mnlfa.estimation.specification import without_dif
from mnlfa.ida.harmonising import Pooled
from mnlfa.ida.trends import departures
from mnlfa.modelling.sample import read_columns

_RARE_SHARE, _RARE_COUNT = 0.05, 10
# A study lacks a category by design, and not by chance, if the others predict it this many.
_MANY_EXPECTED = 20
_MOST_TIMES, _MOST_GROUPS, _FEWEST_SHARED = 40, 4, 5


@dataclass(frozen=True, eq=False, repr=False)
class Description:
    """To endorse an item is to give at least its ``cut``, which is the nearest to its median."""

    cuts: pd.Series
    asked: pd.DataFrame  # answers, by item and study
    endorsement: pd.DataFrame  # shares by item: in all, by study, and by other covariates
    trends: pd.DataFrame  # by item, study and time: n, endorsed and logit
    flags: pd.DataFrame  # item, study, flag and detail

    def __repr__(self) -> str:
        by_kind = self.flags.groupby("flag", sort=False)["item"].unique()
        return (
            "; ".join(f"{flag}: {', '.join(items)}" for flag, items in by_kind.items())
            or "no flags"
        )


def describe(data: Pooled) -> Description:
    endorsed, cuts = _dichotomised(data)
    frame, studies = pd.DataFrame(endorsed, columns=data.items), np.array(data.studies)[data.study]
    asked = frame.groupby(data.study).count().T.set_axis(data.studies, axis=1)
    shares = [frame.mean().to_frame("all")]
    shares += [frame.groupby(by, observed=True).mean().T for by in _groupings(data)]

    by_time = frame.groupby([studies, time_bins(data.time)])
    trends = pd.DataFrame({"n": by_time.count().stack(), "endorsed": by_time.sum().stack()})
    trends = trends.rename_axis(["study", "time", "item"]).query("n > 0").reset_index()
    trends["logit"] = logit((trends["endorsed"] + 0.5) / (trends["n"] + 1))

    loadings = guess(without_dif(len(data.items)), endorsed).slots[1:-2:2]
    # How far each item's logit moves when a whole group's factor does.
    pace = loadings / np.sqrt(1 + (loadings / LOGIT_PER_PROBIT) ** 2)
    flags = [
        *(flag for _, flag in sorted(departures(data, endorsed, pace), reverse=True)),
        *_reversed(data, endorsed, pace),
        *_opposite_studies(data, frame.groupby(data.study).mean().T),
        *_odd_codes(data),
        *_sparse(data),
    ]
    return Description(
        cuts=pd.Series(cuts, data.items),
        asked=asked.rename_axis("item"),
        endorsement=pd.concat(shares, axis=1).rename_axis("item"),
        trends=trends[["item", "study", "time", "n", "endorsed", "logit"]],
        flags=pd.DataFrame(flags, columns=["item", "study", "flag", "detail"], dtype=object),
    )


def time_bins(time: FloatArray) -> FloatArray:
    """Return the times, or where there are many, the mean of each one's quantile group."""
    if np.unique(time).size <= _MOST_TIMES:
        return time
    series = pd.Series(time)
    groups = pd.qcut(series, _MOST_TIMES // 2, labels=False, duplicates="drop")
    return series.groupby(groups).transform("mean").to_numpy()


def _dichotomised(data: Pooled) -> tuple[FloatArray, list[str]]:
    endorsed, cuts = np.empty_like(data.sample.responses), []
    for item, coding in enumerate(data.sample.structure.items.values()):
        answers = data.sample.responses[:, item]
        values, counts = np.unique(answers[~np.isnan(answers)], return_counts=True)
        cut = values[1 + abs(counts.cumsum()[:-1] / counts.sum() - 0.5).argmin()]
        endorsed[:, item] = np.where(np.isnan(answers), np.nan, answers >= cut)
        cuts.append(spell(coding.codes[int(cut)] if coding.codes else cut))
    return endorsed, cuts


def _groupings(data: Pooled) -> Iterator[pd.Series]:
    def labelled(name: str, places: IntArray, labels: list[str]) -> pd.Series:
        names = pd.Index([f"{name} {text}" for text in labels])
        return pd.Series(pd.Categorical.from_codes(places, names))

    yield labelled(data.plan.study, data.study, data.studies)
    structure, is_used = data.sample.structure, data.sample.is_used
    names = [name for name in structure.covariates if not data.plan.is_study(name)]
    for name, column in read_columns(data.frame, names, structure.definition).items():
        coding = structure.covariates[name]
        values = coding.encode(column.only(is_used))[is_used]
        tops = np.unique(values)
        labels = list(map(spell, coding.levels or tops))
        if not coding.levels and tops.size > _MOST_GROUPS:
            tops = np.unique(np.quantile(values, [1 / 3, 2 / 3, 1], method="lower"))
            labels = [f"to {top:.6g}" for top in tops]
        yield labelled(name, tops.searchsorted(values), labels)


def _sparse(data: Pooled) -> Iterator[tuple[str, ...]]:
    answers, study = data.sample.responses[data.is_drawn], data.study[data.is_drawn]
    for item, (name, coding) in enumerate(data.sample.structure.items.items()):
        if not coding.codes:
            continue
        counts = _counts(data, answers[:, item], study, len(coding.codes))
        total = counts.sum(axis=0)
        rarest = total.argmin()
        if total[rarest] < max(_RARE_COUNT, _RARE_SHARE * total.sum() * (total.size == 2)):
            code = spell(coding.codes[rarest])
            yield name, "all", "sparse", f"{total[rarest]} of {total.sum():,} persons gave {code}"
            continue
        for label, own in zip(data.studies, counts, strict=True):
            if own.sum() and (others := own.sum() - own.max()) < _RARE_COUNT:
                code = spell(coding.codes[own.argmax()])
                yield (
                    name,
                    label,
                    "sparse",
                    f"all but {others} of {own.sum():,} persons gave {code}",
                )


def _odd_codes(data: Pooled) -> Iterator[tuple[str, ...]]:
    """Studies with different response scales would otherwise be pooled without a sign."""
    for item, (name, coding) in enumerate(data.sample.structure.items.items()):
        if len(coding.codes) > 2:
            counts = _counts(data, data.sample.responses[:, item], data.study, len(coding.codes))
            for label, own in zip(data.studies, counts, strict=True):
                others = counts.sum(axis=0) - own
                expected = own.sum() * others[own == 0].sum() / max(others.sum(), 1)
                if expected > _MANY_EXPECTED:
                    codes = ", ".join(spell(coding.codes[k]) for k in np.flatnonzero(own == 0))
                    yield (
                        name,
                        label,
                        "other codes",
                        f"nobody gave {codes}, unlike in other studies",
                    )


def _reversed(data: Pooled, endorsed: FloatArray, pace: FloatArray) -> Iterator[tuple[str, ...]]:
    """Find items that go with the rest in one study, and against them in another."""
    found = np.zeros((len(data.studies), len(data.items)))
    for study in range(len(data.studies)):
        answers = pd.DataFrame(endorsed[data.is_drawn & (data.study == study)])
        centred = (answers - answers.mean()).fillna(0).to_numpy()
        products = centred * ((centred @ pace)[:, None] - centred * pace)
        found[study] = products.sum(axis=0) / np.sqrt((products**2).sum(axis=0)).clip(1e-9)
    for item in np.flatnonzero((found.min(axis=0) < -3) & (found.max(axis=0) > 3)):
        sides = found[:, item] < -3, found[:, item] > 3
        for study in np.flatnonzero(min(sides, key=np.sum)).tolist():
            detail = "it goes with the other items in the opposite way to elsewhere"
            yield data.items[item], data.studies[study], "reversed", detail


def _opposite_studies(data: Pooled, shares: pd.DataFrame) -> Iterator[tuple[str, ...]]:
    """A study with every item reversed shows only in which items are the common ones."""
    for number, label in enumerate(data.studies):
        others = shares.drop(columns=number).mean(axis=1)
        both = pd.concat([shares[number], others], axis=1).dropna()
        if (
            len(both) >= _FEWEST_SHARED
            and both.std().min() > 0.05
            and both.corr().to_numpy()[0, 1] < -0.7
        ):
            yield "every item", label, "reversed", "its common items are the rare ones elsewhere"


def _counts(data: Pooled, answers: FloatArray, study: IntArray, n_categories: int) -> IntArray:
    cells = (study * n_categories + answers)[~np.isnan(answers)].astype(int)
    return np.bincount(cells, minlength=len(data.studies) * n_categories).reshape(-1, n_categories)
