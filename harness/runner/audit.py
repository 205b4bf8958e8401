"""Runs every pass of an audit, and reports."""

from contextlib import ExitStack, closing, nullcontext, suppress

from msgspec.structs import replace

from ..model.errors import InputError, LeakcovError
from ..model.machine import Environment, ToolBuild
from ..model.manifest import PROBE, REPROBE, Job, Manifest
from ..model.results import TOOL_WRONG
from ..model.verdicts import Verdict, Verdicts
from ..record.launching.commands import split_command
from ..record.wrapper.stdin import Replay
from ..store.runs import RunFolder
from .audit_plan import as_stored, choose_tools, describe_machine, job_from, plan_canary, vouch
from .audit_ranks import canary_launcher, refuse_as_one_of_several, seat_ranks
from .messages import tell
from .passes import Passes, Plan, probe_or_reason
from .publish import Published, fresh_folder, interruptible, publish
from .requests import AuditRequest, build_folder_at


def _rests_on_two_runs(verdict: Verdict) -> bool:
    """The tool seems wrong, but only beside the live table of another run."""
    return verdict.result.finding in TOOL_WRONG and verdict.result.paired_by != "address"


class _Audit:
    """Runs the program once for each pass. Only the first pass writes to the caller's streams."""

    def __init__(
        self, passes: Passes, plan: Plan, stdin: Replay | None, between: list[str], request: AuditRequest
    ) -> None:
        self._passes, self._plan, self._stdin = passes, plan, stdin
        self._between, self._request = between, request

    def run(self, name: str, tool: ToolBuild | None = None) -> None:
        launches, first = self._passes.launches, name == PROBE
        if not first and self._stdin and self._stdin.lost:
            raise LeakcovError(
                f"no more passes are run: the program's input could not be kept in TMPDIR: {self._stdin.lost}"
            )
        if not first and self._between:
            status = launches.call(self._between, {}, self._passes.timeout, output=2)
            if status and not launches.interrupted:
                raise LeakcovError(f"--between failed with status {status}, so no more passes are run")
        order = self._passes.order(self._plan, name, tool)
        order = replace(order, capture=not first, duration=self._request.duration, grace=self._request.grace)
        if self._stdin:
            with self._stdin.for_pass() as stdin:
                launches.run(order, self._plan.launcher, stdin)
        elif self._plan.launcher:
            launches.run(order, self._plan.launcher, None)
        else:
            launches.run_forked(order)

    def try_tools(self, manifest: Manifest, canary: Plan | None) -> Verdicts | None:
        """Return the judgement, unless another pass has outdated it."""
        from .judging import verdicts_of

        if canary:
            canary.launcher = canary_launcher(self._plan.launcher)
        vouch(self._passes, canary, manifest.tools)
        for tool in manifest.tools:
            if not tool.problem and not self._passes.launches.interrupted:
                tell(f"running it again under {tool.label}; its output goes to the run folder")
                self.run(tool.key, tool)
        verdicts = verdicts_of(self._passes.folder, manifest)
        if self._passes.launches.interrupted or not any(map(_rests_on_two_runs, verdicts.each)):
            return verdicts
        tell("probing again before blaming the tool")
        self.run(REPROBE)
        return None


def _own_status(folder: RunFolder, job: Job) -> int:
    """How the program ended in the probe's pass, as subprocess would give it."""
    with suppress(InputError):
        for rank in range(job.world_size):
            if (record := folder.rank(job, PROBE, rank).read()) and record.status:
                return record.status if record.ending == "exited" else -record.status
    return 0


def audit(request: AuditRequest) -> Published:
    refuse_as_one_of_several(request)
    with fresh_folder(request.outputs.folder) as folder, ExitStack() as allocation:
        job, policy, build_folder = (
            job_from(request),
            request.gate.policy(),
            build_folder_at(request.observation.build_folder),
        )
        between = split_command(request.between, "--between") if request.between else []
        tools, probe = choose_tools(request), probe_or_reason(build_folder)
        canary = plan_canary(build_folder) if tools else None
        plan = Plan(job, {"LEAKCOV_RUN": str(folder.path)}, seat_ranks(request, job, allocation))
        manifest = Manifest(
            mode="audit",
            environment=Environment(),
            tools=tools,
            policy=policy,
            jobs=[*([canary.job] if canary else []), as_stored(job)],
        )
        folder.write_manifest(manifest)
        if tools:
            tell("the program runs once for each pass: with the probe, and under each tool. --between restores files")
        with interruptible() as launches, closing(Replay()) if tools else nullcontext() as stdin:
            passes = Passes.asked_for(request.observation, folder, launches, probe)
            audit = _Audit(passes, plan, stdin, between, request)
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
        allocation.close()
        published = publish(folder, manifest, request.outputs, launches.interrupted and bool(tools), judged)
        return published._replace(own_status=_own_status(folder, job))
