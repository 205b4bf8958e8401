"""What /proc says of other processes. One that has gone gives nothing."""

import os
from pathlib import Path

_JOB_GROUP = os.getpgrp()
"""Under a launcher, the wrapper leaves it later."""


def head_of(path: str | Path, limit: int = 1 << 20) -> bytes:
    try:
        with Path(path).open("rb") as file:
            return file.read(limit)
    except OSError:
        return b""


def maps_of(pid: int) -> bytes:
    return head_of(f"/proc/{pid}/maps", limit=-1)


def name_of(pid: int) -> str:
    return os.fsdecode(head_of(f"/proc/{pid}/comm")).strip()


def parent_of(pid: int) -> int | None:
    after_the_name = head_of(f"/proc/{pid}/stat").rpartition(b") ")[2].split()
    return int(after_the_name[1]) if after_the_name else None


def is_in_the_jobs_group(pid: int) -> bool:
    """A daemon is not."""
    try:
        return os.getpgid(pid) == _JOB_GROUP
    except ProcessLookupError:
        return False
