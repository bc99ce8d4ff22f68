"""Know whether a folder's summary and figures are still those of its rows, without reading them."""

import json
from contextlib import suppress

from mnlfa.atomic import write_text
from simulation.storage.columns import TABLES
from simulation.storage.folder import Results, digest
from simulation.storage.manifest import package_versions

_RECORD = ".report.json"


def sources_of_report(results: Results) -> str:
    """Return a digest that changes when any part, or anything else that a report shows, does."""
    parts = []
    for table in TABLES:
        for name in results.file_names(table):
            with suppress(FileNotFoundError):
                status = (results.path / table / name).stat()
                parts.append((name, status.st_size, status.st_mtime_ns))
    shown = results.manifest.model_dump(include={"name", "replications", "factors", "report"})
    return digest([parts, shown, package_versions()])


def record_report(results: Results, sources: str, files: list[str], headline: str) -> None:
    record = {"sources": sources, "files": files, "headline": headline}
    write_text(results.path / _RECORD, json.dumps(record))


def current_report(results: Results) -> tuple[str, list[str]] | None:
    """Return the headline and the files of the folder's report, unless it is out of date."""
    try:
        record = json.loads((results.path / _RECORD).read_bytes())
        is_whole = all((results.path / file).exists() for file in record["files"])
        if is_whole and record["sources"] == sources_of_report(results):
            return record["headline"], record["files"]
    except (FileNotFoundError, ValueError, KeyError):
        pass
    return None
