"""One ctest run: each test is an audit in a folder of its own, and at the end they become one report."""

import os
import shutil
from pathlib import Path

import psutil

from .audit_plan import folder_name
from .publish import Published
from .rejudge import rejudge
from .requests import Gate, Outputs

_WAITING = ".tests"


def _of_this_run(out: Path) -> Path:
    """ctest starts the tests and the report, so its pid tells their records from those of any other run."""
    return out / _WAITING / str(os.getppid())


def folder_of_test(out: Path, name: str) -> Path:
    return _of_this_run(out) / folder_name(name)


def report_on_tests(out: Path) -> Published | None:
    """None if no test ran, as under `ctest -N`."""
    waiting = _of_this_run(out)
    runs = sorted(manifest.parent for manifest in waiting.glob("*/manifest.json"))
    published = rejudge(runs, Gate(), Outputs(out), None) if runs else None
    for folder in waiting.parent.glob("[0-9]*"):
        if folder == waiting or not psutil.pid_exists(int(folder.name)):
            shutil.rmtree(folder, ignore_errors=True)
    return published
