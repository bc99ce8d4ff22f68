"""Add to a results folder, which other runs may be adding to as well.

No lock is taken, because locks fail on network disks. Two runs that replace one part in the same
instant can lose new rows, but never repeat one. What is lost shows as missing, and is done again.
"""

import time
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

import pyarrow as pa

from mnlfa.atomic import TEMPORARY_GLOB, atomic_writer, write_text
from mnlfa.errors import InputError
from simulation.storage.folder import MANIFEST, Results, Survey
from simulation.storage.manifest import Manifest, combine, first_difference, read_manifest
from simulation.storage.parts import (
    DamagedPartError,
    Footer,
    Held,
    Part,
    encode_part,
    union,
)
from simulation.storage.rows import SCHEMAS, Rows
from simulation.study import CONVERGED

SET_ASIDE = "damaged"
# A temporary file this old was left by a run that was killed.
_ABANDONED_SECONDS = 600


class Store(Results):
    """A results folder, open for adding to."""

    def __init__(
        self, path: Path, manifest: Manifest, source: str, warn: Callable[[str], None]
    ) -> None:
        """Start a folder, or check that it holds this study. A stored one is not touched yet."""
        super().__init__(path, manifest)
        self._source, self._warn = source, warn
        self._manifest_seen: object = None
        if any(folder.is_file() for folder in (path, *path.parents)):
            raise InputError(f"{path} is a file, or inside one. Give --out a folder.")
        # Listed before looking for the manifest, which another run may be writing just now.
        others = sorted(entry.name for entry in path.glob("[!.]*"))
        if (path / MANIFEST).exists():
            self.manifest = self._joined(read_manifest(path / MANIFEST))
        elif others:
            raise InputError(
                f"{path} holds files that are not a study's, such as {others[0]}. "
                "Give --out a new or empty folder."
            )
        else:
            self.register()

    def register(self, probes: dict[str, tuple[float, float]] | None = None) -> None:
        """Make sure that the folder's manifest covers this run, and agrees with its probes."""
        path = self.path / MANIFEST
        if not probes and self._manifest_seen is not None and self._manifest_seen == _stamp(path):
            return
        self.manifest = self.manifest.model_copy(
            update={"probes": self.manifest.probes | (probes or {})}
        )
        seen, stored = _stamp(path), read_manifest(path) if path.exists() else None
        # Mid-run, another may have extended the design. That one's version then stands.
        defer = stored and self._manifest_seen and not first_difference(self.manifest, stored)
        self.manifest = self._joined(stored, defer=bool(defer)) if stored else self.manifest
        self.path.mkdir(parents=True, exist_ok=True)
        if self.manifest != stored:
            write_text(path, self.manifest.model_dump_json(indent=1))
        design = self.path / self.manifest.design_file
        if not defer and not (design.exists() and design.read_bytes() == self._source.encode()):
            write_text(design, self._source)
        for table in SCHEMAS:
            (self.path / table).mkdir(exist_ok=True)
        self._manifest_seen = seen or "new"

    def _joined(self, stored: Manifest, *, defer: bool = False) -> Manifest:
        if not defer and (difference := first_difference(stored, self.manifest)):
            raise InputError(
                f"{self.path} holds a different study: {difference}. Its rows were not touched. "
                "Undo the change, or give --out a new folder."
            )
        try:
            return combine(stored, self.manifest, stored if defer else self.manifest)
        except InputError as error:
            raise InputError(f"{self.path}: {error}") from None

    def tidy(self, *, verify: bool = False) -> Survey:
        """Survey the folder, and clear its tables of all that is not a sound part."""
        survey = self.survey(verify=verify)
        for damage in survey.damaged:
            self._set_aside(damage)
        for temporary in [*self.path.glob(TEMPORARY_GLOB), *self.path.glob(f"*/{TEMPORARY_GLOB}")]:
            with suppress(FileNotFoundError):
                if time.time() - temporary.stat().st_mtime > _ABANDONED_SECONDS:
                    temporary.unlink()
        return survey

    def add(self, part: Part, batches: Sequence[Rows], held: Held) -> None:
        """Add rows to a part. Any that are stored already stay as they are."""
        for table in SCHEMAS:
            self.add_rows(table, part, pa.concat_tables([getattr(b, table) for b in batches]), held)

    def add_rows(self, table: str, part: Part, rows: pa.Table, held: Held) -> None:
        self.register()
        while True:
            with suppress(_OvertakenError):
                return self._merge_into_part(table, part, rows, held)

    def _merge_into_part(self, table: str, part: Part, rows: pa.Table, held: Held) -> None:
        path = self.path / table / part.name
        seen, footer = _stamp(path), Footer()
        try:
            if found := self.read_part(table, part, rows.column_names):
                stored, footer = found
                rows = pa.concat_tables([stored, _without_stored(rows, stored)])
        except DamagedPartError as damage:
            self._set_aside(damage)
            raise _OvertakenError from None
        origin = footer.origin | self.origin(table, part.cell, part.name)
        footer = Footer(union(footer.held, held), origin, _count_failures(rows))
        rows = rows.sort_by("rep")
        for position, factor in enumerate(self.manifest.factors):
            rows = rows.add_column(position, factor, pa.repeat(part.cell.levels[factor], len(rows)))

        def check_unchanged() -> None:
            if _stamp(path) != seen:
                raise _OvertakenError

        with atomic_writer(path, check_unchanged) as file:
            file.write(encode_part(rows, footer))

    def _set_aside(self, damage: DamagedPartError) -> None:
        path = damage.path
        target = self.path / SET_ASIDE / f"{path.parent.name}-{path.name}.{time.time_ns()}"
        target.parent.mkdir(exist_ok=True)
        with suppress(FileNotFoundError):  # another run got there first
            path.replace(target)
            self._warn(f"{damage}. It was moved to {target}, and none of it counts as done.")


class _OvertakenError(Exception):
    """A part changed while its next version was being made."""


def _stamp(path: Path) -> tuple[int, int, int] | None:
    try:
        status = path.stat()
    except FileNotFoundError:
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns


def _without_stored(rows: pa.Table, stored: pa.Table) -> pa.Table:
    """Drop the rows whose replication, scoring and regression are among ``stored``."""
    import pyarrow.compute as pc  # slow to import, and most runs never need it

    def keys(table: pa.Table) -> pa.ChunkedArray:
        names = [name for name in ("rep", "scoring", "regression") if name in table.column_names]
        return pc.binary_join_element_wise(*(table[name].cast("string") for name in names), "/")

    if not pc.any(pc.is_in(stored["rep"], rows["rep"].unique())).as_py():
        return rows
    return rows.filter(pc.invert(pc.is_in(keys(rows), keys(stored).unique())))


def _count_failures(rows: pa.Table) -> dict[str, dict[str, int]]:
    failed: dict[str, dict[str, int]] = {}
    if "status" in rows.column_names:
        counts = Counter(zip(rows["scoring"].to_pylist(), rows["status"].to_pylist(), strict=True))
        for (method, status), count in counts.items():
            if status != CONVERGED:
                failed.setdefault(method, {})[status] = count
    return failed
