"""Tells the files that leakcov wrote from a user's own of the same name."""

import hashlib
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import Literal

from msgspec import Struct

from ..model.errors import InputError
from .files import read_any_format

MAIN_REPORT = "report.json"
OTHER_REPORTS = ("report.html", "junit.xml", "summary.md")
REPORTS = (*OTHER_REPORTS, MAIN_REPORT)


class _AnyManifest(Struct):
    format: int
    mode: Literal["run", "audit"]


class _Writer(Struct):
    leakcov: str


class _AnyReport(Struct):
    format: int
    environment: _Writer
    digests: dict[str, str] | None = None


def digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def is_manifest(file: Path) -> bool:
    with suppress(InputError):
        return bool(read_any_format(file, _AnyManifest))
    return False


def our_reports(folder: Path) -> list[Path]:
    """Those that are as leakcov wrote them. The main one vouches for the others, so it comes last."""
    try:
        digests = read_any_format(folder / MAIN_REPORT, _AnyReport).digests
    except InputError:
        return []
    ours = []
    for file in (folder / name for name in OTHER_REPORTS):
        with suppress(OSError):
            found = digest(file.read_bytes())
            if digests is None or digests.get(file.name) == found:
                ours.append(file)
    return [*ours, folder / MAIN_REPORT]


def is_bundle(folder: Path) -> bool:
    return (folder / "report.md").is_file() and (folder / "reproduce.sh").is_file()


def refuse_to_replace(path: Path | None, option: str, is_the_same_kind: Callable[[Path], bool]) -> None:
    """For a file that an option names. An empty one, as from mktemp, may be filled."""
    if path and path.exists() and not (path.is_file() and (not path.stat().st_size or is_the_same_kind(path))):
        raise InputError(f"{option}: {path} is in the way, and {option} did not write it; choose another name")


def refuse(foreign: Iterable[Path]) -> None:
    if path := next(iter(foreign), None):
        raise InputError(
            f"{path} is in the way, and leakcov did not write it, or it was edited; move it, or choose another --out"
        )
