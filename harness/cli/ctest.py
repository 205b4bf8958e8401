"""What the CMake module runs: `--test NAME` before each test's command, and `--report` after the last test."""

import argparse
import os
import resource
import signal
from pathlib import Path

from ..model.errors import Exit
from ..model.places import CMAKE
from ..runner.audit import audit
from ..runner.ctest import folder_of_test, report_on_tests
from ..runner.messages import tell
from .audit import configure as configure_audit
from .audit import request_from
from .showing import show, show_findings

FAILS_ITS_AUDIT = "this test fails its audit"
"""The module fails a test that prints this, since ctest ignores the status of one that it judges by its output."""


def configure(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s --cmake-dir"
    step = parser.add_mutually_exclusive_group(required=True)
    step.add_argument("--cmake-dir", action="store_true", help="print the folder to give CMake as leakcov_DIR")
    step.add_argument("--test", metavar="NAME", help=argparse.SUPPRESS)
    step.add_argument("--report", action="store_true", help=argparse.SUPPRESS)
    parser.add_argument("--into", type=Path, default=Path("leakcov-out/ctest"), help=argparse.SUPPRESS)
    parser.add_argument("--option", action="append", default=[], help=argparse.SUPPRESS)
    parser.add_argument("program", nargs=argparse.REMAINDER, help=argparse.SUPPRESS)


def _as_the_program_ended(status: int, by_signal: bool) -> int:
    """ctest tells a crash from a status, even for a test that is meant to fail."""
    if by_signal:
        if status != signal.SIGKILL:
            signal.signal(status, signal.SIG_DFL)
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        os.kill(os.getpid(), status)
    return status


def _as_ctest_finds_it(words: list[str]) -> list[str]:
    """It looks in the test's folder before it looks on PATH."""
    command = words[1:] if words[:1] == ["--"] else words
    if command and "/" not in command[0] and Path(command[0]).is_file():
        command = [f"./{command[0]}", *command[1:]]
    return ["--", *command]


def _run_test(name: str, into: Path, options: list[str], program: list[str]) -> int:
    """A test that passes prints nothing of ours, so that patterns on its output mean what they did."""
    parser = argparse.ArgumentParser(prog="leakcov_cover_tests", allow_abbrev=False)
    configure_audit(parser)
    ours = [f"--name={name}", f"--out={folder_of_test(into, name)}", "--as-test"]
    published = audit(request_from(parser.parse_args([*ours, *options, *program])))
    if published.own_status:
        return _as_the_program_ended(abs(published.own_status), by_signal=published.own_status < 0)
    if published.status:
        show_findings(published, on_stderr=True)
        tell(FAILS_ITS_AUDIT)
    return published.status


def run(arguments: argparse.Namespace) -> int:
    if arguments.cmake_dir:
        print(CMAKE)
    elif arguments.test is not None:
        return _run_test(arguments.test, arguments.into, arguments.option, _as_ctest_finds_it(arguments.program))
    elif published := report_on_tests(arguments.into):
        show(published, arguments.into)
    return Exit.OK
