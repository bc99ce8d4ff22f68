"""Write a design whose population is a saved fit."""

import itertools
import math
import re
from collections import defaultdict
from pathlib import Path
from typing import Any

import tomli_w

from mnlfa.data.coding import CovariateCoding
from mnlfa.data.columns import spell
from mnlfa.estimation.specification import LOGVAR, MEAN
from mnlfa.modelling.fit import Fit
from mnlfa.modelling.saving import load
from simulation.design_file import to_name
from simulation.factor_scores.conditions import BASELINE, ETA, INTERCEPT, SCORE
from simulation.factor_scores.items import Coefficients

_HEADER = """\
# The population is a saved fit, with its estimates taken as true. Its items are y1, y2, ... here,
# and its numeric covariates are measured from the fit's anchor.
#
# A fit keeps no rows, so check these guesses:
#   [covariates]  are independent. One with many values is uniform, with the fit's 10th and 90th
#                 percentiles. `given` lets one depend on a study or group.
#   missing       answers fall evenly on all items. An item's `asked` names the studies that ask it.
#   [outcomes]    are made up. `effect` is per SD of eta, on an outcome with a residual SD of 1.
#
# The table `power` in the report gives each scoring's rejection rate for the score.

"""
_OUTCOME, _EFFECTS = "outcome", (0.0, 0.1, 0.2)


def design_from_fit(path: Path, name: str) -> str:
    fit = load(path)
    fit.check_converged()
    population, outcome, sd = (
        _Population(fit),
        fit.outcome,
        math.sqrt(fit.outcome.marginal_variance),
    )
    mean, variance = population.slot(MEAN), population.slot(LOGVAR)
    model = {"mean": " + ".join(mean), "variance": " + ".join(variance), "dif": "population"}
    full = {key: value for key, value in model.items() if value} | {"scale": "population"}
    scorings: dict[str, Any] = {
        "proportion": {"method": "proportion", "scale": "population_marginal"},
        "plain": {"method": "eap", "scale": "population_marginal"},
    }
    if fit.structure.definition.groups:
        scorings["bifactor"] = {"method": "eap", "subdomains": True, "scale": "population"}
    else:
        scorings |= {"moderated": {"method": "eap"} | full} if population.names else {}
        scorings["corrected"] = {"method": "corrected"} | full
    n_items, constants = len(fit.structure.items), population.coefficients[0].tolist()
    design = {
        "name": name,
        "replications": 500,
        "seed": 1,
        "factors": {
            "n": [max(fit.n_persons, 10), 2 * max(fit.n_persons, 10)],
            "effect": list(_EFFECTS),
        },
        "sample": {"size": {"factor": "n"}},
        "covariates": {
            population.names[n]: _covariate(c) for n, c in fit.structure.covariates.items()
        },
        "impact": {
            "mean": {INTERCEPT: constants[MEAN]} | mean,
            "variance": {BASELINE: math.exp(constants[LOGVAR])} | variance,
        },
        "items": {
            "count": n_items,
            "missing": round(1 - outcome.n_answers / (fit.n_persons * n_items), 3),
            "block": [population.item(number) for number in range(n_items)],
        },
        "outcomes": {
            _OUTCOME: {
                "mean": {ETA: {"by": "effect"} | {str(size): size / sd for size in _EFFECTS}},
                "residual_variance": 1,
            }
        },
        "scorings": scorings | {"true_score": {"method": "true_score"}},
        "regressions": {
            "adjusted": " + ".join([f"{_OUTCOME} ~ {SCORE}", *population.names.values()])
        },
        "tables": {
            "power": {"measure": "rejection_rate", "regression": "adjusted", "terms": [SCORE]}
        },
        "labels": {new: old for old, new in population.names.items() if old != new},
    }
    items = "".join(f"# y{k}: {item!r}\n" for k, item in enumerate(fit.structure.items, 1))
    return (
        _HEADER
        + tomli_w.dumps({key: table for key, table in design.items() if table})
        + "\n"
        + items
    )


class _Population:
    def __init__(self, fit: Fit) -> None:
        self._structure, self._model = fit.structure, fit.structure.specification
        self.coefficients = self._model.coefficients(fit.estimates, len(fit.structure.column_names))
        self.names: dict[str, str] = {}
        for old in fit.structure.covariates:
            new = to_name(old)
            while new in (
                *self.names.values(),
                ETA,
                SCORE,
                INTERCEPT,
                BASELINE,
                _OUTCOME,
            ) or re.fullmatch(r"y\d+", new):
                new += "_"
            self.names[old] = new

    def slot(self, slot: int) -> Coefficients:
        """Multiply a slot's terms out, with each numeric covariate as its anchor plus the rest."""
        table, covariates = defaultdict[str, float](float), self._structure.covariates
        for column in filter(None, self._model.columns_by_slot[slot]):
            choices = [
                [(self.names[name], 1.0), ("", covariates[name].anchor)]
                if level < 0
                else [(f"{self.names[name]}[{_labels(covariates[name])[level]}]", 1.0)]
                for name, level in self._structure.column_parts[column]
            ]
            for factors in itertools.product(*choices):
                term = ":".join(sorted(name for name, _ in factors if name))
                if term and (weight := math.prod(value for _, value in factors)):
                    table[term] += weight * float(self.coefficients[column, slot])
        return {term: value for term, value in table.items() if value}

    def item(self, number: int) -> dict[str, Any]:
        (name, coding), constants = (
            [*self._structure.items.items()][number],
            self.coefficients[0].tolist(),
        )
        extra = range(*self._model.extra_starts[number : number + 2])
        item: dict[str, Any] = {"family": coding.family, "loading": constants[2 * number + 1]}
        dif: dict[str, Any] = {
            "intercept": self.slot(2 * number),
            "loading": self.slot(2 * number + 1),
        }
        if coding.family == "ordinal":
            item["thresholds"] = [constants[slot] for slot in extra]
            dif["thresholds"] = tables if any(tables := list(map(self.slot, extra))) else []
        else:
            item["intercept"] = constants[2 * number]
        if coding.family == "continuous":
            item["residual_variance"], dif["residual"] = (
                math.exp(constants[extra[0]]),
                self.slot(extra[0]),
            )
        if slot := self._model.specific_slots[number]:
            item |= {
                "group": self._structure.definition.group_of[name],
                "specific_loading": constants[slot],
            }
        dif = {part: table for part, table in dif.items() if table}
        return item | ({"dif": dif} if dif else {})


def _labels(coding: CovariateCoding) -> list[str]:
    labels = [re.sub(r"[\[\]`:]", "_", spell(level)) for level in coding.levels]
    return (
        labels
        if len(set(labels)) == len(labels)
        else [f"{k}_{text}" for k, text in enumerate(labels)]
    )


def _covariate(coding: CovariateCoding) -> dict[str, Any]:
    values = [float(value) - coding.anchor for value in coding.typical]
    if coding.levels:
        shares = coding.shares or [1 / len(coding.levels)] * len(coding.levels)
        return {"distribution": "categorical", "labels": _labels(coding), "probabilities": shares}
    if coding.shares:
        return {"distribution": "categorical", "values": values, "probabilities": coding.shares}
    assert coding.range
    low, high = (end - coding.anchor for end in coding.range)
    if margin := (values[-1] - values[0]) / 8:
        low, high = max(low, values[0] - margin), min(high, values[-1] + margin)
    return {"distribution": "uniform", "minimum": low, "maximum": high}
