"""Finds the leak checkers, and composes their command lines."""

import os
import re
import shlex
import shutil
import site
import subprocess
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

from msgspec.structs import replace

from ...model.errors import InputError
from ...model.machine import MEMCHECK, SANITIZER, TOOL_NAMES, ToolBuild
from ...model.places import hpc_sdk_roots

HOW_TO_GET = {
    SANITIZER: "pip install nvidia-cuda-sanitizer-api==13.5.76",
    MEMCHECK: "it is part of CUDA 11 and earlier",
}
VARIANTS = {"module-unload": ("--detect-missing-module-unload",)}
ANSWER_SECONDS = 10
AUTO = "auto"
"""In place of a tool's name: the first one that is found."""

_OPTIONS = {
    SANITIZER: (
        "--leak-check",
        "full",
        "--print-limit",
        "0",
        "--target-processes",
        "all",
        "--launch-timeout",
        "0",
    ),
    MEMCHECK: ("--leak-check", "full", "--print-limit", "0"),
}
_RESERVED = (
    "--leak-check", "--print-limit", "--target-processes", "--launch-timeout", "--log-file", "--tool", "--mode",
    "--error-exitcode", "--print-level", "--quiet", "-q", "--xml", "--save", "--read", "--check-exit-code",
    "--target-processes-filter", "--injection-path32", "--help", "-h", "--version", "-v",
)  # fmt: skip
"""With any of these changed, the log would not be a whole leak check of the program."""


def _candidates(name: str) -> Iterator[Path]:
    if found := shutil.which(name):
        yield Path(found)
    roots = [Path(value) for key in ("CUDA_HOME", "CUDA_PATH") if (value := os.environ.get(key))]
    for root in (*roots, Path(sys.prefix), Path("/usr/local/cuda")):
        yield from (root / "bin" / name, root / name / name)
    for packages in (*site.getsitepackages(), *sys.path):
        yield from sorted(Path(packages).glob(f"nvidia/*/{name}/{name}"))
    yield from (root / "compilers/bin" / name for root in hpc_sdk_roots())


def locate(name: str) -> Path | None:
    path = next((path for path in _candidates(name) if path.is_file()), None)
    if path and not os.access(path, os.X_OK) and "site-packages" in path.parts:
        for file in path.parent.iterdir():  # the wheel ships its programs without the executable bit
            if file.is_file() and os.access(file, os.W_OK):
                file.chmod(file.stat().st_mode | 0o111)
    return path


def _ask(path: Path, option: str) -> str:
    # A tool that hangs may have children, which must not outlive it.
    with subprocess.Popen(
        [path, option],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
        start_new_session=True,
    ) as process:
        try:
            return process.communicate(timeout=ANSWER_SECONDS)[0]
        except BaseException:
            os.killpg(process.pid, 9)
            raise


def identify(wanted: str) -> ToolBuild:
    """A tool by name, by path, or by its folder. One that cannot be used says why in `problem`."""
    path: Path | None = Path(wanted)
    if wanted in TOOL_NAMES:
        path = locate(wanted)
    elif os.sep not in wanted and (found := shutil.which(wanted)):
        path = Path(found)
    elif Path(wanted).is_dir():
        path = next((inside for name in TOOL_NAMES if (inside := Path(wanted, name)).is_file()), None)
    name = Path(wanted).name or wanted
    if path is None or not path.is_file():
        hint = f": {HOW_TO_GET[wanted]}" if wanted in HOW_TO_GET else ""
        return ToolBuild(name, None, problem=f"the tool {wanted} was not found{hint}")
    path = path.absolute()
    try:
        answer = _ask(path, "--version")
    except subprocess.TimeoutExpired:
        return ToolBuild(name, None, problem=f"{path} hangs: no answer to --version in {ANSWER_SECONDS} s")
    except OSError as error:
        return ToolBuild(name, None, problem=f"{path} cannot be started: {error.strerror}")
    version = re.search(r"[Vv]ersion (\d+\.\d+(?:\.\d+)?)", answer)
    if not version:
        said = f"it said {answer.strip()[:200]!r}" if answer.strip() else "it printed nothing"
        return ToolBuild(name, None, problem=f"{path} gave no version when asked: {said}")
    name = next((name for name in TOOL_NAMES if name != SANITIZER and name in answer.lower()), SANITIZER)
    return ToolBuild(name, version[1], path=str(path), options=_OPTIONS[name])


def _user_options(texts: Sequence[str]) -> tuple[str, ...]:
    """Each text is one option, with its value if it has one. The tools accept any unambiguous prefix."""
    words: list[str] = []
    for text in texts:
        try:
            option, *values = shlex.split(text) or [""]
        except ValueError as error:
            raise InputError(f"--tool-option: {error}") from error
        name = option.partition("=")[0]
        if not re.fullmatch(r"--?[a-z][\w-]*", name) or len(values) > ("=" not in option):
            raise InputError(f"--tool-option: {text!r} is not one option and its value, such as --padding=32")
        if any(reserved.startswith(name) for reserved in _RESERVED):
            raise InputError(f"--tool-option: with {name}, the log would not be a whole leak check of the program")
        words += [option, *values]
    return tuple(words)


def find_tools(wanted: Sequence[str], variants: Sequence[str] = (), more: Sequence[str] = ()) -> list[ToolBuild]:
    """Those named, or else every one found. A variant adds a column to the newest tool that has it."""
    added = _user_options(more)
    wanted = [next(filter(locate, TOOL_NAMES), SANITIZER) if name == AUTO else name for name in wanted]
    tools = list({tool.key: tool for tool in map(identify, wanted or filter(locate, TOOL_NAMES))}.values())
    tools = tools or [identify(SANITIZER)]
    usable = [tool for tool in tools if tool.version]
    usable.sort(key=lambda tool: [int(part) for part in (tool.version or "").split(".")], reverse=True)
    for variant in variants:
        options = VARIANTS[variant]
        able = next((tool for tool in usable if options[0] in _ask(Path(tool.path), "--help")), None)
        absent = replace(tools[0], variant=variant, problem=f"none of the tools has {options[0]}")
        tools.append(replace(able, variant=variant, options=able.options + options) if able else absent)
    return [replace(tool, options=tool.options + added, user_options=added) for tool in tools]


def tool_command(tool: ToolBuild, log: Path, command: Sequence[str]) -> list[str]:
    return [tool.path, *tool.options, "--log-file", str(log).replace("%", "%%"), *command]
