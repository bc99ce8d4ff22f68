"""Know when a run should stop: on Ctrl-C, on SIGTERM, or when its time is up."""

import math
import re
import signal
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager

from mnlfa.errors import UNFINISHED, InputError

_UNITS = {"d": 86400, "h": 3600, "m": 60, "s": 1}


class Stop:
    """A request to stop, which the run looks at between steps so that no write is cut short."""

    def __init__(self, max_seconds: float = math.inf) -> None:
        self._deadline = time.monotonic() + max_seconds
        self._signal: str | None = None

    @property
    def reason(self) -> str | None:
        return self._signal or ("--max-time" if time.monotonic() >= self._deadline else None)

    def catching_signals(self) -> AbstractContextManager[None]:
        def note(name: str) -> None:
            if name == self._signal == "Ctrl-C":  # pressed again, so something is stuck
                sys.exit(UNFINISHED)
            self._signal = name

        return handling_signals(note)


@contextmanager
def handling_signals(handle: Callable[[str], None]) -> Iterator[None]:
    """Call ``handle`` with "Ctrl-C" or "SIGTERM" when one arrives inside the block."""
    names = {int(signal.SIGINT): "Ctrl-C", int(signal.SIGTERM): "SIGTERM"}
    before = {number: signal.signal(number, lambda n, _: handle(names[n])) for number in names}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def parse_duration(text: str) -> float:
    """Read seconds from a duration such as 2h, 90m, 1h30m or 1:30:00."""
    spelt = re.sub(r"^(\d+):(\d\d):(\d\d)$", r"\1h\2m\3s", "".join(text.lower().split()))
    piece = r"(\d+(?:\.\d+)?)([dhms])"
    if not re.fullmatch(f"(?:{piece})+", spelt):
        raise InputError(f"--max-time {text}: give it with units, as in 2h, 90m or 1h30m.")
    return sum(float(number) * _UNITS[unit] for number, unit in re.findall(piece, spelt))
