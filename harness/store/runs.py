"""The layout of a run folder."""

import os
import re
import socket
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from ..model.errors import InputError
from ..model.machine import TOOL_NAMES
from ..model.manifest import PROBE, Job, Manifest
from ..model.records import Capture, PassRecord
from ..model.results import Report
from .files import read_json, write_json, write_whole
from .locks import try_lock
from .migrations import CAPTURE_MIGRATIONS
from .ownership import MAIN_REPORT, REPORTS, digest, is_manifest, our_reports, refuse

SEALING_SECONDS = 20
"""How long to wait for the wrappers of ranks that a launcher has killed, which outlive it."""
NOTICING_SECONDS = 0.5
"""How long such a wrapper may take to notice."""
HEARTBEAT_SECONDS = 1
SILENCE_SECONDS = 4
"""Another node's locks may not show here. A wrapper there that has not touched its record for so long is dead."""
LONG_DEAD_SECONDS = 600
"""More than the clocks of two nodes differ by."""

_PASS_MANIFEST = re.compile(rf"manifest(-({'|'.join([PROBE, *TOOL_NAMES])}).*)?\.json")


@dataclass(frozen=True)
class RankFolder:
    """What one rank wrote in one pass."""

    path: Path

    @property
    def record(self) -> Path:
        return self.path / "pass.json"

    @property
    def log(self) -> Path:
        return self.path / "tool.log"

    @property
    def output(self) -> Path:
        return self.path / "output.txt"

    def process(self, index: int) -> Path:
        return self.path / f"process-{index}.json"

    @property
    def scratch(self) -> Path:
        return self.path / "scratch"

    @property
    def second_writer(self) -> Path:
        """It holds the batch job, if any, of a process that found this rank's folder taken."""
        return self.path / "second-writer.txt"

    def turn_away(self, batch_job: str) -> None:
        with suppress(OSError):
            write_whole(self.second_writer, batch_job)

    @contextmanager
    def writing(self, batch_job: str) -> Iterator[None]:
        """Make the folder, and mark it as being written."""
        try:
            self.path.mkdir(parents=True)
        except FileExistsError:
            self.turn_away(batch_job)
            raise
        with try_lock(self.path):
            yield

    def has_writer(self) -> bool:
        with try_lock(self.path, shared=True) as free:
            return not free

    def read(self) -> PassRecord | None:
        return read_json(self.record, PassRecord) if self.record.exists() else None

    def _read_if_whole(self) -> PassRecord | None:
        with suppress(InputError):
            return self.read()
        return None

    def has_ended(self) -> bool:
        record = self._read_if_whole()
        return record is not None and record.ending != "running"

    def unsealed(self) -> PassRecord | None:
        record = self._read_if_whole()
        return record if record and not record.snapshot and (record.running or record.ending == "running") else None

    def read_processes(self, record: PassRecord) -> list[Capture]:
        return [read_json(self.process(index), Capture, CAPTURE_MIGRATIONS) for index in range(record.processes)]

    def processes_if_whole(self) -> list[Capture]:
        """For hints only: nothing if a record is missing or damaged. The judge says why when it reads the pass."""
        with suppress(InputError):
            if record := self.read():
                return self.read_processes(record)
        return []


class Unsealed(NamedTuple):
    running: list[tuple[RankFolder, PassRecord]]
    abandoned: list[tuple[RankFolder, PassRecord]]


def _is_alive_elsewhere(rank: RankFolder, record: PassRecord, first_seen: float, began: float) -> bool | None:
    """None while it is too early to tell."""
    touched = rank.record.stat().st_mtime
    if record.host == socket.gethostname() or time.time() - touched > LONG_DEAD_SECONDS:
        return False
    if touched != first_seen:
        return True
    return None if time.monotonic() - began < SILENCE_SECONDS else False


def await_writers(ranks: Iterable[RankFolder], may_be_running: bool = True) -> Unsealed:
    """Waits for wrappers that are sealing, but only a moment for one whose program runs on."""
    began, left = time.monotonic(), Unsealed([], [])
    first_seen = {rank: rank.record.stat().st_mtime for rank in ranks if rank.unsealed()}
    for rank, touched in first_seen.items():
        while record := rank.unsealed():
            runs_on = may_be_running and record.ending == "running"
            is_alive = rank.has_writer() or _is_alive_elsewhere(rank, record, touched, began)
            is_overdue = time.monotonic() - began > (NOTICING_SECONDS if runs_on else SEALING_SECONDS)
            if is_alive is False or (is_alive and is_overdue):
                if record := rank.unsealed():  # its wrapper may just have finished
                    (left.running if is_alive and runs_on else left.abandoned).append((rank, record))
                break
            time.sleep(0.05)
    return left


@dataclass(frozen=True)
class RunFolder:
    path: Path

    @property
    def records(self) -> Path:
        return self.path / "records"

    def pass_folder(self, job: Job, name: str) -> Path:
        return self.records.joinpath(job.id, f"{job.world_size}-ranks", name)

    def rank(self, job: Job, name: str, rank: int) -> RankFolder:
        return RankFolder(self.pass_folder(job, name) / str(rank))

    def ranks(self) -> Iterator[RankFolder]:
        return (RankFolder(record.parent) for record in self.records.rglob("pass.json"))

    def manifest_paths(self) -> list[Path]:
        """Passes under an outside launcher each leave a manifest of their own."""
        found = (p for p in self.path.glob("manifest*.json") if _PASS_MANIFEST.fullmatch(p.name) or is_manifest(p))
        return sorted(found, key=lambda path: (path.name != "manifest.json", path))

    def refuse_foreign_files(self) -> None:
        """Those that a run would replace or move. Records are known by the manifest that is written before them."""
        has_records = os.path.lexists(self.records)
        manifests = self.manifest_paths()
        refuse(file for file in manifests if not is_manifest(file))
        ours = our_reports(self.path)
        reports = (self.path / name for name in REPORTS)
        refuse(file for file in reports if file not in ours and file.exists())
        if has_records and not manifests:
            refuse([self.records])

    def read_manifests(self) -> list[Manifest]:
        paths = self.manifest_paths()
        if not paths:
            problem = "it has no manifest.json" if self.path.is_dir() else "there is no such folder"
            raise InputError(f"{self.path} is not a run folder: {problem}")
        return [read_json(path, Manifest) for path in paths]

    def write_manifest(self, manifest: Manifest, part: str = "") -> None:
        write_json(self.path / (f"manifest-{part}.json" if part else "manifest.json"), manifest)

    def write_reports(self, report: Report, others: Mapping[str, bytes]) -> list[Path]:
        """Returns the names that were taken. The earlier reports are gone, so those are the program's own files."""
        taken = [name for name in (MAIN_REPORT, *others) if (self.path / name).exists()]
        files = {name: data for name, data in others.items() if name not in taken}
        if MAIN_REPORT not in taken:
            digests = {name: digest(data) for name, data in files.items()}
            write_json(self.path / MAIN_REPORT, replace(report, digests=digests))
        for name, data in files.items():
            write_whole(self.path / name, data)
        return [self.path / name for name in taken]

    def remove_reports(self) -> None:
        self.refuse_foreign_files()
        for file in our_reports(self.path):
            file.unlink(missing_ok=True)

    def set_aside(self) -> Path | None:
        """Move an earlier run's files into a folder under earlier/, and return that folder."""
        self.refuse_foreign_files()
        ours = [*our_reports(self.path), self.records, *self.manifest_paths()]
        present = [path for path in ours if path.exists()]
        if not present:
            return None
        stamp = time.strftime("%Y%m%d-%H%M%S", time.localtime(present[-1].stat().st_mtime))
        earlier = self.path / "earlier" / stamp
        while earlier.exists():
            earlier = earlier.with_name(earlier.name + "+")
        try:
            earlier.mkdir(parents=True)
        except OSError:
            self.remove_reports()  # they can be made again from the records, and must not pass for new ones
            raise
        for path in present:
            path.rename(earlier / path.name)
        return earlier

    @contextmanager
    def locked(self) -> Iterator[None]:
        try:
            self.path.mkdir(parents=True, exist_ok=True)
        except (FileExistsError, NotADirectoryError, PermissionError) as error:
            raise InputError(f"cannot make the folder {self.path}: {error.strerror}") from error
        with try_lock(self.path / ".lock") as free:
            if not free:
                raise InputError(f"another leakcov is writing to {self.path}; choose another --out")
            yield
