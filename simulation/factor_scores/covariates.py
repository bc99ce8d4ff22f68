"""The distributions that a design can give its covariates."""

from collections.abc import Callable, Mapping
from typing import Annotated, Any, ClassVar, Literal, Self

import numpy as np
from pydantic import BeforeValidator, Field, PlainValidator, SerializeAsAny, model_validator

from mnlfa.arrays import FloatArray, IntArray
from mnlfa.errors import InputError, suggest
from mnlfa.settings import Section, SettingError

Drawn = Mapping[str, FloatArray]
Sampler = Callable[[Any, np.random.Generator], FloatArray]

_as_list = BeforeValidator(lambda value: value if isinstance(value, list) else [value])
_Probability = Annotated[float, Field(gt=0, lt=1)]
# Enough to integrate exp(a x + b x ** 2) over a normal covariate, at any usable variance model.
_NORMAL_NODES = 15
# Keeps a uniform draw from rounding up into the next group.
_UNDER_ONE = 1 - 2**-40
_FEW_STEPS = 32


class Covariate(Section):
    """A covariate. Its parameters may have one value for each value of the one it is ``given``."""

    FORM: ClassVar[str]  # as a report words it

    def sampler(self, size: int) -> Sampler:
        """Return a function that draws ``size`` values, given each person's group."""
        supports = [self.support(g) for g in range(max(map(len, self.lists().values())))]
        values = np.concatenate([values for values, _ in supports])
        # Group g's distribution function runs from g to g + 1, so one search serves all groups.
        steps = np.concatenate(
            [g + np.cumsum([0, *p[:-1]]).clip(0, 1) for g, (_, p) in enumerate(supports)]
        )

        def draw(group: Any, generator: np.random.Generator) -> FloatArray:
            uniform = generator.random(size) * _UNDER_ONE + (group if len(supports) > 1 else 0)
            return values.take(_count_passed(steps[1:], uniform))

        return draw

    def support(self, group: int) -> tuple[FloatArray, FloatArray]:
        """Return the values that one group can take, and their probabilities."""
        raise NotImplementedError

    def variables(self, name: str) -> list[str]:
        """Return the names by which terms use it: its own, or one for each labelled level."""
        return [name]

    def indicators(self, name: str, values: FloatArray) -> dict[str, FloatArray]:
        return {}

    @property
    def parent(self) -> str | None:
        return getattr(self, "given", None)

    @property
    def eta_correlation(self) -> float:
        return getattr(self, "correlation_with_eta", 0.0)

    def lists(self) -> dict[str, list[float]]:
        """Return the parameters that may differ between groups."""
        fixed = "values", "labels"
        return {key: value for key, value in self if isinstance(value, list) and key not in fixed}


class Categories(Covariate):
    """A covariate with a few listed values, which others can be given."""

    values: list[float]
    labels: list[Annotated[str, Field(pattern=r"^[^\s\[\]`:]([^\[\]`:]*[^\s\[\]`:])?$")]] = []

    @model_validator(mode="before")
    @classmethod
    def _number_labels(cls, table: Any) -> Any:
        labels = table.get("labels") if isinstance(table, dict) else None
        return (
            {"values": [*range(len(labels))]} | table
            if isinstance(labels, list) and labels
            else table
        )

    def variables(self, name: str) -> list[str]:
        return [f"{name}[{label}]" for label in self.labels] or [name]

    def indicators(self, name: str, values: FloatArray) -> dict[str, FloatArray]:
        pairs = zip(self.labels, self.values, strict=False)
        return {f"{name}[{label}]": (values == value).astype(float) for label, value in pairs}

    @model_validator(mode="after")
    def _check_values(self) -> Self:
        if self.labels and len(set(self.labels)) != len(self.values):
            raise SettingError(("labels",), "give each value one label of its own.")
        if len(set(self.values)) < max(2, len(self.values)):
            raise SettingError(
                ("values",), f"{self.values} should be two or more different values."
            )
        return self


class EqualGroups(Categories):
    """Groups of fixed and equal size. The first ones take any persons left over."""

    FORM = "Groups of equal size"
    distribution: Literal["equal_groups"]

    def sampler(self, size: int) -> Sampler:
        share, extra = divmod(size, len(self.values))
        values = np.repeat(self.values, [share + (k < extra) for k in range(len(self.values))])
        return lambda group, generator: values.copy()

    def support(self, group: int) -> tuple[FloatArray, FloatArray]:
        return np.array(self.values), np.full(len(self.values), 1 / len(self.values))


class Bernoulli(Categories):
    """The second of two values with ``probability``, and otherwise the first."""

    FORM = "The second of two values with a probability, and else the first"
    distribution: Literal["bernoulli"]
    values: list[float] = Field([0.0, 1.0], max_length=2)
    given: str | None = None
    probability: Annotated[list[_Probability], _as_list]

    def support(self, group: int) -> tuple[FloatArray, FloatArray]:
        probability = _pick(self.probability, group)
        return np.array(self.values), np.array([1 - probability, probability])


class Categorical(Categories):
    FORM = "One of several values, with these probabilities"
    distribution: Literal["categorical"]
    given: str | None = None
    probabilities: Annotated[
        list[list[Annotated[float, Field(ge=0)]]],
        BeforeValidator(
            lambda v: v if isinstance(v, list) and v and isinstance(v[0], list) else [v]
        ),
    ]

    @model_validator(mode="after")
    def _check_probabilities(self) -> Self:
        for shares in self.probabilities:
            if len(shares) != len(self.values) or abs(sum(shares) - 1) > 0.011:
                raise SettingError(
                    ("probabilities",), f"{shares} should have one for each value, and add up to 1."
                )
        return self

    def support(self, group: int) -> tuple[FloatArray, FloatArray]:
        shares = np.array(_pick(self.probabilities, group))
        return np.array(self.values), shares / shares.sum()


class Uniform(Covariate):
    FORM = "Uniform"
    distribution: Literal["uniform"]
    minimum: float
    maximum: float

    @model_validator(mode="after")
    def _check_ends(self) -> Self:
        if self.maximum <= self.minimum:
            raise SettingError(("maximum",), f"{self.maximum} should be over the minimum.")
        return self

    def sampler(self, size: int) -> Sampler:
        return lambda group, generator: generator.uniform(self.minimum, self.maximum, size)

    def support(self, group: int) -> tuple[FloatArray, FloatArray]:
        nodes, weights = np.polynomial.legendre.leggauss(_NORMAL_NODES)
        return self.minimum + (nodes + 1) / 2 * (self.maximum - self.minimum), weights / 2


class Binomial(Covariate):
    """A shifted count of successes."""

    FORM = "minimum + Binomial(trials, probability) \N{MINUS SIGN} center"
    distribution: Literal["binomial"]
    given: str | None = None
    trials: Annotated[list[Annotated[int, Field(ge=1, le=1000)]], _as_list]
    probability: Annotated[list[_Probability], _as_list]
    minimum: Annotated[list[float], _as_list] = [0.0]
    center: float = 0.0

    def support(self, group: int) -> tuple[FloatArray, FloatArray]:
        probability, masses = _pick(self.probability, group), np.ones(1)
        for _ in range(_pick(self.trials, group)):
            masses = np.convolve(masses, [1 - probability, probability])
        return np.arange(masses.size) + (_pick(self.minimum, group) - self.center), masses


class Normal(Covariate):
    """A normal covariate. A correlation with eta runs through eta's disturbance alone."""

    FORM = "Normal"
    distribution: Literal["normal"]
    mean: float = 0.0
    sd: float = Field(1.0, gt=0)
    correlation_with_eta: float = Field(0.0, gt=-1, lt=1)

    def sampler(self, size: int) -> Sampler:
        return lambda group, generator: generator.normal(self.mean, self.sd, size)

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
    "categorical": Categorical,
    "binomial": Binomial,
    "uniform": Uniform,
    "normal": Normal,
}


def _read_covariate(table: Any) -> Covariate:
    if not isinstance(table, dict):
        raise InputError(f"{table!r} should be a table.")
    name = str(table.get("distribution", ""))
    if name not in _DISTRIBUTIONS:
        problem = f'"{name}" is not a distribution.' if name else "this key is missing."
        raise SettingError(("distribution",), f"{problem} {suggest(name, _DISTRIBUTIONS)}")
    return _DISTRIBUTIONS[name].model_validate(table)


AnyCovariate = SerializeAsAny[Annotated[Covariate, PlainValidator(_read_covariate)]]


def _pick(by_group: list[Any], group: int) -> Any:
    return by_group[group if len(by_group) > 1 else 0]


def variables_of(covariates: Mapping[str, Covariate]) -> list[str]:
    return [variable for name, found in covariates.items() for variable in found.variables(name)]


def drawing_order(covariates: Mapping[str, Covariate]) -> list[str]:
    """Return the names with every covariate after the one that it is given, and check those."""
    parents = [name for name, found in covariates.items() if isinstance(found, Categories)]
    for name, covariate in covariates.items():
        if covariate.parent is not None and covariate.parent not in parents:
            problem = f'"{covariate.parent}" is not a covariate with listed values.'
            raise SettingError((name, "given"), f"{problem} {suggest(covariate.parent, parents)}")
        groups = getattr(covariates.get(covariate.parent or ""), "values", [None])
        for key, values in covariate.lists().items():
            if len(values) not in (1, len(groups)):
                each = f"one for each of the {len(groups)} values of {covariate.parent}"
                remedy = each if covariate.parent else 'name the groups with given = "..."'
                raise SettingError(
                    (name, key), f"it has {len(values)} values. Give one, or {remedy}."
                )
    order: list[str] = []
    while waiting := sorted(covariates.keys() - order):
        ready = [name for name in waiting if covariates[name].parent in (None, *order)]
        if not ready:
            raise SettingError(
                (waiting[0], "given"), "covariates are given each other. Break the circle."
            )
        order += ready
    return order


def grouper(name: str, covariates: Mapping[str, Covariate]) -> Callable[[Drawn], Any]:
    """Return a function that finds each person's place in a covariate's lists of parameters."""
    given = covariates[name].parent or ""
    parent = covariates.get(given)
    if not isinstance(parent, Categories):
        return lambda drawn: 0
    order = np.argsort(parent.values)
    rising = np.sort(np.array(parent.values, float))
    return lambda drawn: order.take(_count_passed(rising[1:], drawn[given]))


def _count_passed(steps: FloatArray, values: FloatArray) -> IntArray:
    if steps.size > _FEW_STEPS:
        return steps.searchsorted(values, side="right")
    # A binary search would spend its time on mispredicted branches.
    return (values >= steps[:, None]).sum(axis=0, dtype=np.uint8)  # type: ignore[no-any-return]
