"""What any audit needs before it starts: the job, the tools and their canary, the machine."""

import argparse
import re
import shutil
from pathlib import Path

from harness.assets import load_catalogue
from harness.build.compilers import Choices
from harness.build.programs import Builder
from harness.cli.passes import Passes, Plan, plan_case
from harness.model.cases import CANARY
from harness.model.errors import InputError
from harness.model.machine import Environment, ToolBuild
from harness.model.manifest import PROBE, Job
from harness.observe.tools import find_tools
from harness.store.runs import RunFolder


def job_from(arguments: argparse.Namespace) -> Job:
    command = arguments.program[1:] if arguments.program[:1] == ["--"] else arguments.program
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
    if (arguments.no_tool or arguments.duration) and (arguments.tool or arguments.only == "tool"):
        raise InputError("--no-tool and --duration cannot go with a tool, which reports only when the program exits")
    if arguments.only and (arguments.launcher or arguments.between):
        raise InputError("--pass runs one pass under your own launcher, so it cannot go with --launcher or --between")
    name = re.sub(r"[^\w.-]", "_", Path(command[0]).name, flags=re.ASCII).lstrip(".-")[:80]
    words = ["--ranks", str(arguments.ranks)] if arguments.ranks else []
    words += ["--launcher", arguments.launcher] if arguments.launcher else []
    words += ["--duration", str(arguments.duration)] if arguments.duration else ["--no-tool"] * arguments.no_tool
    words += [word for tool in arguments.tool for word in ("--tool", tool)]
    return Job(id=f"audit/{name or 'program'}", command=command, repeat=["leakcov", "audit", *words, "--", *command])


def choose_tools(arguments: argparse.Namespace) -> list[ToolBuild]:
    if arguments.no_tool or arguments.duration or arguments.only in ("probe", "reprobe"):
        return []
    found = find_tools(arguments.tool, arguments.variant)
    return found if arguments.tool else [tool for tool in found if tool.name == found[0].name]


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
    from harness.observe.machine import describe

    program = Path(shutil.which(job.command[0]) or "").absolute().parent
    private = {} if program.is_relative_to("/usr") or program == Path("/bin") else {program: "<program>"}
    processes = folder.rank(job, PROBE, rank).processes_if_whole()
    devices = [device for process in processes for device in process.devices]
    return describe(private | {build_folder: "<build>", folder.path: "<run>"}, devices)
