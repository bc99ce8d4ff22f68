"""Draw and save a report's figures, which is most of its time, with a second process to help."""

import gc
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

from analysis.figures.drawing import draw
from analysis.figures.view import View
from simulation.local_workers import LocalWorkers
from simulation.workers import WorkerDiedError


class SavedFigure(NamedTuple):
    name: str
    caption: str
    files: list[Path]  # the PNG comes first


class Drawer:
    """Figures are started early, and whichever process is free takes the next."""

    def __init__(self, helper: LocalWorkers | None, threads: ThreadPoolExecutor) -> None:
        self._helper, self._threads = helper, threads
        self._waiting: deque[str] = deque()
        self._jobs: dict[str, Callable[[], SavedFigure]] = {}
        self._saved: dict[str, SavedFigure] = {}

    def start(self, views: Mapping[str, View], folder: Path) -> None:
        self._jobs = {name: partial(_save, name, view, folder) for name, view in views.items()}
        self._waiting.extend(views)
        self._helping = self._threads.submit(self._keep_helper_busy)

    def finish(self) -> list[SavedFigure]:
        """Return the figures in their order, once all are saved."""
        for name in self._take():
            self._saved[name] = self._jobs[name]()
        self._helping.result()
        return [self._saved.get(name) or job() for name, job in self._jobs.items()]

    def _keep_helper_busy(self) -> None:
        # If the helper dies, its figure is drawn here at the end.
        with suppress(WorkerDiedError):
            if helper := self._helper:
                for name in self._take():
                    self._saved[name] = helper.result(helper.submit(self._jobs[name]))

    def _take(self) -> Iterator[str]:
        with suppress(IndexError):
            while True:
                yield self._waiting.popleft()

    def cancel(self) -> None:
        self._waiting.clear()


@contextmanager
def figure_drawer(cores: int) -> Iterator[Drawer]:
    """One helper at most, as each holds its own copy of the summaries and of matplotlib."""
    helper = LocalWorkers(1, fresh=True) if cores > 1 else None
    with ThreadPoolExecutor(1) as threads:
        drawer = Drawer(helper, threads)
        try:
            if helper:
                helper.submit(_get_ready)
            yield drawer
        finally:
            drawer.cancel()
            threads.shutdown()
            if helper:
                helper.close(abandon=True)


def _get_ready() -> None:
    """To be sent this function is to import all that drawing needs."""
    gc.freeze()


def _save(name: str, view: View, folder: Path) -> SavedFigure:
    chart = draw(view)
    return SavedFigure(name, chart.caption, chart.save(folder / name))
