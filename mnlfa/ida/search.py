"""Choose a model's impact and DIF, and log every decision. docs/ida.md gives the rules."""

import heapq
from collections.abc import Callable, Iterable
from typing import NamedTuple

from mnlfa.errors import InputError
from mnlfa.estimation.specification import MEAN
from mnlfa.ida.comparisons import Tester, Trial, likelihood_ratio
from mnlfa.ida.effects import Candidates, Effect, Effects
from mnlfa.modelling.hypotheses import Test

IMPACT, DIF, SIMULTANEOUS = "1 impact", "2 DIF", "3 simultaneous"
UNIDENTIFIED, ITEM_DROPPED = "left out: not identified", "cannot be fitted: item dropped"
# A score test this many times above the level still gets a likelihood-ratio test.
_SCREEN = 10

Progress = Callable[[str], None]


class Decision(NamedTuple):
    stage: str
    effect: str
    decision: str
    test: Test | None = None
    level: float | None = None
    along: str = ""  # the effects under it that were tested with it


class UnboundedDifError(Exception):
    """An item has clear DIF that no fit can hold. Left as it is, it would become the anchor."""

    def __init__(self, item: str, decision: Decision) -> None:
        self.item, self.decision = item, decision


class Levels(NamedTuple):
    """What an effect's p-value must be under. 0 exempts it."""

    impact: float
    dif: float

    def of(self, effect: Effect) -> float:
        # Scores that lack a main effect on the mean would understate it in later analyses.
        is_main = effect.slot == MEAN and len(effect.term) == 1
        return self.dif if effect.slot >= 0 else 0.0 if is_main else self.impact


class Search:
    def __init__(self, candidates: Candidates, alpha: float, progress: Progress) -> None:
        self._candidates, self._alpha, self._progress = candidates, alpha, progress
        self._tester, self.log = Tester(candidates), list[Decision]()
        self._dif = [effect for effect in candidates.all if effect.item is not None]
        self._tried: set[Effects] = set()
        self._n_admitted = 0

    def purified(self, plain: Trial) -> Trial:
        """Admit the strongest DIF, refit, and test the rest again, at a false discovery rate."""
        # Impact that is left out would pass for DIF, so none is trimmed until the end.
        current = self._log_kept(self._add_impact(plain), IMPACT, Levels(0, 0))
        n_tests = max(len(self._dif), 1)

        def level(rank: int) -> float:
            return self._alpha * min(max(rank, 1), n_tests) / n_tests

        while True:
            grown, left_out = self._grow(current, self._dif, lambda n: level(n + 1))
            current = self._trim(grown, DIF, Levels(0, level(self._n_admitted)))
            if current is grown:
                break
        self.log += left_out
        levels = Levels(self._alpha, level(self._n_admitted))
        return self._log_kept(self._trim(current, SIMULTANEOUS, levels), SIMULTANEOUS, levels)

    def as_in_paper(self, plain: Trial) -> Trial:
        """Test each item with all the others as anchors, at a fixed level."""
        levels = Levels(self._alpha, self._alpha)
        impact = self._log_kept(self._trim(self._add_impact(plain), IMPACT, levels), IMPACT, levels)
        found = []
        for item in range(len(self._candidates.items)):
            own = [effect for effect in self._dif if effect.item == item]
            grown, left_out = self._grow(impact, own, lambda _: self._alpha)
            found.append(grown)
            self.log += left_out
        found.sort(key=lambda trial: -trial.loglik)
        additions = [effect for trial in found for effect in sorted(trial.effects, key=_simplicity)]
        together = self._add_all(impact, additions, SIMULTANEOUS)
        return self._log_kept(self._trim(together, SIMULTANEOUS, levels), SIMULTANEOUS, levels)

    def plain(self) -> Trial:
        return self._tester.fit(Effects())

    def _add_impact(self, plain: Trial) -> Trial:
        self._progress("impact")
        forced = self._candidates.forced
        current = self._add_all(plain, [e for e in self._candidates.all if e.slot < 0], IMPACT)
        current = self._add_all(current, sorted(forced, key=_simplicity), DIF)
        if lost := forced - current.effects:
            reason = self._candidates.why_unidentified(current.effects | forced)
            raise InputError(
                f"the model cannot be fitted with {_names(lost)} from force_terms. "
                + (reason or "An estimate runs off without bound. Force fewer terms.")
            )
        self.log += [
            Decision(DIF if e.slot >= 0 else IMPACT, e.name, "forced") for e in sorted(forced)
        ]
        return current

    def _add_all(self, current: Trial, effects: list[Effect], stage: str) -> Trial:
        """Add effects together if that can be fitted, and else as many as can, in turn."""
        candidates, everything = self._candidates, current.effects.union(effects)
        is_identified = not candidates.why_unidentified(everything)
        if is_identified and (trial := self._tester.fit(everything, current)).converged:
            return trial
        for effect in effects:
            larger = current.effects | candidates.with_parents([effect])
            if candidates.why_unidentified(larger):
                self.log.append(Decision(stage, effect.name, UNIDENTIFIED))
            elif (trial := self._tester.fit(larger, current)).converged:
                current = trial
            else:
                self.log.append(Decision(stage, effect.name, f"left out: {trial.status} fit"))
        return current

    def _grow(
        self, current: Trial, effects: list[Effect], level_after: Callable[[int], float]
    ) -> tuple[Trial, list[Decision]]:
        """Admit DIF while any is significant. Also return the last tests of what is left out."""

        def decide(
            effect: Effect, decision: str, test: Test | None, level: float | None
        ) -> Decision:
            along = _names(additions[effect] - {effect})
            return Decision(DIF, effect.name, decision, test, level, along)

        while True:
            self._tried.add(current.effects)
            self._progress(f"DIF, {self._n_admitted} admitted")
            additions = {
                effect: self._candidates.with_parents([effect]) - current.effects
                for effect in effects
                if effect not in current.effects
            }
            scores = self._tester.score_tests(current, list(additions.values()))
            tests = {effect: test for effect, test in zip(additions, scores, strict=True) if test}
            level = level_after(self._n_admitted)
            if (best := self._strongest(current, additions, tests, level)) is None:
                return current, [
                    decide(effect, "left out", tests[effect], level)
                    if effect in tests
                    else decide(effect, UNIDENTIFIED, None, None)
                    for effect in additions
                ]
            self.log.append(decide(best, "added", tests[best], level))
            self._n_admitted += 1
            current = self._tester.fit(current.effects | additions[best])

    def _strongest(
        self,
        current: Trial,
        additions: dict[Effect, Effects],
        tests: dict[Effect, Test],
        level: float,
    ) -> Effect | None:
        """Fit the most promising additions, until one's likelihood ratio leads all the tests."""
        queue = [
            (test.p_value, -test.statistic, False, effect)
            for effect, test in tests.items()
            if test.p_value < _SCREEN * level
            and current.effects | additions[effect] not in self._tried
        ]
        heapq.heapify(queue)
        unbounded = None
        while queue:
            *_, is_fitted, effect = heapq.heappop(queue)
            if unbounded and effect.item != unbounded.item:
                continue  # only another effect of the same item can make up for it
            trial = self._tester.fit(current.effects | additions[effect], current)
            if is_fitted and trial.converged:
                return effect
            if is_fitted:
                unbounded = unbounded or effect
                continue
            # Where a fit runs off, its likelihood ratio is at least this.
            tests[effect] = test = likelihood_ratio(current, trial)
            if test.p_value < level:
                heapq.heappush(queue, (test.p_value, -test.statistic, True, effect))
        if unbounded:
            decision = Decision(DIF, unbounded.name, ITEM_DROPPED, tests[unbounded], level)
            raise UnboundedDifError(self._candidates.items[unbounded.slot // 2], decision)
        return None

    def _trim(self, current: Trial, stage: str, levels: Levels) -> Trial:
        """Remove the weakest effect for as long as any misses its level."""
        self._progress("trimming")
        shortfalls: dict[Effect, float] = {}
        while effects := [e for e in self._candidates.removable(current.effects) if levels.of(e)]:
            for effect in effects:
                if effect not in shortfalls:
                    shortfalls[effect] = self._test(current, effect).p_value / levels.of(effect)
            # Removing one effect seldom changes the order of the rest, so few are tested again.
            for effect in sorted(effects, key=lambda effect: -shortfalls[effect]):
                test, level = self._test(current, effect), levels.of(effect)
                shortfalls[effect] = test.p_value / level
                if test.p_value > level:
                    self.log.append(Decision(stage, effect.name, "removed", test, level))
                    current = self._tester.fit(current.effects - {effect})
                    break
            else:
                break
        return current

    def _log_kept(self, current: Trial, stage: str, levels: Levels) -> Trial:
        removable = self._candidates.removable(current.effects)
        for effect in sorted(current.effects - self._candidates.forced):
            if effect not in removable:
                self.log.append(Decision(stage, effect.name, "kept under another term"))
            else:
                level, test = levels.of(effect) or None, self._test(current, effect)
                decision = "kept" if level else "kept whatever its test"
                self.log.append(Decision(stage, effect.name, decision, test, level))
        return current

    def _test(self, current: Trial, effect: Effect) -> Test:
        """An effect without which the model cannot be fitted gets a p-value of NaN, and stays."""
        smaller = self._tester.fit(current.effects - {effect}, current)
        test = likelihood_ratio(smaller, current)
        return test if smaller.converged else test._replace(p_value=float("nan"))


def _simplicity(effect: Effect) -> tuple[int, int, Effect]:
    return len(effect.term), effect.slot % 2, effect


def _names(effects: Iterable[Effect]) -> str:
    return ", ".join(effect.name for effect in sorted(effects, key=_simplicity))
