"""The audit that `pytest --leakcov` starts."""

import signal
import subprocess
import sys
from pathlib import Path

from ..model.places import PACKAGE


def _pytest_command(arguments: list[str]) -> list[str]:
    """As it was typed, since `pytest` and `python -m pytest` give different import paths."""
    was_typed = sys.argv[1:] == arguments and "pytest" in " ".join(sys.orig_argv[: len(sys.orig_argv) - len(arguments)])
    return [sys.executable, *(sys.orig_argv[1:] if was_typed else ["-m", "pytest", *arguments])]


def run_audited(arguments: list[str], out: Path, suppressions: Path | None) -> int:
    options = [f"--out={out}", *([f"--suppressions={suppressions}"] if suppressions else [])]
    audit = [sys.executable, str(PACKAGE / "__main__.py"), "audit", "--no-tool", "--as-test", "--name=pytest"]
    with subprocess.Popen([*audit, *options, "--", *_pytest_command(arguments)]) as process:
        previous = signal.signal(signal.SIGTERM, lambda *_: process.terminate())
        while process.returncode is None:
            try:
                process.wait()
            except KeyboardInterrupt:
                continue  # the audit has had the signal too, and is writing its reports
    signal.signal(signal.SIGTERM, previous)
    return process.returncode if process.returncode >= 0 else 128 - process.returncode
