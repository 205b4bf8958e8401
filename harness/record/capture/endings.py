"""How each process ended. c_sources/probe/loader/children.h describes the files that say so."""

from contextlib import suppress
from pathlib import Path


def note_ending(folder: Path, pid: int, status: int) -> None:
    """For a process that the wrapper has reaped itself. The status is negative for a signal."""
    with suppress(OSError):
        (folder / f"running-{pid}").rename(folder / f"{'signalled' if status < 0 else 'exited'}-{pid}-{abs(status)}")


def read_endings(folder: Path) -> dict[int, int]:
    """Each status, by pid. Where two processes had one pid, a crash counts before an error, and that before 0."""
    statuses = {}
    for ending, sign in (("exited", 1), ("signalled", -1)):
        for note in sorted(folder.glob(f"{ending}-*-*")):
            _, pid, number = note.name.split("-")
            statuses[int(pid)] = sign * int(number)
    return statuses
