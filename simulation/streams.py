"""Random numbers that depend on what they are for, and never on how the work was split."""

import hashlib
from typing import NamedTuple

import numpy as np
from numpy.random.bit_generator import ISeedSequence
from numpy.typing import DTypeLike, NDArray


class Streams(NamedTuple):
    """The random streams of one replication of one cell."""

    seed: int
    cell_key: str
    rep: int

    def __call__(self, purpose: str) -> np.random.Generator:
        """Return the stream for ``purpose``, from its start."""
        name = f"{self.seed}/{self.cell_key}/{self.rep}/{purpose}"
        return np.random.Generator(np.random.PCG64DXSM(_HashedName(name)))  # type: ignore[arg-type]


class _HashedName(ISeedSequence):
    """Seeds a generator with SHAKE-256 of a name, in a third of the time of ``SeedSequence``."""

    def __init__(self, name: str) -> None:
        self._name = name

    def generate_state(self, n_words: int, dtype: DTypeLike = np.uint32) -> NDArray[np.uint64]:
        # PCG64DXSM asks for 64-bit words alone.
        return np.frombuffer(hashlib.shake_256(self._name.encode()).digest(8 * n_words), np.uint64)
