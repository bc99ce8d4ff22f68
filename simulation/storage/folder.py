"""A results folder: the manifest, and the parts of the two tables."""

import hashlib
import json
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Self

import pyarrow as pa

from mnlfa.atomic import write_text
from mnlfa.errors import InputError
from simulation.storage.manifest import Manifest, manifest_for, read_manifest
from simulation.storage.parts import (
    DamagedPartError,
    Held,
    Part,
    read_held,
    read_part,
    union,
    write_part,
)
from simulation.storage.rows import SCHEMAS, Rows, without_stored
from simulation.study import Cell, Study

MANIFEST, DESIGN, SET_ASIDE = "manifest.json", "design.toml", "damaged"


class Results:
    """A results folder, open for reading."""

    def __init__(self, path: Path, manifest: Manifest) -> None:
        self.path, self.manifest = path, manifest
        self._origins: dict[str, dict[str, str]] = {}

    @classmethod
    def open(cls, path: str | Path) -> Self:
        path = Path(path)
        if not (path / MANIFEST).is_file():
            raise InputError(f"{path} has no {MANIFEST}. Give the folder that a run wrote.")
        return cls(path, read_manifest(path / MANIFEST))

    def parts(self, cell: Cell) -> list[Part]:
        size = self.manifest.reps_per_part
        firsts = range(1, self.manifest.replications + 1, size)
        return [Part(cell, range(first, first + size)) for first in firsts]

    def read(self, table: str, columns: list[str]) -> Iterator[tuple[Part, pa.Table, Held]]:
        """Yield each stored part of "estimates" or "fits", checked, with what it holds."""
        for cell in self.manifest.cells:
            for part in self.parts(cell):
                path = self.path / table / part.name
                if path.exists():
                    yield part, *read_part(path, self.origin(table, part), columns)

    def origin(self, table: str, part: Part) -> dict[str, str]:
        """Return digests of all that a part's rows depend on."""
        cell = part.cell
        if cell.key not in self._origins:
            sections = {"seed": self.manifest.seed, **cell.settings}
            self._origins[cell.key] = {name: _digest(value) for name, value in sections.items()}
        return self._origins[cell.key] | {"file": f"{table}/{part.name}"}


class Store(Results):
    """A results folder, open for a run to add to."""

    warn: Callable[[str], None]

    @classmethod
    def for_study(
        cls, path: Path, study: Study, replications: int, warn: Callable[[str], None]
    ) -> Self:
        """Start a folder, or resume one. A folder that holds anything else is left untouched."""
        if path.exists() and not path.is_dir():
            raise InputError(f"{path} is a file. Give --out a folder.")
        # Listed before looking for the manifest, which another run may be writing just now.
        others = sorted(entry.name for entry in path.glob("[!.]*"))
        stored = read_manifest(path / MANIFEST) if (path / MANIFEST).exists() else None
        if others and stored is None:
            raise InputError(
                f"{path} holds files that are not a study's, such as {others[0]}. "
                "Give --out a new or empty folder."
            )
        try:
            manifest = manifest_for(study, replications, stored)
        except InputError as difference:
            raise InputError(
                f"{path} holds a different study: {difference}. Nothing was touched. Undo the "
                f"change ({path / DESIGN} is the stored design), or give --out a new folder."
            ) from None
        path.mkdir(parents=True, exist_ok=True)
        _update(path / MANIFEST, manifest.model_dump_json(indent=1))
        _update(path / DESIGN, study.source)
        for table in SCHEMAS:
            (path / table).mkdir(exist_ok=True)
        store = cls(path, manifest)
        store.warn = warn
        return store

    def done(self, part: Part, *, verify: bool = False) -> dict[str, int]:
        """Return, by method, a mask of the replications that are whole in both tables."""
        done = dict.fromkeys(part.cell.methods, (1 << len(part.reps)) - 1)
        for table in SCHEMAS:
            held = self._stored(table, part, [] if verify else None)[1]
            for method in done:
                for analysis in part.cell.truths:
                    done[method] &= held.get(method, {}).get(analysis, 0)
        return done

    def add(self, part: Part, batches: Sequence[Rows], held: Held) -> None:
        """Add rows to a part. Any that are stored already stay as they are."""
        for table, schema in SCHEMAS.items():
            rows = pa.concat_tables([getattr(batch, table) for batch in batches])
            stored, stored_held = self._stored(table, part, schema.names)
            if stored is not None:
                rows = pa.concat_tables([stored, without_stored(rows, stored)])
            if len(batches) > 1 or stored is not None:
                rows = rows.sort_by("rep")
            for position, factor in enumerate(self.manifest.factors):
                rows = rows.add_column(
                    position, factor, pa.repeat(part.cell.levels[factor], len(rows))
                )
            path = self.path / table / part.name
            write_part(path, rows, union(stored_held, held), self.origin(table, part))

    def _stored(
        self, table: str, part: Part, columns: list[str] | None
    ) -> tuple[pa.Table | None, Held]:
        """Read a part, or with no ``columns`` just its footer. A damaged one is set aside."""
        path, origin = self.path / table / part.name, self.origin(table, part)
        try:
            if columns is None:
                return None, read_held(path, origin)
            return read_part(path, origin, columns)
        except FileNotFoundError:
            pass
        except DamagedPartError as damage:
            self._set_aside(damage)
        return None, {}

    def _set_aside(self, damage: DamagedPartError) -> None:
        folder = self.path / SET_ASIDE
        folder.mkdir(exist_ok=True)
        path = damage.path
        target = folder / f"{path.parent.name}-{path.name}.{path.lstat().st_mtime_ns}"
        path.replace(target)
        self.warn(f"{damage}. It is now {target}, and its work will be done again.")


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:8]


def _update(path: Path, text: str) -> None:
    if not path.exists() or path.read_bytes() != text.encode():
        write_text(path, text)
