"""Runs every pass of an audit, and reports."""

import argparse
import importlib
import os
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

from msgspec.structs import replace

from harness.cli import options
from harness.cli.audits.planning import choose_tools, describe_machine, job_from, plan_canary, vouch
from harness.cli.messages import tell, tell_census
from harness.cli.passes import Passes, Plan, probe_or_reason
from harness.cli.publish import fresh_folder, interruptible, publish
from harness.model.errors import Exit, InputError, LeakcovError
from harness.model.machine import Environment, ToolBuild
from harness.model.manifest import PROBE, REPROBE, Job, Manifest
from harness.model.results import TOOL_WRONG, Report
from harness.observe import launchers
from harness.observe.census import take_census
from harness.observe.commands import split_command
from harness.observe.launch import Launches
from harness.observe.stdin import Replay


def _launcher(arguments: argparse.Namespace, job: Job) -> launchers.Launcher | None:
    if not arguments.launcher and not arguments.ranks:
        if (launchers.rank_from(os.environ) or (0, 1))[1] not in (1, None) and "SLURM_PROCID" not in os.environ:
            raise InputError("leakcov is running as one of several ranks; add --pass probe or --pass tool")
        return None
    if arguments.launcher:
        launcher = launchers.custom(arguments.launcher, arguments.ranks)
    else:
        launcher = launchers.mpirun(launchers.find_mpirun(), arguments.ranks)
    job.census = take_census(Launches(), launcher, arguments.timeout)
    job.world_size = len(job.census)
    tell_census(job.census)
    return launcher


class _Audit:
    """Runs the program once for each pass. Only the first pass writes to the caller's streams."""

    def __init__(
        self, passes: Passes, plan: Plan, stdin: Replay | None, between: list[str], duration: float | None
    ) -> None:
        self._passes, self._plan, self._stdin = passes, plan, stdin
        self._between, self._duration = between, duration

    def run(self, name: str, tool: ToolBuild | None = None) -> None:
        launches, first = self._passes.launches, name == PROBE
        if not first and self._between:
            status = launches.call(self._between, {}, self._passes.timeout, output=2)
            if status and not launches.interrupted:
                raise LeakcovError(f"--between failed with status {status}, so no more passes are run")
        order = replace(self._passes.order(self._plan, name, tool), capture=not first, duration=self._duration)
        if self._stdin is None:
            launches.run(order, self._plan.launcher, None)
            return
        with self._stdin.for_pass() as stdin:
            launches.run(order, self._plan.launcher, stdin)

    def try_tools(self, manifest: Manifest, canary: Plan | None) -> Report | None:
        """Return the judgement, unless another pass has outdated it."""
        from harness.judge.run import judge_run

        vouch(self._passes, canary, manifest.tools)
        for tool in manifest.tools:
            if not tool.problem and not self._passes.launches.interrupted:
                tell(f"running it again under {tool.label}; its output goes to the run folder")
                self.run(tool.key, tool)
        report = judge_run(self._passes.folder, manifest)
        if self._passes.launches.interrupted or not any(result.finding in TOOL_WRONG for result in report.results):
            return report
        tell("probing again before blaming the tool")
        self.run(REPROBE)
        return None


def _load_reports() -> None:
    """Done while the program runs, since importing these takes as long as a small program does."""
    for name in ("observe.machine", "judge.run", "report.console", "report.junit", "report.markdown"):
        importlib.import_module(f"harness.{name}")
    importlib.import_module("harness.report.page").page_template()


def run(arguments: argparse.Namespace) -> Exit:
    with fresh_folder(arguments.out) as folder:
        job, policy, build_folder = (job_from(arguments), options.policy(arguments), options.build_folder(arguments))
        between = split_command(arguments.between, "--between") if arguments.between else []
        tools, probe = choose_tools(arguments), probe_or_reason(build_folder)
        canary = plan_canary(build_folder) if tools else None
        plan = Plan(job, launcher=_launcher(arguments, job))
        manifest = Manifest(
            mode="audit",
            environment=Environment(),
            tools=tools,
            policy=policy,
            jobs=[*([canary.job] if canary else []), job],
        )
        folder.write_manifest(manifest)
        if tools:
            tell(
                "the program runs once for each pass: with the probe, under each tool, and with the probe again "
                "if a tool seems wrong. --between restores files in between; --no-tool runs it once"
            )
        with interruptible() as launches, closing(Replay()) as stdin, ThreadPoolExecutor(1) as background:
            background.submit(_load_reports)
            passes = Passes(folder, launches, probe, arguments.timeout, arguments.disable_hook)
            audit = _Audit(passes, plan, stdin if tools else None, between, arguments.duration)
            audit.run(PROBE)
            manifest.environment = describe_machine(folder, build_folder, job)
            folder.write_manifest(manifest)
            judged = None
            if manifest.environment.no_gpu and not plan.launcher:
                tell(f"no GPU: {manifest.environment.no_gpu}")
            elif tools:
                try:
                    judged = audit.try_tools(manifest, canary)
                except LeakcovError as error:
                    tell(str(error))
        return publish(folder, manifest, arguments, launches.interrupted, judged)
