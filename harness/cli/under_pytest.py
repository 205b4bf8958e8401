"""The audit that `pytest --leakcov` starts."""

import subprocess
import sys
from pathlib import Path

from ..model.places import PACKAGE
from ..record.wrapper.inheritance import become_the_job
from ..record.wrapper.signals import passing_on


def _with_values_joined(arguments: list[str]) -> list[str]:
    """pytest takes a word of its own for a path of tests, if that exists, and then chooses another root folder."""
    words = iter(arguments)
    return [f"{word}={next(words)}" if word in ("--leakcov-out", "--leakcov-suppressions") else word for word in words]


def _pytest_command(arguments: list[str]) -> list[str]:
    """As it was typed, since `pytest` and `python -m pytest` give different import paths."""
    start = sys.orig_argv[1 : len(sys.orig_argv) - len(arguments)]
    was_typed = sys.argv[1:] == arguments and bool(start) and Path(start[-1]).name in ("pytest", "py.test")
    return [sys.executable, *(start if was_typed else ["-m", "pytest"]), *_with_values_joined(arguments)]


def run_audited(arguments: list[str], out: Path, suppressions: Path | None) -> int:
    options = [f"--out={out}", *([f"--suppressions={suppressions}"] if suppressions else [])]
    audit = [sys.executable, str(PACKAGE / "__main__.py"), "audit", "--as-test", "--name=pytest"]
    command = [*audit, *options, "--", *_pytest_command(arguments)]
    with subprocess.Popen(command, preexec_fn=become_the_job) as process, passing_on(process.send_signal):
        process.wait()
    return process.returncode if process.returncode >= 0 else 128 - process.returncode
