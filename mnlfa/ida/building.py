"""Step 3: build the model on the calibration sample."""

from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from mnlfa.cores import suitable_threads
from mnlfa.ida.effects import Candidates, Effects
from mnlfa.ida.harmonising import Pooled
from mnlfa.ida.search import Decision, Progress, Search
from mnlfa.modelling.fit import Fit
from mnlfa.modelling.model import Model


@dataclass(frozen=True, eq=False, repr=False)
class Built:
    model: Model
    fit: Fit
    effects: list[str]  # such as mean:age and y2.loading:study
    decisions: pd.DataFrame
    dif: pd.DataFrame  # by item and covariate: 1 for DIF, 0 for none, NaN where none was possible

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
    with suitable_threads():
        candidates = Candidates(data, data.find(items))
        search = Search(candidates, data.plan.level, progress)
        if candidates.why_unidentified(Effects()) or not (plain := search.plain()).converged:
            _fit(data, candidates, Effects())  # which says what is wrong
        final = (
            search.purified(plain) if data.plan.search == "purified" else search.as_in_paper(plain)
        )
        model, fit = _fit(data, candidates, final.effects)
    log = [Decision("0 data", name, "impossible in these data") for name in candidates.impossible]
    names = [effect.name for effect in candidates.all if effect in final.effects]
    return Built(model, fit, names, _table(log + search.log), _dif(candidates, final.effects))


def _fit(data: Pooled, candidates: Candidates, effects: Effects) -> tuple[Model, Fit]:
    model = Model.of(candidates.definition(effects))
    fit = model.fit(data.calibration)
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


def _dif(candidates: Candidates, effects: Effects) -> pd.DataFrame:
    table = pd.DataFrame(None, candidates.items, list(candidates.structure.covariates), float)
    for value, chosen in enumerate([candidates.all, effects]):
        for effect in chosen:
            if effect.item is not None and len(effect.term) == 1:
                table.loc[candidates.items[effect.item], effect.term[0]] = value
    return table
