"""What judging each test adds to a pytest run."""

import importlib.util
import os
import sys
from pathlib import Path
from statistics import median
from xml.etree import ElementTree

from ..build.compilers import Choices
from ..build.probe import build_probe
from ..model import places
from ..model.errors import LeakcovError, MissingError
from ..record.system import machine
from ..report.markdown import table
from ..runner.requests import build_folder_at
from .request import BenchRequest
from .timing import leakcov, timed


def _seconds(command: list[str], junit: Path) -> tuple[float, float]:
    """Of pytest's session, as pytest gives it, and of the whole command."""
    usage = timed(command)
    if usage.status:
        raise LeakcovError(f"the suite ended with status {usage.status}")
    return float(next(ElementTree.parse(junit).iter("testsuite")).attrib["time"]), usage.seconds


def suite(request: BenchRequest, work: Path) -> str:
    environment, build = machine.describe({}), build_folder_at(request.build_folder)
    if environment.no_gpu or not all(map(importlib.util.find_spec, ("pytest", "torch"))):
        raise MissingError("needs a GPU, pytest and PyTorch")
    build_probe(build, Choices())
    path = os.pathsep.join(filter(None, (str(places.PACKAGE.parent), os.environ.get("PYTHONPATH"))))
    settings = ["env", "PYTEST_DISABLE_PLUGIN_AUTOLOAD=1", f"PYTHONPATH={path}", f"LEAKCOV_BUILD_DIR={build}"]
    junit, tests = work / "junit.xml", places.CASES / "python/small_tests.py"
    pytest = [sys.executable, "-m", "pytest", "-q", "-c", os.devnull, "-p", "no:cacheprovider", f"--junitxml={junit}"]
    plugin = ["-p", f"{places.PACKAGE.name}.pytest_plugin"]
    commands = {
        "`pytest`": [*pytest, *plugin],
        "`leakcov audit -- pytest`": leakcov("audit", "--out", work / "out", "--", *pytest),
        "`pytest --leakcov`": [*pytest, *plugin, "--leakcov", f"--leakcov-out={work / 'out'}"],
    }
    rounds = [
        [_seconds([*settings, *command, str(tests)], junit) for command in commands.values()]
        for _ in range(request.repeats)
    ]
    medians = [list(map(median, zip(*runs, strict=True))) for runs in zip(*rounds, strict=True)]
    rows = (
        [name, *(f"{taken:.2f} s ({taken / plain:.2f}x)" for taken, plain in zip(times, medians[0], strict=True))]
        for name, times in zip(commands, medians, strict=True)
    )
    header = ["2,000 small PyTorch tests", "pytest's session", "Whole command"]
    return f"{environment.summary}\n\n{table(header, rows)}"
