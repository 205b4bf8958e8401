"""Tells the files that leakcov wrote from a user's own of the same name, by how they begin."""

import json
import re
from collections.abc import Callable, Iterable
from pathlib import Path

from ..model.errors import InputError
from ..model.machine import TOOL_NAMES

_HEAD_BYTES = 2048
_BEGINNINGS = {
    r"manifest.*\.json": r'\s*\{\s*"format":\s*\d+,\s*"mode":\s*"(run|audit)"',
    r"report\.json": r'\s*\{\s*"format":\s*\d+,\s*"environment":\s*\{\s*"leakcov"',
    r"report\.html": r"(?s).*<title>leakcov: ",
    r"junit\.xml": r'(?s).*<testsuites name="leakcov"',
    r"summary\.md": r"# (Audit: |Leak coverage: |RECORDING from |UNFINISHED audit)",
    r"index\.md": r"# The distinct bugs\s",
    r"report\.md": rf"# ({'|'.join(TOOL_NAMES)}|CUDA driver: |NVIDIA \w+: |Nothing to file: )",
}


def is_ours(file: Path) -> bool:
    beginning = next(pattern for name, pattern in _BEGINNINGS.items() if re.fullmatch(name, file.name))
    try:
        with file.open("rb") as opened:
            head = opened.read(_HEAD_BYTES)
    except OSError:
        return False
    return bool(re.match(beginning, head.decode(json.detect_encoding(head), errors="replace")))


def refuse_to_replace(path: Path | None, option: str, is_the_same_kind: Callable[[Path], bool]) -> None:
    """For a file that an option names. An empty one, as from mktemp, may be filled."""
    if path and path.exists() and not (path.is_file() and (not path.stat().st_size or is_the_same_kind(path))):
        raise InputError(f"{option}: {path} is in the way, and {option} did not write it; choose another name")


def refuse(foreign: Iterable[Path]) -> None:
    if path := next(iter(foreign), None):
        raise InputError(f"{path} is in the way, and leakcov did not write it; move it, or choose another --out")
