"""Know whether a folder's report is still that of its rows, without reading them."""

import json
import re
from contextlib import suppress
from typing import Any

from mnlfa.atomic import write_text
from simulation.storage.columns import TABLES
from simulation.storage.folder import Results, digest
from simulation.storage.manifest import package_versions

_RECORD = ".report.json"
_REPORT_FILE = re.compile(r"report\.html|summary\.\w+|(figures|tables)/\w+\.\w+")


def sources_of_report(results: Results) -> str:
    """Return a digest that changes when any part, or anything else that a report shows, does."""
    parts = []
    for table in TABLES:
        folder = results.path / table
        for name in results.file_names(table):
            with suppress(FileNotFoundError):
                status = (folder / name).stat()
                parts.append((name, status.st_size, status.st_mtime_ns))
    shown = results.manifest.model_dump(include={"name", "replications", "factors", "report"})
    return digest([parts, shown, package_versions()])


def record_report(results: Results, sources: str, files: list[str], headline: str) -> None:
    """Note what a report was made from, and remove the last one's files that it did not renew."""
    for file in set(_read_record(results).get("files", [])) - set(files):
        if _REPORT_FILE.fullmatch(file):
            (results.path / file).unlink(missing_ok=True)
    record = {"sources": sources, "files": files, "headline": headline}
    write_text(results.path / _RECORD, json.dumps(record))


def distrust_report(results: Results) -> None:
    """Make the next run verify the rows and report afresh, unless a new report is recorded."""
    if record := _read_record(results):
        record_report(results, "", record.get("files", []), "")


def current_report(results: Results) -> tuple[str, list[str]] | None:
    """Return the headline and the files of the folder's report, unless it is out of date."""
    record = _read_record(results)
    is_current = record.get("sources") == sources_of_report(results)
    if is_current and all((results.path / file).exists() for file in record["files"]):
        return record["headline"], record["files"]
    return None


def _read_record(results: Results) -> dict[str, Any]:
    try:
        return dict(json.loads((results.path / _RECORD).read_bytes()))
    except (FileNotFoundError, ValueError):
        return {}
