"""What any audit needs before it starts: the job, the tools and their canary, the machine."""

import re
import shutil
from pathlib import Path

from ..assets import load_catalogue
from ..build.compilers import Choices
from ..build.programs import Builder
from ..model.cases import CANARY
from ..model.errors import InputError
from ..model.machine import Environment, ToolBuild
from ..model.manifest import PROBE, Job
from ..observe.tools import find_tools
from ..store.runs import RunFolder
from .passes import Passes, Plan, plan_case
from .requests import AuditRequest


def job_from(request: AuditRequest) -> Job:
    command = request.command
    if not command:
        raise InputError("name the program to audit: leakcov audit -- ./app ARG...")
    if not shutil.which(command[0]):
        hint = f"; did you mean ./{command[0]}?" if shutil.which(f"./{command[0]}") else ""
        why = (
            "is not an executable file"
            if Path(command[0]).exists() and not hint
            else "does not exist, or is not on PATH"
        )
        raise InputError(f"the program {command[0]} {why}{hint}")
    if (request.no_tool or request.duration) and (
        request.observation.tools or request.observation.tool_options or request.only == "tool"
    ):
        raise InputError("--no-tool and --duration cannot go with a tool, which reports only when the program exits")
    if request.only and (request.observation.launcher or request.between):
        raise InputError("--pass runs one pass under your own launcher, so it cannot go with --launcher or --between")
    name = re.sub(r"[^\w.-]", "_", Path(command[0]).name, flags=re.ASCII).lstrip(".-")[:80]
    words = ["--ranks", str(request.ranks)] if request.ranks else []
    words += ["--launcher", request.observation.launcher] if request.observation.launcher else []
    words += ["--duration", str(request.duration)] if request.duration else ["--no-tool"] * request.no_tool
    words += [] if request.gate.max_peak is None else ["--max-peak", str(request.gate.max_peak)]
    words += [word for tool in request.observation.tools for word in ("--tool", tool)]
    words += request.observation.words_for_the_tool
    return Job(id=f"audit/{name or 'program'}", command=command, repeat=["leakcov", "audit", *words, "--", *command])


def choose_tools(request: AuditRequest) -> list[ToolBuild]:
    if request.no_tool or request.duration or request.only in ("probe", "reprobe"):
        return []
    found = find_tools(request.observation.tools, request.observation.variants, request.observation.tool_options)
    return found if request.observation.tools else [tool for tool in found if tool.name == found[0].name]


def plan_canary(build_folder: Path) -> Plan:
    entry = load_catalogue()[CANARY]
    plan = plan_case(entry, Builder(build_folder, Choices(), verify=False).build_all([entry], lambda _: None)[0])
    plan.job.reported = False
    return plan


def vouch(passes: Passes, canary: Plan | None, tools: list[ToolBuild]) -> None:
    if canary and canary.job.command:
        for tool in (None, *(tool for tool in tools if not tool.problem)):
            passes.run_canary(canary, tool)


def describe_machine(folder: RunFolder, build_folder: Path, job: Job, rank: int = 0) -> Environment:
    from ..observe.machine import describe

    program = Path(shutil.which(job.command[0]) or "").absolute().parent
    private = {} if program.is_relative_to("/usr") or program == Path("/bin") else {program: "<program>"}
    processes = folder.rank(job, PROBE, rank).processes_if_whole()
    devices = [device for process in processes for device in process.devices]
    return describe(private | {build_folder: "<build>", folder.path: "<run>"}, devices)
