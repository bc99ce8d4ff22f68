"""An account of a fit, as text and as HTML."""

import html
import math
import textwrap
from collections import Counter
from collections.abc import Iterator

import numpy as np
import pandas as pd

from mnlfa.data.columns import spell
from mnlfa.estimation.specification import MEAN
from mnlfa.modelling.fit import Fit

_MOST_PARAMETERS, _MOST_SUSPECTS, _FEW_CLUSTERS, _WIDTH = 150, 6, 30, 96
_MOST_CODINGS = 12
_FAILURES = {
    "boundary": "an estimate runs off without bound. The usual causes are an answer that nobody "
    "gives in some group, items that repeat each other, and thresholds that meet",
    "singular": "the data do not identify the model",
    "stalled": "no step improved it, as happens when thresholds with DIF meet",
    "iteration_limit": "the search ran out of steps",
}


class Summary:
    def __init__(self, fit: Fit) -> None:
        self._fit = fit

    def failure(self) -> str:
        outcome = self._fit.outcome
        text = f"The fit did not converge ({outcome.status}): {_FAILURES.get(outcome.status, '')}"
        suspects = ", ".join(outcome.suspects[:_MOST_SUSPECTS])
        return f"{text}. Look first at {suspects}" if suspects else text

    def __repr__(self) -> str:
        facts = [
            textwrap.fill(
                text,
                _WIDTH,
                initial_indent=f"{name:<17}",
                subsequent_indent=" " * 17,
                break_on_hyphens=False,
            )
            for name, text in self.facts()
        ]
        table, remark = self._table()
        return "\n".join([*facts, "", table.to_string(index_names=False), *filter(None, [remark])])

    def _repr_html_(self) -> str:
        facts = "".join(
            f'<tr><th>{name}</th><td style="text-align: left">{html.escape(text)}</td></tr>'
            for name, text in self.facts()
        )
        table, remark = self._table()
        return f"<table>{facts}</table>{table.to_html(index_names=False, border=0)}<p>{remark}</p>"

    def facts(self) -> list[tuple[str, str]]:
        fit, outcome, structure = self._fit, self._fit.outcome, self._fit.structure
        families = Counter(item.family for item in structure.items.values())
        absent = 1 - outcome.n_answers / (outcome.n_persons * len(structure.items))
        status = f"converged in {outcome.iterations} steps"
        return [
            (
                "Status",
                status
                if fit.status == "converged"
                else f"{self.failure()}. Do not use these numbers.",
            ),
            ("Persons", self._persons()),
            (
                "Items",
                ", ".join(f"{n:,} {name}" for name, n in families.items())
                + f"; {absent:.1%} of answers missing",
            ),
            ("Codes", self._codes()),
            ("Covariates", "; ".join(map(self._covariate, structure.covariates)) or "none"),
            ("Scale", self._scale()),
            ("Log-likelihood", f"{fit.loglik:.3f}, with {fit.n_parameters:,} free parameters"),
            ("AIC, BIC", f"{fit.aic:.2f}, {fit.bic:.2f}"),
            ("Standard errors", self._errors()),
            *self._subdomains(),
        ]

    def _subdomains(self) -> Iterator[tuple[str, str]]:
        sizes = Counter(self._fit.structure.definition.group_of.values())
        if sizes:
            yield (
                "Subdomains",
                ", ".join(f"{name} ({size:,} items)" for name, size in sizes.items()),
            )
        if test := self._fit.unidimensional_test:
            yield (
                "One dimension",
                f"{test}. That p is conservative, as the loadings are at a boundary",
            )

    def _persons(self) -> str:
        outcome = self._fit.outcome
        lacking = outcome.n_rows - outcome.n_persons - outcome.n_without_answers
        which = ", ".join(f"{name} in {n:,}" for name, n in outcome.missing_covariates.items())
        left_out = [f"{outcome.n_without_answers:,} with no answers"] * bool(
            outcome.n_without_answers
        )
        left_out += [f"{lacking:,} with a missing covariate ({which})"] * bool(lacking)
        rest = (
            f" of {outcome.n_rows:,} rows. Left out: {' and '.join(left_out)}" if left_out else ""
        )
        return f"{outcome.n_persons:,}{rest}"

    def _codes(self) -> str:
        sets: dict[str, list[str]] = {}
        for name, item in self._fit.structure.items.items():
            span = f"{item.range[0]:g} to {item.range[1]:g}" if item.range else ""
            codes = (
                spell(code) + f" as {spell(item.codes[place])}" * (code != item.codes[place])
                for code, place in item.listed
            )
            sets.setdefault(span or ", ".join(codes), []).append(name)
        texts = [
            f"{codes} ({names[0] if len(names) == 1 else f'{len(names):,} items'})"
            for codes, names in sets.items()
        ]
        return "; ".join(texts[:_MOST_CODINGS]) + "; ..." * (len(texts) > _MOST_CODINGS)

    def _covariate(self, name: str) -> str:
        coding = self._fit.structure.covariates[name]
        if coding.range:
            return f"{name}: numeric, {coding.range[0]:g} to {coding.range[1]:g}"
        return f"{name}: categorical ({', '.join(map(spell, coding.levels))})"

    def _scale(self) -> str:
        fit, free = self._fit, self._fit.structure.definition.free
        held = [
            text
            for name, text in [("mean", "mean 0"), ("logvar", "variance 1")]
            if name not in free
        ]
        values = (
            f"{name} = {v if isinstance(v, str) else format(v, '.7g')}"
            for name, v in fit.anchor.items()
        )
        text = f"eta has {' and '.join(held) or 'a free mean and variance'}"
        if not fit.anchor:
            return text
        overall = fit.outcome.marginal_mean, math.sqrt(fit.outcome.marginal_variance)
        return (
            f"{text} at the anchor: {', '.join(values)}. Items' plain parameters hold there too. "
            f"Over the sample, its mean is {overall[0]:z.2f} and its SD {overall[1]:.2f}"
        )

    def _errors(self) -> str:
        outcome = self._fit.outcome
        if outcome.n_clusters is None:
            return "sandwich" if outcome.se == "sandwich" else "from observed information"
        few = ", which is too few to trust" if outcome.n_clusters < _FEW_CLUSTERS else ""
        return f"cluster-robust, from {outcome.n_clusters:,} values of {outcome.cluster}{few}"

    def _table(self) -> tuple[pd.DataFrame, str]:
        """Return the factor's parameters, and then each item's together."""
        model, rows = self._fit.structure.specification, self._fit.parameters
        slot = model.slot.astype(int)
        owner = (model.extra_starts.searchsorted(slot, "right") - 1).clip(min=-1)
        grouped = model.specific_slots.nonzero()[0]
        owner[np.isin(slot, model.specific_slots[grouped])] = grouped
        item = pd.Series(owner).where(owner >= 0, slot // 2).where(slot < model.n_slots + MEAN, -1)
        rows = rows.iloc[item.argsort(kind="stable").to_numpy()]
        remark = f"... and {len(rows) - _MOST_PARAMETERS:,} more parameters." * (
            len(rows) > _MOST_PARAMETERS
        )
        rows = rows[:_MOST_PARAMETERS]
        shown = {name: rows[name].map(_number) for name in ("estimate", "se")}
        shown["z"] = rows["z"].map(lambda z: "" if math.isnan(z) else f"{z:z.2f}")
        shown["p"] = rows["p_value"].map(
            lambda p: "" if math.isnan(p) else "<.001" if p < 0.001 else f"{p:.3f}"
        )
        if (rows["constraint"] != "").any():
            shown["constraint"] = rows["constraint"]
        return pd.DataFrame(shown), remark


def _number(value: float) -> str:
    if math.isnan(value):
        return ""
    return f"{value:z.3f}" if value == 0 or 0.002 <= abs(value) < 1e6 else f"{value:.2e}"
