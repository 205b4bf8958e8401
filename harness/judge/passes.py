"""Reads one rank's pass, and says what went wrong with it."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from ..model.errors import InputError
from ..model.reasons import Reason, Why
from ..model.records import Ending, PassRecord
from ..store.files import NewerFormatError
from ..store.runs import RankFolder


@dataclass(frozen=True)
class Pass:
    record: PassRecord | None
    problem: Reason | None
    """Why nothing can be learnt from it."""
    failure: Reason | None = None
    """How it ended, if not with status 0."""

    @property
    def ending(self) -> Ending | None:
        return self.record.ending if self.record else None


def excerpt(path: Path, limit: int) -> str:
    """The head and the tail of a text file."""
    try:
        with path.open("rb") as file:
            data = file.read(limit + 1)
            if len(data) > limit:
                file.seek(-limit // 4, 2)
                data = data[: 3 * limit // 4] + b"\n[...]\n" + file.read()
    except OSError:
        return ""
    return data.decode(errors="replace")


def last_words(path: Path) -> str | None:
    items = [item.strip() for item in excerpt(path, 4096).splitlines() if item.strip("- ")]
    return items[-1][:200] if items else None


def _failure(record: PassRecord) -> Reason | None:
    if record.ending == "exited":
        return Why.EXITED(status=record.status) if record.status else None
    return {
        "signalled": Why.SIGNALLED(signal=record.status or 0),
        "running": Why.DIED_WITH_WRAPPER(),
        "killed": Why.KILLED_FROM_OUTSIDE(),
        "timeout": Why.TIMED_OUT(seconds=round(record.seconds)),
        "duration": Why.STOPPED(),
        "flooded": Why.FLOODED(),
        "interrupted": Why.INTERRUPTED(),
    }.get(record.ending, Why.NOT_STARTED())


def mixes_launches(pass_folder: Path) -> bool:
    """A rank that was started through ssh may know neither its job nor its launch."""
    records: list[PassRecord] = []
    for path in pass_folder.glob("*/pass.json"):
        with suppress(InputError):
            records += filter(None, [RankFolder(path.parent).read()])
    jobs, launches = {record.batch_job for record in records}, {record.launch for record in records}
    return len(jobs - {""}) > 1 or len(launches - {""}) > 1


def read_pass(folder: RankFolder, whose: Literal["probe", "tool"], rank: int, world_size: int) -> Pass:
    try:
        record = folder.read()
    except NewerFormatError:
        raise
    except InputError as error:
        return Pass(None, Why.PASS_DAMAGED(whose=whose, error=str(error)))
    if record is None:
        why = Why.RANK_LEFT_NO_RECORD if world_size > 1 else Why.LEFT_NO_RECORD
        return Pass(None, why(whose=whose, last_words=last_words(folder.path.parent / "launcher.txt")))
    problem = Why.QUOTED(text=record.problem) if record.problem else None
    if record.snapshot:
        return Pass(record, problem)
    if folder.second_writer.exists():
        problem = Why.SECOND_WRITER(batch_job=excerpt(folder.second_writer, 64) or None)
    elif record.ending == "running" or record.running:
        problem = Why.PASS_UNFINISHED(whose=whose, host=record.host)
    elif record.rank != rank or record.world_size not in (None, world_size):
        problem = Why.WRONG_RANK(whose=whose, ran=record.rank, of=record.world_size, rank=rank, size=world_size)
    return Pass(record, problem, _failure(record))
