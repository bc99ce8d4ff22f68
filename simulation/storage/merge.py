"""Join results folders of one study, such as the shards of a job array."""

from collections.abc import Callable, Sequence
from pathlib import Path

from mnlfa.errors import InputError
from simulation.storage.columns import TABLES, stored_columns
from simulation.storage.folder import Results
from simulation.storage.manifest import combine, first_difference
from simulation.storage.parts import DamagedPartError
from simulation.storage.store import Store


def merge(folders: Sequence[Path], out: Path, warn: Callable[[str], None]) -> Store:
    """Add the rows of ``folders`` to ``out``, once all are known to agree. They are only read."""
    sources = [Results.open(folder) for folder in folders]
    widest = max(sources, key=lambda s: sum(len(cell.settings) for cell in s.manifest.cells))
    manifest = widest.manifest
    for source in sources:
        try:
            if difference := first_difference(source.manifest, manifest):
                raise InputError(f"{difference}. Merge folders of one design only.")
            manifest = combine(manifest, source.manifest, manifest)
        except InputError as error:
            raise InputError(
                f"{source.path} and {widest.path} hold different studies: {error}"
            ) from None

    store = Store(out, manifest, widest.design_path().read_text(encoding="utf-8"), warn)
    for source in sources:
        if source.manifest.reps_per_part != store.manifest.reps_per_part:
            raise InputError(
                f"{source.path} was begun with another number of `replications` in its design, so "
                "its files are cut differently. Run its share again, into a new folder."
            )
    store.register()
    for source in sources:
        for table in TABLES:
            columns = stored_columns(table, runs_code=manifest.runs_code)
            for part in source.stored_parts(table):
                try:
                    if found := source.read_part(table, part, columns):
                        store.add_rows(table, part, found[0], found[1].held)
                except DamagedPartError as damage:
                    warn(f"{damage}. It was left out.")
    return store
