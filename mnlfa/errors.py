"""Errors that are the user's to mend. Commands print them without a traceback."""

import difflib
from collections.abc import Iterable

BAD_INPUT, UNFINISHED = 2, 3  # exit statuses
_CHOICES_SHOWN = 30


class InputError(ValueError):
    """Bad input. The message gives the place, the value and the remedy."""


class UnfinishedError(Exception):
    """Work is damaged or missing, and doing it again will mend that."""


class NotConvergedError(UnfinishedError):
    """A fit did not reach a usable maximum, so nothing can be built on it."""


def closest(word: object, choices: Iterable[object]) -> str | None:
    """Return the choice that ``word`` looks like a slip for, if there is one."""
    by_lower_case = {str(choice).lower(): str(choice) for choice in choices}
    close = difflib.get_close_matches(str(word).lower(), by_lower_case, n=1, cutoff=0.75)
    return by_lower_case[close[0]] if close else None


def suggest(word: object, choices: Iterable[object]) -> str:
    """Return a sentence that offers ``choices`` in place of ``word``."""
    names = [str(choice) for choice in choices]
    guess = f'Did you mean "{close}"? ' if (close := closest(word, names)) else ""
    listed = ", ".join(names[:_CHOICES_SHOWN]) + (", ..." if len(names) > _CHOICES_SHOWN else ".")
    return f"{guess}Use one of: {listed}" if names else "There are none to choose from."
