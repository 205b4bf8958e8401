"""A tool's answer for one rank, and whether the tool can be believed on this machine."""

from dataclasses import dataclass
from enum import Enum

from harness.judge.passes import Pass, last_words, read_pass
from harness.judge.toollog import ToolLog, read_log, total_of
from harness.model.errors import InputError
from harness.model.machine import ToolBuild
from harness.model.manifest import CANARY_ATTEMPTS, Job, canary_pass
from harness.store.runs import RankFolder, RunFolder

CANARY_BYTES = 3 << 20


class Sight(Enum):
    SEES = "sees"
    BLIND = "blind"
    UNPROVEN = "unproven"


@dataclass(frozen=True)
class Answer:
    run: Pass
    log: ToolLog
    problem: str | None
    folder: RankFolder

    @property
    def ran_to_its_end(self) -> bool:
        return not self.problem and not self.run.failure


def _problem(run: Pass, log: ToolLog, folder: RankFolder) -> str | None:
    if run.problem or run.record is None:
        return run.problem
    if run.record.ending != "exited":
        return f"the tool's pass {run.failure}"
    if log.problem:
        ending = f"; it {run.failure}{last_words(folder.output)}" if run.failure else ""
        return f"the tool gave no complete summary: {log.problem}{ending}"
    listed = total_of(log.leaks)
    if listed != log.reported_bytes:
        return f"the tool's summary says {log.reported_bytes} bytes, but it lists {listed}"
    return None


def read_answer(run: RunFolder, job: Job, tool: ToolBuild, rank: int, name: str | None = None) -> Answer:
    folder = run.rank(job, name or tool.key, rank)
    if tool.problem:
        return Answer(Pass(None, tool.problem), ToolLog(problem=tool.problem), tool.problem, folder)
    finished = read_pass(folder, "the tool's pass", rank, job.world_size)
    try:
        log = read_log(folder.log) if folder.log.exists() else ToolLog(problem="it printed nothing, and wrote no log")
    except InputError as error:
        log = ToolLog(problem=str(error))
    return Answer(finished, log, _problem(finished, log, folder), folder)


def canary_answer(run: RunFolder, canary: Job, tool: ToolBuild) -> Answer:
    """The first attempt that ran to its end, or else the first."""
    attempts = [read_answer(run, canary, tool, 0, canary_pass(tool, n + 1)) for n in range(CANARY_ATTEMPTS)]
    return next((answer for answer in attempts if answer.ran_to_its_end), attempts[0])


def sight_of(run: RunFolder, canary: Job | None, tool: ToolBuild) -> Sight:
    answer = canary_answer(run, canary, tool) if canary else None
    if answer is None or not answer.ran_to_its_end:
        return Sight.UNPROVEN
    return Sight.SEES if any(leak.bytes == CANARY_BYTES for leak in answer.log.leaks) else Sight.BLIND
