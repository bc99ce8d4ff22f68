"""Find parameters by name or by pattern, and read the constraints that name them."""

from functools import cached_property

import numpy as np

from mnlfa.data.names import matching, plain
from mnlfa.errors import InputError, closest
from mnlfa.estimation.constraints import Constraints
from mnlfa.estimation.families.base import ORDINAL
from mnlfa.estimation.specification import Specification
from mnlfa.modelling.definition import Definition
from mnlfa.settings import SettingError, at


class ParameterNames:
    def __init__(self, names: list[str]) -> None:
        self.all = names

    @cached_property
    def index(self) -> dict[str, int]:
        """Each parameter's number, by a name that ignores letter case and the order of factors."""
        return {_normal(name): number for number, name in enumerate(self.all)}

    def find(self, pattern: str) -> list[int]:
        """Return the parameters that a name means. A star stands for any text."""
        if (number := self.index.get(_normal(pattern))) is not None:
            return [number]
        if not (found := matching(pattern, self.all)):
            close = closest(pattern, self.all)
            hint = f'Did you mean "{close}"?' if close else f'Names are like "{self.all[-1]}".'
            raise InputError(f'no parameter is named "{pattern}". {hint}')
        return found

    def constraints(self, definition: Definition, model: Specification) -> Constraints:
        fixed: dict[int, float] = {}
        for pattern, value in definition.fixed.items():
            with at("fixed"):
                for number in self.find(pattern):
                    if fixed.setdefault(number, value) != value:
                        raise InputError(f"{self.all[number]} has two values. Keep one.")
        groups, taken = [], set(fixed)
        for place, patterns in enumerate(definition.equal):
            with at("equal", place):
                group = sorted({number for pattern in patterns for number in self.find(pattern)})
                if len(group) < 2:
                    raise InputError(
                        'a group needs two parameters, as in equal = [["y1.loading", '
                        '"y2.loading"]].'
                    )
                for number in taken.intersection(group):
                    raise InputError(
                        f"{self.all[number]} is already fixed or in a group. Keep it in one place."
                    )
            taken.update(group)
            groups.append(group)
        self._check_thresholds(model, fixed, groups)
        places = list(model.position)
        return Constraints(
            tuple((places[number], value) for number, value in fixed.items()),
            tuple(tuple(places[number] for number in group) for group in groups),
        )

    def _check_thresholds(
        self, model: Specification, fixed: dict[int, float], groups: list[list[int]]
    ) -> None:
        group_of = {number: place for place, group in enumerate(groups) for number in group}
        constants = np.flatnonzero(model.column == 0)
        bounds = model.slot[constants].searchsorted(model.extra_starts.astype(np.uint64))
        for item in np.flatnonzero(np.equal(model.item_families, ORDINAL)):
            own = constants[bounds[item] : bounds[item + 1]].tolist()
            values, ties = ([by[n] for n in own if n in by] for by in (fixed, group_of))
            if (np.diff(values) >= 0).any() or len(set(ties)) < len(ties):
                raise SettingError(
                    ("fixed" if len(set(ties)) == len(ties) else "equal",),
                    f"{self.all[own[0]]} and the thresholds after it must each be lower than the "
                    "one before. Change or remove their constraints.",
                )


def _normal(name: str) -> str:
    slot, *factors = plain(name).replace("**", "^").split(":")
    return ":".join([slot.strip(), *sorted(factor.strip() for factor in factors)])
