"""A folder for a command's many files, in which only its own unchanged files are replaced."""

import hashlib
import json
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from mnlfa.atomic import write_text
from mnlfa.replacing import RECORD, check_folder, read_record, refuse


class OutputFolder:
    def __init__(self, path: Path, command: str, names: Iterable[str]) -> None:
        """Each ``command`` keeps a record of its own, and never touches another's files."""
        self._path, self._names = path, list(names)
        self._record_file = path / RECORD.replace("*", command)

    @property
    def is_in_use(self) -> bool:
        return self._record_file.exists()

    def check(self, *inputs: Path) -> None:
        """Refuse before any work if something of the user's would be lost."""
        check_folder(self._path)
        own = self._unchanged(self._names)
        for path in inputs:
            if path.exists() and any(map(path.samefile, own.values())):
                raise refuse(path)

    @contextmanager
    def writing(self) -> Iterator[Path]:
        """Yield an empty folder, whose files then take the place of the earlier ones."""
        self.check()
        self._path.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".writing-", dir=self._path) as name:
            yield (scratch := Path(name))
            new = {p.relative_to(scratch).as_posix(): p for p in scratch.rglob("*") if p.is_file()}
            old = self._unchanged(new)
            # Both are recorded at first, so that after a crash no file seems to be the user's.
            self._record(old, new)
            for path in old.values():
                path.unlink()
            for relative, path in new.items():
                (target := self._path / relative).parent.mkdir(exist_ok=True)
                path.replace(target)
            self._record({relative: self._path / relative for relative in new})

    def _unchanged(self, wanted: Iterable[str]) -> dict[str, Path]:
        """Return the earlier files, unless one has changed or another is in the way."""
        recorded = read_record(self._record_file)
        paths = {name: self._path / name for name in [*wanted, *recorded] if ".." not in name}
        found = {
            n: path for n, path in paths.items() if path.exists() and self._path in path.parents
        }
        for name, path in found.items():
            if not path.is_file() or _checksum(path) not in recorded.get(name, ()):
                raise refuse(path)
        return found

    def _record(self, *versions: dict[str, Path]) -> None:
        checksums: dict[str, list[str]] = {}
        for files in versions:
            for name, path in sorted(files.items()):
                checksums.setdefault(name, []).append(_checksum(path))
        write_text(self._record_file, json.dumps(checksums, indent=1))


def _checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
