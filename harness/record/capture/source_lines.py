"""Adds to each frame the text of its line, as far as that can be published."""

import json
import linecache
import os
import re
import time
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from ...model.frames import CELL
from ...model.records import Capture, Frame
from ...model.secrets import masked_text, named_secrets

MAX_TEXT = 100

_NOT_THE_USERS = re.compile(r"^/usr/(include|lib|local/cuda)|-packages/|/lib/python\d")
_STRING = re.compile(r"""["'].*""")
_COMMENT = re.compile(r"(#(?!\s*pragma)|//|/\*|!(?![=$])).*")


def _cells(path: Path) -> dict[str, list[str]]:
    """A kill may have cut the last line short."""
    cells: dict[str, list[str]] = {}
    with suppress(OSError, ValueError):
        cells.update(map(json.loads, path.read_text(encoding="ascii").splitlines()))
    return cells


def _line_in_file(frame: Frame, started: float) -> str:
    """A file that has changed since it was compiled or started says nothing of this frame."""
    with suppress(OSError, ValueError):
        loaded = Path(frame.module).stat().st_mtime if frame.module else started
        if not _NOT_THE_USERS.search(frame.file) and Path(frame.file).stat().st_mtime <= loaded:
            return linecache.getline(frame.file, frame.line)
    return ""


def add_source_lines(capture: Capture, scratch: Path) -> None:
    """Strings and comments are where secrets are written, so a line ends at the first of those."""
    cells, secrets = _cells(scratch / f"cells-{capture.pid}"), named_secrets(os.environ)
    started = time.time() - time.monotonic() + (capture.started_microseconds or 0) / 1e6

    def with_text(frame: Frame) -> Frame:
        is_cell = frame.file in cells
        line = "".join(cells[frame.file][frame.line - 1 : frame.line]) if is_cell else _line_in_file(frame, started)
        code = _STRING.sub("...", _COMMENT.sub("", line)).strip()
        return replace(frame, file=CELL if is_cell else frame.file, text=masked_text(code, secrets)[:MAX_TEXT])

    capture.frames = [with_text(frame) if frame.file and frame.line else frame for frame in capture.frames]
