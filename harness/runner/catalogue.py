"""Builds the chosen cases, and runs each with the probe and under every tool."""

import dataclasses
import os
import shlex
from collections.abc import Callable, Sequence
from functools import cache, partial
from pathlib import Path

from msgspec.structs import replace

from ..assets import Catalogue, Entry, load_catalogue
from ..build.compilers import find_program
from ..build.programs import Builder
from ..model.cases import CANARY, QUEUES_VARIABLE, Language, language_of
from ..model.errors import InputError, LeakcovError, MissingError
from ..model.machine import Environment, Seat, ToolBuild
from ..model.manifest import PROBE, Manifest
from ..model.records import PROCESS_METER
from ..model.units import MIB
from ..record.launching import launchers
from ..record.launching.launch import Launches
from ..record.launching.preflight import run_preflight
from ..record.launching.schedule import Task, default_slots, run_all
from ..record.system import machine
from ..record.system.nvml import free_bytes
from ..record.system.tools import find_tools
from ..report.terminal import progress
from .messages import tell, tell_preflight
from .passes import Passes, Plan, plan_case, probe_or_reason
from .publish import Published, fresh_folder, interruptible, publish
from .requests import CatalogueRequest, build_folder_at, option_words


def _with_the_users_queues(entry: Entry) -> Entry:
    if QUEUES_VARIABLE not in os.environ:
        return entry
    return dataclasses.replace(entry, case=replace(entry.case, one_queue=False))


def _select(catalogue: Catalogue, request: CatalogueRequest) -> list[Entry]:
    entries = catalogue.matching(request.texts)
    if request.files:
        named = catalogue.read_from(request.files)
        entries = Catalogue(named, catalogue.errors).matching(request.texts)
    elif (request.ranks or request.observation.launcher) and not request.texts:
        entries = [entry for entry in entries if "mpi" in entry.case.needs]
    if request.block_bytes == 0:
        raise InputError("--size must be more than 0")

    def resized(entry: Entry) -> Entry:
        case = entry.case
        if not request.block_bytes or not case.block_bytes:
            return entry
        blocks = sum(leak.count for leak in case.leaks or () if leak.bytes is None) or 1
        memory = case.memory_mib + blocks * request.block_bytes // MIB
        return dataclasses.replace(entry, case=replace(case, block_bytes=request.block_bytes, memory_mib=memory))

    return [_with_the_users_queues(resized(entry)) for entry in entries]


class _Seating:
    """Gives each plan its launcher, and takes one preflight for each world size."""

    def __init__(self, request: CatalogueRequest, launches: Launches) -> None:
        self._request, self._launches = request, launches
        self._at = cache(self._take)

    def _take(self, ranks: int | None) -> tuple[launchers.Launcher, list[Seat]] | LeakcovError:
        request = self._request
        try:
            if request.observation.launcher:
                launcher = launchers.custom(request.observation.launcher, ranks)
            else:
                wrapper = find_program(request.compilers.mpicc or "mpicc")
                program = (wrapper and launchers.beside(wrapper)) or launchers.find_mpirun() or find_program("mpirun")
                launcher = launchers.mpirun(program, ranks or 1)
            preflight = (
                run_preflight(self._launches, launcher, request.observation.timeout) if launcher.world_size != 1 else []
            )
        except InputError:
            raise
        except LeakcovError as error:
            return error
        tell_preflight(preflight)
        return launcher, preflight

    def seat(self, plan: Plan, ranks: int | None) -> Plan:
        job, case = plan.job, plan.job.case
        if case is None or job.skipped or job.error:
            return plan
        if "mpi" not in case.needs and not self._request.observation.launcher and (ranks or 1) == 1:
            return plan
        found = self._at(ranks if ranks or self._request.observation.launcher else case.min_ranks)
        if isinstance(found, LeakcovError):
            job.skipped, job.error = (str(found), None) if isinstance(found, MissingError) else (None, str(found))
            return plan
        plan.launcher, job.preflight = found
        job.world_size, job.launcher = (
            len(job.preflight) or 1,
            [Path(plan.launcher.prefix[0]).name, *plan.launcher.prefix[1:]],
        )
        if job.world_size < case.min_ranks:
            job.skipped = f"needs {case.min_ranks} ranks or more"
        return plan


def _repeat(plan: Plan, request: CatalogueRequest) -> list[str]:
    words, extras = ["leakcov", "run", "-k", plan.job.id], request.extras
    if plan.job.world_size > 1:
        words += ["--ranks", str(plan.job.world_size)]
    options: dict[str, Sequence[object]] = {
        "--cases": [*request.case_files, *request.files],
        "--size": [request.block_bytes],
        "--arch": request.compilers.architectures,
        "--acc-compiler": [request.compilers.acc_compiler],
        "--omp-compiler": [request.compilers.omp_compiler],
        "--mpicc": [request.compilers.mpicc],
        "--flags": [shlex.join(extras.flags) or None],
        "--library": extras.libraries,
        "--compiler": [extras.compiler],
    }
    if extras.one_program:
        words.append("--one-program")
    arguments = ["--", *extras.arguments] if extras.arguments else []
    return [*words, *request.observation.words, *request.gate.words, *option_words(options), *arguments]


def _plan(catalogue: Catalogue, request: CatalogueRequest, environment: Environment, launches: Launches) -> list[Plan]:
    """The canary comes first, whether or not it was chosen."""
    entries, canary = _select(catalogue, request), catalogue[CANARY]
    gpu = environment.architecture.removeprefix("sm_") if environment.gpus else None
    builder = Builder(build_folder_at(request.observation.build_folder), request.compilers, verify=False, gpu=gpu)
    others = [entry for entry in entries if entry.case.id != CANARY]
    with progress("building", 1 + len(others)) as advance:
        canary_built, *built = builder.build_all([canary, *others], advance)
    plans, seats = [plan_case(canary, canary_built)], _Seating(request, launches)
    plans[0].job.reported = len(others) < len(entries)
    world_sizes: list[int | None] = [*dict.fromkeys(request.ranks)] or [None]
    for ranks in world_sizes:
        for entry, program in zip(others, built, strict=True):
            plan = plan_case(entry, program, ranks or 1)
            plans.append(plan if environment.no_gpu else seats.seat(plan, ranks))
    for plan in plans:
        plan.job.repeat = _repeat(plan, request)
        if environment.no_gpu and not plan.job.error:
            plan.job.skipped = f"needs a GPU: {environment.no_gpu}"
    return plans


def _meters_each_process(passes: Passes, canary: Plan) -> bool:
    processes = passes.folder.rank(canary.job, PROBE, 0).processes_if_whole()
    return any(process.readings and not process.failed_readings[PROCESS_METER] for process in processes)


def _observe(
    passes: Passes, plans: Sequence[Plan], tools: Sequence[ToolBuild], environment: Environment, slots: int
) -> None:
    canary, *others = plans
    others = [plan for plan in others if not plan.job.skipped and not plan.job.error]
    tools = [tool for tool in tools if not tool.problem]
    gpu = environment.gpus[0]
    memory = (free_bytes(gpu) or gpu.memory_bytes // 2) * 9 // 10
    if canary.job.command:
        passes.run_canary(canary, None)
        run_all([Task(partial(passes.run_canary, canary, tool), 1024 * MIB) for tool in tools], slots, memory)
    # Without a meter for each process, a probe pass must have the GPU to itself.
    apart = _meters_each_process(passes, canary)

    def task(plan: Plan, tool: ToolBuild | None, advance: Callable[[int], None]) -> Task:
        def work() -> None:
            passes.run(plan, tool)
            advance(1)

        case, ranks = plan.job.case, plan.job.world_size
        assert case is not None
        probe_needs_the_gpu = case.exclusive or case.many_handles or not apart
        alone = case.runs_alone or (tool is None and probe_needs_the_gpu)
        is_python = language_of(Path(case.source)) is Language.PYTHON
        return Task(work, case.memory_mib * MIB * ranks, ranks, alone, starts_slowly=is_python)

    with progress("running", len(others) * (1 + len(tools))) as advance:
        run_all([task(plan, tool, advance) for plan in others for tool in (None, *tools)], slots, memory)


def run_catalogue(request: CatalogueRequest) -> Published:
    with fresh_folder(request.outputs.folder) as folder:
        request.outputs.refuse_foreign_files()
        policy, catalogue = request.gate.policy(), load_catalogue([*request.case_files, *request.files], request.extras)
        build_folder = build_folder_at(request.observation.build_folder)
        tools = find_tools(request.observation.tools, request.observation.variants, request.observation.tool_options)
        places = {Path(tool.path).parent.parent: "<tools>" for tool in tools if tool.path}
        environment = machine.describe(places | {build_folder: "<build>", folder.path: "<run>"})
        if environment.no_gpu:
            tell(f"no GPU: {environment.no_gpu}. The cases are built, but none can run")
        probe = probe_or_reason(build_folder)
        plans = _plan(catalogue, request, environment, Launches())
        manifest = Manifest(
            mode="run",
            environment=environment,
            tools=tools,
            jobs=[plan.job.without_secrets() for plan in plans],
            policy=policy,
            input_errors=catalogue.errors,
        )
        folder.write_manifest(manifest)
        with interruptible() as launches:
            if not environment.no_gpu:
                passes = Passes.asked_for(request.observation, folder, launches, probe)
                _observe(passes, plans, tools, environment, request.jobs or default_slots())
        return publish(folder, manifest, request.outputs, launches.interrupted)
