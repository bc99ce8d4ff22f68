"""Read a results folder. Nothing here writes."""

import hashlib
import json
import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Self

from mnlfa.errors import InputError
from simulation.storage.columns import TABLES
from simulation.storage.manifest import Manifest, read_manifest
from simulation.storage.parts import (
    PART_NAME,
    DamagedPartError,
    Footer,
    Part,
    read_footer,
    read_part,
)
from simulation.study import Cell

if TYPE_CHECKING:
    import pyarrow as pa

MANIFEST = "manifest.json"


@dataclass
class Survey:
    """What the two tables hold at one moment."""

    footers: dict[str, dict[str, Footer]] = field(default_factory=dict)  # by table, then part name
    damaged: list[DamagedPartError] = field(default_factory=list)

    def done(self, part: Part) -> dict[str, int]:
        """Return, by method, a mask of the replications that are whole in both tables."""
        done = dict.fromkeys(part.cell.methods, part.mask(part.reps))
        for footers in self.footers.values():
            held = footers[part.name].held if part.name in footers else {}
            for method in done:
                for analysis in part.cell.truths:
                    done[method] &= held.get(method, {}).get(analysis, 0)
        return done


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

    def parts(self, cell: Cell, replications: int) -> list[Part]:
        size = self.manifest.reps_per_part
        firsts = range(1, replications + 1, size)
        return [Part(cell, range(first, first + size)) for first in firsts]

    def stored_parts(self, table: str) -> list[Part]:
        cells, size = {cell.key: cell for cell in self.manifest.cells}, self.manifest.reps_per_part
        matches = filter(None, map(PART_NAME.fullmatch, self.file_names(table)))
        found = [(cells.get(match["cell"]), int(match["first"])) for match in matches]
        return [Part(cell, range(first, first + size)) for cell, first in found if cell]

    def read_part(
        self, table: str, part: Part, columns: list[str], coded: Sequence[str] = ()
    ) -> "tuple[pa.Table, Footer] | None":
        origin = self.origin(table, part.cell, part.name)
        try:
            return read_part(self.path / table / part.name, origin, columns, coded)
        except FileNotFoundError:
            return None

    def survey(self, *, verify: bool = False) -> Survey:
        """Read every part's footer, or with ``verify`` check its every byte."""
        # Listed first: a run records a new cell in the manifest before it writes any part of it.
        names = {table: self.file_names(table) for table in TABLES}
        cells = {cell.key: cell for cell in self.manifest.cells}
        survey = Survey({table: {} for table in TABLES})
        for table, footers in survey.footers.items():
            folder = self.path / table
            for name in names[table]:
                path, match = folder / name, PART_NAME.fullmatch(name)
                try:
                    if match and match["cell"] not in cells:
                        cells |= {
                            cell.key: cell for cell in read_manifest(self.path / MANIFEST).cells
                        }
                    if not (match and match["cell"] in cells):
                        raise DamagedPartError(path, "is not a part of this study")
                    origin = self.origin(table, cells[match["cell"]], name)
                    footers[name] = (
                        read_part(path, origin, [])[1] if verify else read_footer(path, origin)
                    )
                except FileNotFoundError:
                    continue  # another run has just set it aside
                except DamagedPartError as damage:
                    survey.damaged.append(damage)
        return survey

    def design_path(self) -> Path:
        if not (path := self.path / self.manifest.design_file).is_file():
            raise InputError(f"{self.path} has lost its {path.name}. Run the study into it again.")
        return path

    def file_names(self, table: str) -> list[str]:
        """List what pandas, R or DuckDB would take for a part of the table."""
        folder = self.path / table
        names = [entry.name for entry in os.scandir(folder)] if folder.is_dir() else []
        return sorted(name for name in names if name[0] != "." or name.endswith(".parquet"))

    def origin(self, table: str, cell: Cell, part_name: str) -> dict[str, str]:
        """Return digests of all that a part's rows depend on."""
        if cell.key not in self._origins:
            sections = {"seed": self.manifest.seed, **cell.settings}
            self._origins[cell.key] = {name: digest(value) for name, value in sections.items()}
        return self._origins[cell.key] | {"file": f"{table}/{part_name}"}


def digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:12]
