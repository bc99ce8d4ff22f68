"""Show how far a run has got: a bar on a terminal, and plain lines in a log."""

from datetime import timedelta
from time import monotonic
from typing import Self

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn

_LOG_EVERY_SECONDS = 10.0


class ProgressDisplay:
    """Counts replications, and weighs them by cost for the share done and the time remaining."""

    def __init__(self, console: Console, replications: int, cost: float) -> None:
        self._console, self._replications, self._cost = console, replications, cost
        self._replications_done, self._cost_done = 0, 0.0
        self._first: tuple[float, float] | None = None
        self._logged = monotonic()
        self._bar = Progress(
            BarColumn(),
            TaskProgressColumn(),
            TextColumn("{task.description}"),
            console=console,
            refresh_per_second=2,
            disable=not console.is_terminal,
        )
        self._bar_task = self._bar.add_task("starting", total=cost)

    def __enter__(self) -> Self:
        self._bar.start()
        return self

    def __exit__(self, *_: object) -> None:
        if self._console.is_terminal:
            self._bar.stop()

    def advance(self, replications: int, cost: float) -> None:
        now = monotonic()
        self._replications_done += replications
        self._cost_done += cost
        finished = self._replications_done == self._replications
        text = f"{self._replications_done:,} of {self._replications:,} replications"
        # The clock starts after the first task, whose time is mostly start-up.
        if self._first is None:
            self._first = now, self._cost_done
        elif not finished:
            pace = (now - self._first[0]) / (self._cost_done - self._first[1])
            text += f", {spell_duration(pace * (self._cost - self._cost_done))} remaining"
        completed = self._cost if finished else self._cost_done
        self._bar.update(self._bar_task, completed=completed, description=text)
        if not self._console.is_terminal and (finished or now - self._logged > _LOG_EVERY_SECONDS):
            self._console.print(f"{completed / self._cost:4.0%}  {text}")
            self._logged = now


def spell_duration(seconds: float) -> str:
    return str(timedelta(seconds=round(seconds)))
