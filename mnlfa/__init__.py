"""Moderated nonlinear factor analysis (MNLFA): ``Model`` fits one, and ``load`` opens a fit."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from mnlfa.errors import InputError, NotConvergedError

if TYPE_CHECKING:
    from mnlfa.example import example_data
    from mnlfa.modelling.fit import Fit
    from mnlfa.modelling.model import Model
    from mnlfa.modelling.saving import load

__all__ = ["Fit", "InputError", "Model", "NotConvergedError", "example_data", "load"]

# Imported when first used, so that commands start at once.
_HOMES = {
    "Fit": "modelling.fit",
    "Model": "modelling.model",
    "example_data": "example",
    "load": "modelling.saving",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'mnlfa' has no attribute '{name}'")
    return getattr(import_module(f"mnlfa.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
