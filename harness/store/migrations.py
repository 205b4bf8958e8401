"""Reads what earlier releases stored into today's types. Only the process record has had more than one format."""

from collections.abc import Callable
from pathlib import Path

import msgspec
from msgspec.structs import replace

from ..model.frames import step_name
from ..model.manifest import Manifest
from ..model.records import CAPTURE_FORMAT, Capture
from ..model.results import Report
from .capture_format_1 import to_format_2
from .capture_format_2 import to_format_3
from .privacy import write_masked


def _capture_from_1(data: bytes) -> Capture:
    return msgspec.convert(to_format_3(to_format_2(msgspec.json.decode(data))) | {"format": CAPTURE_FORMAT}, Capture)


def _capture_from_2(data: bytes) -> Capture:
    return msgspec.convert(to_format_3(msgspec.json.decode(data)) | {"format": CAPTURE_FORMAT}, Capture)


CAPTURE_MIGRATIONS: dict[int, Callable[[bytes], Capture]] = {1: _capture_from_1, 2: _capture_from_2}


def with_paths(report: Report) -> Report:
    """An item of the first reports had only its innermost frame."""
    for item in (item for result in report.results for item in result.items):
        if item.site and not item.path:
            item.path = (step_name(item.function, item.site),)
    return report


def mask_old_secrets(manifest: Manifest, records: Path) -> Manifest:
    """Earlier releases stored the secrets of a command line, and masked them only in their reports."""
    if not (secrets := manifest.secrets):
        return manifest
    for path in (*records.rglob("output.txt"), *records.rglob("launcher.txt")):
        with path.open("rb") as output:
            write_masked(path, output, secrets)
    return replace(manifest, jobs=[job.without_secrets() for job in manifest.jobs])
