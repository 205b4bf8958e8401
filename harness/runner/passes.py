"""Composes and starts the passes of a job, for `run`, `audit` and `bench` alike."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from msgspec.structs import replace

from ..assets import Entry
from ..build.compilers import Choices
from ..build.probe import build_probe
from ..build.programs import Program
from ..model.errors import BuildError, LeakcovError, MissingError
from ..model.machine import ToolBuild
from ..model.manifest import PROBE, Job, attempts_under
from ..model.places import CASES
from ..model.secrets import left_out_of, secrets_in
from ..record.launching.launch import Launches
from ..record.launching.launchers import Launcher
from ..record.wrapper.order import Order
from ..store.runs import RunFolder
from .requests import Observation

CANARY_SECONDS = 60
CASE_GRACE_SECONDS = 2
"""A case has no work to save."""


@dataclass
class Plan:
    """A job, and how to start it on this machine."""

    job: Job
    environment: dict[str, str] = field(default_factory=dict)
    launcher: Launcher | None = None


def plan_case(entry: Entry, built: Program | LeakcovError, world_size: int = 1) -> Plan:
    job = Job(id=entry.case.id, world_size=world_size, case=entry.case)
    if isinstance(built, LeakcovError):
        return Plan(
            replace(job, skipped=str(built)) if isinstance(built, MissingError) else replace(job, error=str(built))
        )
    job.command = [*built.command, *entry.case.arguments]
    job.compiler, job.source_digest = built.stamp.compiler or None, built.stamp.sources
    job.compile_command, job.compile_first = built.stamp.command, built.stamp.before
    job.case_file = str(entry.file) if entry.file and entry.file.parent != CASES else None
    paths = [*map(str, built.library_path), os.environ.get("LD_LIBRARY_PATH", "")]
    libraries = {"LD_LIBRARY_PATH": ":".join(filter(None, paths))} if built.library_path else {}
    return Plan(job, built.environment | libraries)


def probe_or_reason(build_folder: Path) -> Path | str:
    try:
        return build_probe(build_folder, Choices())
    except (MissingError, BuildError) as error:
        return f"there is no probe: {error}"


@dataclass
class Passes:
    folder: RunFolder
    launches: Launches
    probe: Path | str
    timeout: float
    skip_hooks: Sequence[str] = ()
    tool_alone: bool = False

    @staticmethod
    def asked_for(observation: Observation, folder: RunFolder, launches: Launches, probe: Path | str) -> "Passes":
        return Passes(folder, launches, probe, observation.timeout, observation.skip_hooks, observation.tool_alone)

    def order(self, plan: Plan, name: str, tool: ToolBuild | None) -> Order:
        limit = plan.job.case and plan.job.case.timeout_seconds
        order = Order(
            folder=str(self.folder.pass_folder(plan.job, name)),
            command=plan.job.command,
            tool=tool,
            timeout=min(self.timeout, limit or self.timeout),
            grace=CASE_GRACE_SECONDS,
            environment=plan.environment,
            secrets=sorted((secrets_in if plan.job.case else left_out_of)([*plan.job.launcher, *plan.job.command])),
            skip_hooks=list(self.skip_hooks),
        )
        if isinstance(self.probe, str):
            order.no_probe = self.probe
        elif tool is None or not self.tool_alone:
            order.probe = str(self.probe)
        return order

    def _was_signalled(self, job: Job, name: str) -> bool:
        from ..judge.passes import read_pass

        folders = (self.folder.rank(job, name, rank) for rank in range(job.world_size))
        passes = (read_pass(folder, "tool", rank, job.world_size) for rank, folder in enumerate(folders))
        return any(each.ending == "signalled" for each in passes)

    def run(self, plan: Plan, tool: ToolBuild | None) -> None:
        """A tool whose own process is killed by a signal, in any rank, is tried again."""
        for name in attempts_under(tool) if tool else [PROBE]:
            self.launches.run(self.order(plan, name, tool), plan.launcher)
            if tool is None or self.launches.interrupted or not self._was_signalled(plan.job, name):
                return

    def run_canary(self, canary: Plan, tool: ToolBuild | None) -> None:
        """A tool that fails on the canary in any way but a hang is tried again.

        An earlier `--pass` into the same folder may have run it already.
        """
        from ..judge.tool.answers import read_answer

        if self.folder.rank(canary.job, tool.key if tool else PROBE, 0).path.exists():
            return
        timeout = min(self.timeout, CANARY_SECONDS)
        for name in attempts_under(tool) if tool else [PROBE]:
            self.launches.run(replace(self.order(canary, name, tool), timeout=timeout), canary.launcher)
            if tool is None or self.launches.interrupted:
                return
            answer = read_answer(self.folder, canary.job, tool, 0)
            if answer.ran_to_its_end or answer.run.ending == "timeout":
                return
