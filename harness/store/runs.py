"""The layout of a run folder."""

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from ..model.errors import InputError
from ..model.manifest import Job, Manifest
from ..model.records import Book, PassRecord
from .files import read_json, write_json
from .locks import try_lock
from .migrations import BOOK_MIGRATIONS

REPORTS = ("junit.xml", "report.json", "report.html", "summary.md")
SEALING_SECONDS = 20
"""How long to wait for the wrappers of ranks that a launcher has killed, which outlive it."""
NOTICING_SECONDS = 0.5
"""How long such a wrapper may take to notice."""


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

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Make the folder, and mark it as being written."""
        self.path.mkdir(parents=True)
        with try_lock(self.path):
            yield

    def has_writer(self) -> bool:
        with try_lock(self.path, shared=True) as free:
            return not free

    def read(self) -> PassRecord | None:
        return read_json(self.record, PassRecord) if self.record.exists() else None

    def running(self) -> PassRecord | None:
        """Its record, if that says where to look while the program runs."""
        with suppress(InputError):
            record = self.read()
            return record if record and record.running else None
        return None

    def read_processes(self, record: PassRecord) -> list[Book]:
        return [read_json(self.process(index), Book, BOOK_MIGRATIONS) for index in range(record.processes)]

    def processes_if_whole(self) -> list[Book]:
        """For hints only: nothing if a record is missing or damaged. The judge says why when it reads the pass."""
        with suppress(InputError):
            if record := self.read():
                return self.read_processes(record)
        return []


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

    def _ranks(self) -> Iterator[RankFolder]:
        return (RankFolder(record.parent) for record in self.records.rglob("pass.json"))

    def await_writers(self) -> None:
        """Waits for those that are sealing, but only a moment for one whose program runs on."""
        began = time.monotonic()
        for rank in self._ranks():
            while rank.has_writer():
                if time.monotonic() - began > (NOTICING_SECONDS if rank.running() else SEALING_SECONDS):
                    break
                time.sleep(0.05)

    def running_passes(self) -> Iterator[tuple[RankFolder, PassRecord]]:
        return ((rank, record) for rank in self._ranks() if rank.has_writer() and (record := rank.running()))

    def manifest_paths(self) -> list[Path]:
        """Passes under an outside launcher each leave a manifest of their own."""
        return sorted(self.path.glob("manifest*.json"), key=lambda path: (path.name != "manifest.json", path))

    def read_manifests(self) -> list[Manifest]:
        paths = self.manifest_paths()
        if not paths:
            problem = "it has no manifest.json" if self.path.is_dir() else "there is no such folder"
            raise InputError(f"{self.path} is not a run folder: {problem}")
        return [read_json(path, Manifest) for path in paths]

    def write_manifest(self, manifest: Manifest, part: str = "") -> None:
        write_json(self.path / (f"manifest-{part}.json" if part else "manifest.json"), manifest)

    def remove_reports(self) -> None:
        for name in REPORTS:
            (self.path / name).unlink(missing_ok=True)

    def set_aside(self) -> Path | None:
        """Move an earlier run's files into a folder under earlier/, and return that folder."""
        ours = [*(self.path / name for name in REPORTS), self.records, *self.manifest_paths()]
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
