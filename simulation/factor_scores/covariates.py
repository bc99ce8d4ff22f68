"""The distributions that a design can give its covariates."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import BeforeValidator, Field, PlainValidator, SerializeAsAny, model_validator

from mnlfa.arrays import FloatArray
from mnlfa.errors import InputError, suggest
from simulation.design_file import DesignError, Section

Drawn = Mapping[str, FloatArray]

_as_list = BeforeValidator(lambda value: value if isinstance(value, list) else [value])
_Probability = Annotated[float, Field(gt=0, lt=1)]
# Enough to integrate exp(a x + b x ** 2) over a normal covariate, at any usable variance model.
_NORMAL_NODES = 15


class Covariate(Section):
    """A covariate. Its parameters may have one value for each value of the one it is ``given``."""

    def draw(self, size: int, group: Any, generator: np.random.Generator) -> FloatArray:
        """Draw ``size`` values; ``group`` is each person's place in the parameters' lists."""
        raise NotImplementedError

    def support(self, group: int) -> tuple[FloatArray, FloatArray]:
        """Return the values that one group can take, and their probabilities."""
        raise NotImplementedError

    @property
    def parent(self) -> str | None:
        return getattr(self, "given", None)

    @property
    def eta_correlation(self) -> float:
        return getattr(self, "correlation_with_eta", 0.0)

    def lists(self) -> dict[str, list[float]]:
        """Return the parameters that may differ between groups."""
        return {key: value for key, value in self if isinstance(value, list) and key != "values"}


class Categories(Covariate):
    """A covariate with a few listed values, which others can be given."""

    values: list[float]

    @model_validator(mode="after")
    def _check_values(self) -> Self:
        if len(set(self.values)) < max(2, len(self.values)):
            raise DesignError(("values",), f"{self.values} should be two or more different values.")
        return self


class EqualGroups(Categories):
    """Groups of fixed and equal size. The first ones take any persons left over."""

    distribution: Literal["equal_groups"]

    def draw(self, size: int, group: Any, generator: np.random.Generator) -> FloatArray:
        share, extra = divmod(size, len(self.values))
        return np.repeat(self.values, [share + (k < extra) for k in range(len(self.values))])

    def support(self, group: int) -> tuple[FloatArray, FloatArray]:
        return np.array(self.values), np.full(len(self.values), 1 / len(self.values))


class Bernoulli(Categories):
    """The second of two values with ``probability``, and otherwise the first."""

    distribution: Literal["bernoulli"]
    values: list[float] = Field([0.0, 1.0], max_length=2)
    given: str | None = None
    probability: Annotated[list[_Probability], _as_list]

    def draw(self, size: int, group: Any, generator: np.random.Generator) -> FloatArray:
        second = generator.random(size) < _pick(self.probability, group)
        return np.array(self.values).take(second.view(np.uint8))

    def support(self, group: int) -> tuple[FloatArray, FloatArray]:
        probability = _pick(self.probability, group)
        return np.array(self.values), np.array([1 - probability, probability])


class Binomial(Covariate):
    """minimum + Binomial(trials, probability) - center."""

    distribution: Literal["binomial"]
    given: str | None = None
    trials: Annotated[list[Annotated[int, Field(ge=1, le=1000)]], _as_list]
    probability: Annotated[list[_Probability], _as_list]
    minimum: Annotated[list[float], _as_list] = [0.0]
    center: float = 0.0

    def draw(self, size: int, group: Any, generator: np.random.Generator) -> FloatArray:
        count = generator.binomial(_pick(self.trials, group), _pick(self.probability, group), size)
        return np.asarray(count + (_pick(self.minimum, group) - self.center))

    def support(self, group: int) -> tuple[FloatArray, FloatArray]:
        probability, masses = _pick(self.probability, group), np.ones(1)
        for _ in range(_pick(self.trials, group)):
            masses = np.convolve(masses, [1 - probability, probability])
        return np.arange(masses.size) + (_pick(self.minimum, group) - self.center), masses


class Normal(Covariate):
    """A normal covariate. A correlation with eta runs through eta's disturbance alone."""

    distribution: Literal["normal"]
    mean: float = 0.0
    sd: float = Field(1.0, gt=0)
    correlation_with_eta: float = Field(0.0, gt=-1, lt=1)

    def draw(self, size: int, group: Any, generator: np.random.Generator) -> FloatArray:
        return generator.normal(self.mean, self.sd, size)

    def correlate(self, values: FloatArray, disturbance: FloatArray, rho: float) -> FloatArray:
        """Give drawn values a correlation of ``rho`` with a standard normal disturbance."""
        own = np.sqrt(1 - rho**2) * (values - self.mean)
        return np.asarray(self.mean + own + (rho * self.sd) * disturbance)

    def support(self, group: int) -> tuple[FloatArray, FloatArray]:
        nodes, weights = np.polynomial.hermite_e.hermegauss(_NORMAL_NODES)
        return self.mean + self.sd * nodes, weights / weights.sum()


_DISTRIBUTIONS: dict[str, type[Covariate]] = {
    "equal_groups": EqualGroups,
    "bernoulli": Bernoulli,
    "binomial": Binomial,
    "normal": Normal,
}


def _read_covariate(table: Any) -> Covariate:
    if not isinstance(table, dict):
        raise InputError(f"{table!r} should be a table.")
    name = str(table.get("distribution", ""))
    if name not in _DISTRIBUTIONS:
        problem = f'"{name}" is not a distribution.' if name else "this key is missing."
        raise DesignError(("distribution",), f"{problem} {suggest(name, _DISTRIBUTIONS)}")
    return _DISTRIBUTIONS[name].model_validate(table)


AnyCovariate = SerializeAsAny[Annotated[Covariate, PlainValidator(_read_covariate)]]


def _pick(by_group: list[Any], group: Any) -> Any:
    return by_group[0] if len(by_group) == 1 else np.array(by_group)[group]


def drawing_order(covariates: Mapping[str, Covariate]) -> list[str]:
    """Return the names with every covariate after the one that it is given, and check those."""
    parents = [name for name, found in covariates.items() if isinstance(found, Categories)]
    for name, covariate in covariates.items():
        if covariate.parent is not None and covariate.parent not in parents:
            problem = f'"{covariate.parent}" is not an equal_groups or bernoulli covariate.'
            raise DesignError((name, "given"), f"{problem} {suggest(covariate.parent, parents)}")
        groups = getattr(covariates.get(covariate.parent or ""), "values", [None])
        for key, values in covariate.lists().items():
            if len(values) not in (1, len(groups)):
                each = f"one for each of the {len(groups)} values of {covariate.parent}"
                remedy = each if covariate.parent else 'name the groups with given = "..."'
                raise DesignError(
                    (name, key), f"it has {len(values)} values. Give one, or {remedy}."
                )
    order: list[str] = []
    while waiting := sorted(covariates.keys() - order):
        ready = [name for name in waiting if covariates[name].parent in (None, *order)]
        if not ready:
            raise DesignError(
                (waiting[0], "given"), "covariates are given each other. Break the circle."
            )
        order += ready
    return order


def group_of(covariate: Covariate, covariates: Mapping[str, Covariate], drawn: Drawn) -> Any:
    """Return each person's place in the lists of parameters of ``covariate``."""
    parent = covariates.get(covariate.parent or "")
    if not isinstance(parent, Categories):
        return 0
    values = drawn[str(covariate.parent)]
    return sum(k * (values == value) for k, value in enumerate(parent.values) if k)
