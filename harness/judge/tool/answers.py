"""A tool's answer for one rank, and whether the tool can be believed on this machine."""

from dataclasses import dataclass
from enum import Enum

from ...model.errors import InputError
from ...model.machine import ToolBuild
from ...model.manifest import CANARY_ATTEMPTS, Job, canary_pass
from ...model.reasons import Reason, Why
from ...store.runs import RankFolder, RunFolder
from ..passes import Pass, last_words, read_pass
from .toollog import ToolLog, read_log, total_of

CANARY_BYTES = 3 << 20


class Sight(Enum):
    SEES = "sees"
    BLIND = "blind"
    UNPROVEN = "unproven"


@dataclass(frozen=True)
class Answer:
    run: Pass
    log: ToolLog
    problem: Reason | None
    folder: RankFolder

    @property
    def ran_to_its_end(self) -> bool:
        return not self.problem and not self.run.failure


def _problem(run: Pass, log: ToolLog, folder: RankFolder) -> Reason | None:
    if run.problem or run.record is None:
        return run.problem
    if run.record.ending != "exited":
        return Why.TOOL_PASS_FAILED(failure=run.failure)
    if log.problem:
        said = last_words(folder.output) if run.failure else None
        return Why.NO_SUMMARY(problem=log.problem, failure=run.failure, last_words=said)
    listed = total_of(log.leaks)
    if listed != log.reported_bytes:
        return Why.SUMMARY_DISAGREES(reported=log.reported_bytes, listed=listed)
    return None


def read_answer(run: RunFolder, job: Job, tool: ToolBuild, rank: int, name: str | None = None) -> Answer:
    folder = run.rank(job, name or tool.key, rank)
    if tool.problem:
        problem = Why.QUOTED(text=tool.problem)
        return Answer(Pass(None, problem), ToolLog(problem=problem), problem, folder)
    finished = read_pass(folder, "tool", rank, job.world_size)
    try:
        log = read_log(folder.log) if folder.log.exists() else ToolLog(problem=Why.NO_LOG())
    except InputError as error:
        log = ToolLog(problem=Why.QUOTED(text=str(error)))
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
