"""The headers of the scratch files in a folder, which can be read and set while their processes run."""

import ctypes
import mmap
import time
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from .layout import CONSTANTS, STRUCTURES

_HEADER = STRUCTURES["header"]
_HEADER_BYTES = ctypes.sizeof(_HEADER)


def headers(folder: Path) -> Iterator[tuple[Path, Any]]:
    """None stands for a file that the probe could not start, as on a full disk."""
    for path in folder.glob("scratch-*"):
        with suppress(FileNotFoundError), path.open("rb") as file:
            header = _HEADER.from_buffer_copy(file.read(_HEADER_BYTES).ljust(_HEADER_BYTES, b"\0"))
            yield path, header if header.magic == CONSTANTS["LAYOUT_MAGIC"] else None


def pids(folder: Path) -> set[int]:
    return {header.pid for _, header in headers(folder) if header}


def any_detached(folder: Path) -> bool:
    return any(header and header.status > CONSTANTS["STATUS_ATTACHED"] for _, header in headers(folder))


def freeze(folder: Path, members: Collection[int] | None, stopped: bool = True) -> None:
    """Have the probe ignore whatever these processes do while they are being ended. None is all."""
    for path, header in headers(folder):
        if header and (members is None or header.pid in members):
            with suppress(OSError), path.open("r+b") as file, mmap.mmap(file.fileno(), _HEADER_BYTES) as shared:
                live = _HEADER.from_buffer(shared)
                live.frozen_ns, live.frozen = time.monotonic_ns(), CONSTANTS["STOPPED" if stopped else "KILLED"]
                del live  # a mapping cannot be closed while a structure points into it
