"""Records the state of passes that have not been sealed. It only reads the probe's files."""

import socket
import time
from pathlib import Path

from msgspec.structs import replace

from ..model.manifest import PROBE
from ..model.records import Capture, PassRecord
from ..record.capture.seal import Symbols, scratch_in_reach, seal, seal_late
from ..store.files import write_json
from ..store.runs import RankFolder, RunFolder, Unsealed

ATTEMPTS = 5


def _captures(scratch: Path, symbols: Symbols) -> list[Capture]:
    """A file that is read while it changes can come out torn, and is then read again."""
    for _ in range(ATTEMPTS):
        captures = list(seal(scratch, symbols))
        if all(capture.status != "unreadable" for capture in captures):
            break
    return captures


def captures_so_far(rank: RankFolder, record: PassRecord, symbols: Symbols) -> list[Capture] | None:
    """As if each process were stopped now. None if the rank is on another node."""
    scratch = scratch_in_reach(rank, record) if record.host == socket.gethostname() else None
    if record.running is None or scratch is None:
        return None
    captures, now = _captures(scratch, symbols), time.monotonic_ns() // 1000
    for capture in captures:
        capture.stopped, capture.is_child = True, capture.pid != record.running.pid
        if capture.started_microseconds:
            capture.end = replace(capture.end, microseconds=now - capture.started_microseconds)
    return captures


def _take(rank: RankFolder, record: PassRecord, target: RankFolder) -> None:
    captures = captures_so_far(rank, record, {})
    if captures is None or record.running is None:
        problem = f"unfinished: it is still running on {record.host}, and its state can be read only there"
        write_json(target.record, replace(record, running=None, snapshot=True, problem=problem))
        return
    for index, capture in enumerate(captures):
        write_json(target.process(index), capture)
    seconds = round(time.monotonic() - record.running.since, 3)
    write_json(target.record, replace(record, running=None, snapshot=True, processes=len(captures), seconds=seconds))


def catch_up(unsealed: Unsealed, source: RunFolder, target: RunFolder) -> None:
    """Replaces the copy of each pass that is still running, or whose wrapper was killed."""

    def copy_of(rank: RankFolder) -> RankFolder:
        return RankFolder(target.records / rank.path.relative_to(source.records))

    for rank, record in unsealed.running:
        if rank.path.parent.name == PROBE:
            _take(rank, record, copy_of(rank))
    for rank, record in unsealed.abandoned:
        seal_late(rank, record, copy_of(rank))
