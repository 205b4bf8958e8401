"""What any audit needs before it starts: the job, the tools and their canary, the machine."""

import dataclasses
import hashlib
import os
import re
import shutil
import stat
from collections.abc import Sequence
from contextlib import suppress
from itertools import pairwise
from pathlib import Path

from msgspec.structs import replace

from ..assets import load_catalogue
from ..build.compilers import Choices
from ..build.programs import Builder
from ..model.cases import CANARY
from ..model.errors import InputError
from ..model.machine import Environment, ToolBuild
from ..model.manifest import PROBE, Job
from ..model.secrets import MASK, outline
from ..record.system.tools import AUTO, find_tools
from ..store.runs import RunFolder
from .passes import Passes, Plan, plan_case
from .requests import AuditRequest, option_words

_RUNS_SCRIPTS = re.compile(r"python[\d.]*t?|(ba|z)?sh|env|torchrun|accelerate|deepspeed|uv")
MAX_NAME = 80
GRACE_SECONDS = 300
"""By default, how long a program may take to save its work once its time is up."""


def _plain(text: str) -> str:
    return re.sub(r"[^\w.-]", "_", text, flags=re.ASCII).lstrip(".-")[:MAX_NAME]


def folder_name(name: str) -> str:
    """Names that differ stay different, whatever had to be left out of them."""
    plain = _plain(name)
    return plain if plain == name else f"{plain or 'audit'}-{hashlib.sha256(os.fsencode(name)).hexdigest()[:8]}"


def _outlined_text(command: str | None) -> str | None:
    return command and " ".join(outline(command.split()))


def _repeat(request: AuditRequest) -> list[str]:
    options: dict[str, Sequence[object]] = {
        "--name": [request.name],
        "--ranks": [request.ranks],
        "--duration": [request.duration],
        "--grace": [None if request.grace == GRACE_SECONDS else request.grace],
        "--between": [_outlined_text(request.between)],
    }
    observation = dataclasses.replace(request.observation, launcher=_outlined_text(request.observation.launcher))
    words = [*option_words(options), *(["--as-test"] if request.is_test else []), *observation.words]
    return ["leakcov", "audit", *words, *request.gate.words, "--", *outline([*request.launched_by, *request.command])]


def as_stored(job: Job) -> Job:
    """No report needs the values of the program's arguments."""
    return replace(job, command=outline(job.command), launcher=outline(job.launcher), command_check=job.checksum)


def _can_be_read_only_once(name: str) -> bool:
    """The standard streams are leakcov's to replay or redirect."""
    with suppress(OSError, ValueError):
        mode = Path(name).stat().st_mode
        return stat.S_ISFIFO(mode) and not re.fullmatch(r"/dev/std\w+|/(dev|proc/self)/fd/[012]", name)
    return False


def _refuse_pipes(command: Sequence[str]) -> None:
    names = (name for word in command for name in (word, *re.split(r"[\s=<>'\"]+", word)))
    if pipe := next(filter(_can_be_read_only_once, names), None):
        raise InputError(f"a tool runs the program again, but {pipe} is a pipe and works only once; use a file")


def _script_of(command: Sequence[str]) -> str:
    """What an interpreter or a launcher of scripts runs, or nothing for any other program."""
    if not _RUNS_SCRIPTS.fullmatch(Path(command[0]).name):
        return ""
    stored = outline(command)
    scripts = [Path(word).name for word in stored[1:] if word.endswith((".py", ".sh"))]
    modules = [word for option, word in pairwise(stored) if option == "-m" and MASK not in word]
    is_a_suite = "pytest" in modules
    return next(iter(modules if is_a_suite else scripts or modules), "")


def job_from(request: AuditRequest) -> Job:
    command = request.command
    if not command:
        raise InputError("name the program to audit: leakcov audit -- ./app ARG...")
    if request.launched_by and not shutil.which(request.launched_by[0]):
        raise InputError(f"the launcher {request.launched_by[0]} does not exist, or is not on PATH")
    if not shutil.which(command[0]):
        hint = f"; did you mean ./{command[0]}?" if shutil.which(f"./{command[0]}") else ""
        why = (
            "is not an executable file"
            if Path(command[0]).exists() and not hint
            else "does not exist, or is not on PATH"
        )
        raise InputError(f"the program {command[0]} {why}{hint}")
    if (request.no_tool or request.duration) and request.wants_a_tool:
        raise InputError("--no-tool and --duration cannot go with a tool, which reports only when the program exits")
    if request.only and (request.observation.launcher or request.between):
        raise InputError("--pass runs one pass under your own launcher, so it cannot go with --launcher or --between")
    if request.wants_a_tool and not request.only:
        _refuse_pipes(command)
    request.outputs.refuse_foreign_files()
    if request.name is not None and not request.name.strip():
        raise InputError("--name is empty")
    name = folder_name(request.name) if request.name else _plain(Path(command[0]).name) or "program"
    title = request.name or _script_of(command)
    return Job(id=f"audit/{name}", name=title, is_test=request.is_test, command=command, repeat=_repeat(request))


def choose_tools(request: AuditRequest) -> list[ToolBuild]:
    if not request.wants_a_tool or request.only in ("probe", "reprobe"):
        return []
    observation = request.observation
    return find_tools(observation.tools or [AUTO], observation.variants, observation.tool_options)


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
    from ..record.system.machine import describe

    program = Path(shutil.which(job.command[0]) or "").absolute().parent
    private = {} if program.is_relative_to("/usr") or program == Path("/bin") else {program: "<program>"}
    processes = folder.rank(job, PROBE, rank).processes_if_whole()
    devices = [device for process in processes for device in process.devices]
    # Starting the driver only to name the GPU would add a second to each test that does not use it.
    return describe(private | {build_folder: "<build>", folder.path: "<run>"}, devices, survey=not job.is_test)
