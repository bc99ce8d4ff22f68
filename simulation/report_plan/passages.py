"""Turn what is said of each cell into one description of the whole design."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal

from simulation.study import Levels

# Text by the part of ADEMP that it belongs to, and its subject.
Passages = Mapping[tuple[Literal["data", "estimands", "methods"], str], str]


def describe_design(cells: Iterable[tuple[Levels, Passages]]) -> list[dict[str, Any]]:
    """Return each subject once, with a variant for each level of the factors that change it."""
    by_subject: dict[tuple[str, str], list[tuple[Levels, str]]] = {}
    for levels, passages in cells:
        for subject, text in passages.items():
            by_subject.setdefault(subject, []).append((levels, text))
    return [
        {"part": part, "subject": subject, "variants": _variants(texts)}
        for (part, subject), texts in by_subject.items()
    ]


def _variants(texts: Sequence[tuple[Levels, str]]) -> list[dict[str, Any]]:
    def distinct(factors: Sequence[str]) -> list[tuple[tuple[Any, ...], str]]:
        return list(dict.fromkeys((tuple(at[f] for f in factors), text) for at, text in texts))

    needed = list(texts[0][0])
    for factor in texts[0][0]:
        others = [other for other in needed if other != factor]
        if len(found := distinct(others)) == len(dict(found)):
            needed = others
    return [
        {"where": dict(zip(needed, levels, strict=True)), "text": text}
        for levels, text in distinct(needed)
    ]
