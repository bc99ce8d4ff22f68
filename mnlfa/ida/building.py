"""Step 3: build the model on the calibration sample."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from mnlfa.cores import suitable_threads
from mnlfa.errors import InputError
from mnlfa.estimation.specification import MEAN
from mnlfa.ida.effects import Candidates, Effect, Effects
from mnlfa.ida.harmonising import Pooled
from mnlfa.ida.plan import FEWEST_ITEMS
from mnlfa.ida.search import UNIDENTIFIED, Decision, Progress, Search, UnboundedDifError
from mnlfa.modelling.definition import Definition
from mnlfa.modelling.fit import Fit
from mnlfa.modelling.model import Model


@dataclass(frozen=True, eq=False, repr=False)
class Built:
    model: Model
    fit: Fit
    effects: list[str]  # such as mean:age and y2.loading:study
    decisions: pd.DataFrame
    dif: pd.DataFrame  # by item and covariate: 1 for DIF, 0 for none, NaN where none was tested

    @property
    def reversed_items(self) -> list[str]:
        """Those whose higher answers go with lower scores."""
        estimates = self.fit.parameters["estimate"]
        return [item for item in self.dif.index if estimates[f"{item}.loading"] < 0]

    def __repr__(self) -> str:
        n_items = int((self.dif == 1).any(axis=1).sum())
        return (
            f"DIF in {n_items} of {len(self.dif)} items; {self.fit.n_parameters} parameters, "
            f"log-likelihood {self.fit.loglik:.2f}"
        )


def build(
    data: Pooled, items: Sequence[str] | str = "*", progress: Progress = lambda _: None
) -> Built:
    """Test impact, then DIF, and trim one simultaneous model of ``items``."""
    items, log = data.find(items), list[Decision]()
    with suitable_threads():
        while True:
            try:
                return _build(data, Candidates(data, items), log, progress)
            except UnboundedDifError as error:
                if error.item in data.find(data.plan.force_items) or len(items) <= FEWEST_ITEMS:
                    raise InputError(
                        f"{explain_unbounded(error.decision.effect)} Or drop the item."
                    ) from None
                items.remove(error.item)
                log.append(error.decision)


def explain_unbounded(effect: str) -> str:
    return (
        f"{effect} is clear DIF that cannot be fitted, as when nobody in a group gives some "
        'answer. If the item was not asked there, recode those answers to "NA".'
    )


def _build(data: Pooled, candidates: Candidates, log: list[Decision], progress: Progress) -> Built:
    search, items = Search(candidates, data.plan.level, progress), candidates.items
    if candidates.why_unidentified(Effects()) or not (plain := search.plain()).converged:
        _fit(data, candidates.definition(Effects()))  # which says what is wrong
    final = search.purified(plain) if data.plan.search == "purified" else search.as_in_paper(plain)
    # By keying alone, so that no other sample could turn the scores round.
    signs = np.sign(plain.coefficients[0, 1:MEAN:2])
    markers = [item for item in data.find(data.plan.marker or ()) if item in items]
    markers.append(items[int((signs == (np.sign(signs.sum()) or signs[0])).argmax())])
    model, fit = _fit(data, candidates.definition(final.effects, markers[0]))
    absent = [
        Decision("0 data", name, "impossible in these data") for name in candidates.impossible
    ]
    names = [effect.name for effect in candidates.all if effect in final.effects]
    untested = {row.effect for row in search.log if row.decision == UNIDENTIFIED}
    tested = [effect for effect in candidates.all if effect.name not in untested]
    dif = _dif(candidates, tested, final.effects)
    return Built(model, fit, names, _table(absent + log + search.log), dif)


def _fit(data: Pooled, definition: Definition) -> tuple[Model, Fit]:
    fit = (model := Model.of(definition)).fit(data.calibration)
    fit.check_converged()
    return model, fit


def _table(log: list[Decision]) -> pd.DataFrame:
    rows = []
    for stage, effect, decision, test, level, along in log:
        numbers = (
            (test.method, test.statistic, test.df, test.p_value) if test else ("", *[None] * 3)
        )
        rows.append((stage, effect, decision, *numbers, level, along))
    columns = ["stage", "effect", "decision", "test", "chi_square", "df", "p", "level", "with"]
    table = pd.DataFrame(rows, columns=columns).astype({"df": "Int64"})
    return table.astype(dict.fromkeys(["chi_square", "p", "level"], float))


def _dif(candidates: Candidates, tested: list[Effect], effects: Effects) -> pd.DataFrame:
    table = pd.DataFrame(None, candidates.items, list(candidates.structure.covariates), float)
    for value, chosen in enumerate([tested, effects]):
        for effect in chosen:
            if effect.item is not None and len(effect.term) == 1 and effect.slot % 2 == 0:
                table.loc[candidates.items[effect.item], effect.term[0]] = value
    return table
