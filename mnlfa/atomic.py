"""Write files so that a reader, or a crash, never meets half of one."""

import os
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

# Matches the temporary files of ``atomic_writer``, which a killed process leaves behind.
TEMPORARY_GLOB = f".*.{'[0-9a-f]' * 32}.tmp"


@contextmanager
def atomic_writer(path: Path, last_check: Callable[[], None] = lambda: None) -> Iterator[BinaryIO]:
    """Yield a file that takes the place of ``path`` once it is whole and on disk.

    ``last_check`` runs just before that, and can raise to prevent it.
    """
    # Parquet readers skip names that start with a dot, and globs skip this suffix.
    temporary = path.with_name(f".{path.name}.{uuid.uuid4().hex}.tmp")
    try:
        with temporary.open("xb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        last_check()
        temporary.replace(path)
    except OSError as error:
        error.filename = str(path)
        raise
    finally:
        with suppress(OSError):
            temporary.unlink()


def write_text(path: Path, text: str) -> None:
    with atomic_writer(path) as file:
        file.write(text.encode())
