"""Call a study's own functions, and keep what they raise or warn of."""

import copy
import pickle
import threading
import warnings
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from types import MappingProxyType
from typing import Any, Self

import numpy as np

from mnlfa.errors import InputError
from simulation.own_code.interface import Estimate
from simulation.own_code.loading import (
    ANALYSIS,
    blaming_code,
    explain,
    global_random_state,
    load_module,
    takes_rng,
)
from simulation.streams import Streams
from simulation.study import CONVERGED, Cell, Inspection, MethodResult

ERROR, _LONGEST_MESSAGE = "error", 500
_ONE_AT_A_TIME = threading.Lock()  # a Dask worker's threads share one catcher of warnings
_NOTHING = Estimate(np.nan)


class Replication:
    """Use it within ``with``, which spares each replication the cost of catching warnings."""

    def __init__(self, source: str, cell: Cell) -> None:
        module = load_module(source)
        self._generate, self._analyse = module.generate, module.analyse
        self._takes_rng, self._levels = takes_rng(module), MappingProxyType(cell.levels)
        self._terms = dict.fromkeys(cell.truths[ANALYSIS])

    def __enter__(self) -> Self:
        self._stack, self._shared_state = ExitStack(), global_random_state()
        self._stack.enter_context(_ONE_AT_A_TIME)
        self._warnings = self._stack.enter_context(warnings.catch_warnings(record=True))
        warnings.simplefilter("always")
        return self

    def __exit__(self, kind: object, *_: object) -> None:
        self._stack.close()
        if kind is None and global_random_state() != self._shared_state:
            raise InputError(
                "The study draws from a global random generator, so no replication could "
                "be repeated. Draw from `rng`, and pass it to libraries, as in random_state=rng."
            )

    def __call__(self, streams: Streams, methods: Sequence[str]) -> list[MethodResult]:
        results = self._replicate(streams, methods)
        if streams.rep == 0:  # the probe with which every run starts
            again = self._replicate(streams, methods)
            if len({pickle.dumps([r.estimates for r in found]) for found in (results, again)}) > 1:
                raise InputError(
                    "The study gives other results when one replication is repeated. Draw only "
                    "from `rng`, and keep nothing from one call to the next."
                )
        return results

    def _replicate(self, streams: Streams, methods: Sequence[str]) -> list[MethodResult]:
        try:
            data = self._generate(self._levels, streams("generate"))
        except (Exception, SystemExit) as error:
            return [MethodResult(ERROR, message=self._message([], error))] * len(methods)
        shared, results = self._take_warnings() if self._warnings else [], []
        for method in methods:
            try:
                # No method may see what another did to the data.
                own = _copy(data)
                rng = {"rng": streams(f"analyse.{method}")} if self._takes_rng else {}
                estimates = self._in_order(self._analyse(self._levels, own, method, **rng))
            except (Exception, SystemExit) as error:
                results.append(MethodResult(ERROR, message=self._message(shared, error)))
            else:
                message = self._message(shared) if shared or self._warnings else None
                results.append(MethodResult(CONVERGED, None, None, None, estimates, message))
        return results

    def _in_order(self, found: Any) -> Any:
        if not isinstance(found, (dict, Mapping)) or not found.keys() <= self._terms.keys():
            raise TypeError(
                f"analyse should return a dict with the keys {list(self._terms)}, not {found!r:.80}"
            )
        estimates = np.empty((len(_NOTHING), len(self._terms)))
        for place, term in enumerate(self._terms):
            if type(row := found.get(term, _NOTHING)) is not Estimate:
                estimates[1:, place], estimates[0, place] = np.nan, float(row)
            elif row.se < 0 or row.ci_low > row.ci_high or abs(row.p_value - 0.5) > 0.5:
                raise ValueError(f"analyse returned {row}, which is impossible")
            else:
                estimates[:, place] = row
        return estimates

    def _take_warnings(self) -> list[str]:
        texts = [f"{found.category.__name__}: {found.message}" for found in self._warnings]
        self._warnings.clear()
        return texts

    def _message(self, earlier: list[str], error: BaseException | None = None) -> str:
        texts = [explain(error)] if error is not None else []
        text = "; ".join(dict.fromkeys([*texts, *earlier, *self._take_warnings()]))
        return text[:_LONGEST_MESSAGE].encode(errors="replace").decode()


def inspect(source: str, cell: Cell, streams: Streams) -> Inspection | None:
    """Give out the data, if they are a table."""
    import pandas as pd

    try:
        with blaming_code(), warnings.catch_warnings(action="ignore"):
            data = load_module(source).generate(MappingProxyType(cell.levels), streams("generate"))
        return Inspection({str(name): column for name, column in pd.DataFrame(data).items()}, dict)
    except (ValueError, TypeError):
        return None


def _copy(data: Any) -> Any:
    return data.copy() if type(data) is np.ndarray and data.dtype != object else copy.deepcopy(data)
