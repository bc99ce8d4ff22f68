"""The five steps of integrative data analysis (Curran et al., 2014). ``run`` takes them all."""

from mnlfa.ida.building import build
from mnlfa.ida.checking import check
from mnlfa.ida.description import describe
from mnlfa.ida.dimensionality import explore
from mnlfa.ida.example import example_data, example_plan
from mnlfa.ida.harmonising import harmonise
from mnlfa.ida.plan import Plan
from mnlfa.ida.workflow import run

__all__ = [
    "Plan",
    "build",
    "check",
    "describe",
    "example_data",
    "example_plan",
    "explore",
    "harmonise",
    "run",
]
