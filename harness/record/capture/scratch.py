"""The folder of scratch files, and their headers, which can be read and set while their processes run."""

import ctypes
import mmap
import os
import tempfile
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from ...store.runs import RankFolder
from .layout import CONSTANTS, STRUCTURES

_HEADER = STRUCTURES["header"]
_HEADER_BYTES = ctypes.sizeof(_HEADER)


def _can_map_files_in(folder: Path) -> bool:
    try:
        with tempfile.TemporaryFile(dir=folder) as file:
            os.posix_fallocate(file.fileno(), 0, mmap.PAGESIZE)
            mmap.mmap(file.fileno(), mmap.PAGESIZE).close()
    except OSError:
        return False
    return True


def make_folder(rank: RankFolder, must_survive: bool) -> Path:
    """A batch system may kill the wrapper together with the program, and then clear the node's own disk."""
    local = os.environ.get("LEAKCOV_TMPDIR")
    if must_survive and not local and _can_map_files_in(rank.path):
        rank.scratch.mkdir()
        return rank.scratch
    return Path(tempfile.mkdtemp(prefix="leakcov-", dir=local)).absolute()


def headers(folder: Path) -> Iterator[tuple[Path, Any]]:
    """None stands for a file that the probe could not start, as on a full disk."""
    for path in folder.glob("scratch-*"):
        with suppress(FileNotFoundError), path.open("rb") as file:
            header = _HEADER.from_buffer_copy(file.read(_HEADER_BYTES).ljust(_HEADER_BYTES, b"\0"))
            yield path, header if header.magic == CONSTANTS["LAYOUT_MAGIC"] else None


def work_of(folder: Path, counts: Callable[[int], bool]) -> int:
    """All launches and copies so far, of the processes whose pid counts."""
    return sum(header.launches + header.copies for _, header in headers(folder) if header and counts(header.pid))


def any_detached(folder: Path) -> bool:
    return any(header and header.status > CONSTANTS["STATUS_ATTACHED"] for _, header in headers(folder))


def freeze(folder: Path, members: Collection[int]) -> None:
    """Have the probe ignore whatever these processes do from now on."""
    for path, header in headers(folder):
        if header and header.pid in members:
            with suppress(OSError), path.open("r+b") as file, mmap.mmap(file.fileno(), _HEADER_BYTES) as shared:
                live = _HEADER.from_buffer(shared)
                live.frozen_ns, live.frozen = time.monotonic_ns(), True
                del live  # a mapping cannot be closed while a structure points into it
