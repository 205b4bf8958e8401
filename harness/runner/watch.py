"""Follows a running audit. It only reads the probe's files, so the job does not notice."""

import os
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from posixpath import basename

from ..judge.memory.analysis import held_now
from ..model.errors import InputError
from ..model.manifest import PROBE
from ..model.records import Capture, PassRecord
from ..record.capture.seal import Symbols
from ..report.live import Glimpse, ProcessState
from ..store.runs import RankFolder, RunFolder
from .snapshot import captures_so_far

NICENESS = 10
"""Beside a job that keeps every core busy, this leaves it about a tenth of one."""


def _running(folder: RunFolder) -> list[tuple[RankFolder, PassRecord]]:
    ranks = ((rank, rank.unsealed()) for rank in folder.ranks() if rank.path.parent.name == PROBE)
    running = [(rank, record) for rank, record in ranks if record and record.ending == "running"]
    is_alive = any(rank.has_writer() for rank, _ in running)
    return sorted(running, key=lambda each: each[1].rank) if is_alive else []


def _name(capture: Capture, record: PassRecord) -> str:
    rank = capture.worker if capture.worker is not None else record.rank if (record.world_size or 1) > 1 else None
    process = f"{basename(capture.program)}, pid {capture.pid}"
    return process if rank is None else f"rank {rank}, {process}"


def _glimpse(running: list[tuple[RankFolder, PassRecord]], symbols: Symbols) -> Glimpse:
    glimpse = Glimpse(time.monotonic(), [], [])
    for rank, record in running:
        with suppress(FileNotFoundError):  # it has just ended
            captures = captures_so_far(rank, record, symbols)
            if captures is None:
                glimpse.elsewhere.append(record.host)
            for capture in captures or ():
                if capture.devices and capture.exit_status is None:
                    glimpse.processes.append(ProcessState(_name(capture, record), capture.devices, held_now(capture)))
    return glimpse


def follow(path: Path, interval: float) -> Iterator[Glimpse]:
    """Until the program ends."""
    folder, symbols = RunFolder(path), Symbols()
    if not _running(folder):
        raise InputError(f"no audit is running in {path}; `leakcov report {path}` shows one that has ended")
    os.nice(NICENESS)
    while running := _running(folder):
        yield _glimpse(running, symbols)
        time.sleep(interval)
