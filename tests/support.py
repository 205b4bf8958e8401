"""Runs leakcov as a user does, against the driver double."""

import fcntl
import importlib
import json
import os
import re
import shutil
import subprocess
import sys
import textwrap
import time
from dataclasses import dataclass
from pathlib import Path
from string import Formatter
from xml.etree import ElementTree

import psutil
import pytest

from harness.report.sentences import SENTENCES

ROOT = Path(__file__).resolve().parents[1]
DOUBLES = ROOT / "tests/doubles"
MACHINES = ROOT / ".nox/machines"
"""Filled by .ci/get-machines."""
LOGS = ROOT / "tests/logs"
MIB = 1 << 20


@dataclass
class Ran:
    status: int
    stdout: str
    stderr: str
    out: Path

    @property
    def said(self):
        return self.stdout + self.stderr

    @property
    def report(self):
        return json.loads((self.out / "report.json").read_text())

    @property
    def results(self):
        return self.report["results"]

    @property
    def result(self):
        (only,) = self.results
        return only

    def items(self, item_class):
        return [item for item in self.result["items"] if item["class"] == item_class]

    @property
    def junit(self):
        """Each case's name, and its outcome."""
        cases = list(ElementTree.parse(self.out / "junit.xml").iter("testcase"))
        tags = ("failure", "error", "skipped")
        outcomes = {case.get("name"): next((t for t in tags if case.find(t) is not None), "passed") for case in cases}
        assert len(outcomes) == len(cases), "GitLab drops cases with duplicate names"
        return outcomes


class Leakcov:
    def __init__(self, folder, environment):
        self.folder, self.environment, self.out = folder, environment, folder / "out"

    def command(self, *words):
        return [sys.executable, "-m", "harness", *map(str, words)]

    def __call__(self, *words, env=None, prefix=(), **options):
        options.setdefault("stdin", None if "input" in options else subprocess.DEVNULL)
        done = subprocess.run(
            [*prefix, *self.command(*words)],
            cwd=self.folder,
            env=self.environment | (env or {}),
            text=True,
            errors="replace",
            capture_output=True,
            timeout=180,
            check=False,
            **options,
        )
        assert "Traceback" not in done.stderr and "internal fault" not in done.stderr, done.stderr
        out = Path(words[words.index("--out") + 1]) if "--out" in words else self.out
        return Ran(done.returncode, done.stdout, done.stderr, self.folder / out)

    def other(self, *command, env=None):
        """Any other program, in the same folder and environment."""
        done = subprocess.run(
            list(map(str, command)),
            cwd=self.folder,
            env=self.environment | (env or {}),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=180,
            check=False,
        )
        return Ran(done.returncode, done.stdout, done.stderr, self.out)

    def start(self, *words):
        return subprocess.Popen(
            self.command(*words),
            cwd=self.folder,
            env=self.environment,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )

    def script(self, body, name="app.py"):
        """A Python program that uses the double. Its body starts on line 2."""
        helper = self.folder / "site-packages/fake_cuda.py"
        helper.parent.mkdir(exist_ok=True)
        helper.write_text((DOUBLES / "fake_cuda.py").read_text())
        head = f"import os, sys, time; sys.path.insert(1, {str(helper.parent)!r}); from fake_cuda import *\n"
        (self.folder / name).write_text(head + textwrap.dedent(body).lstrip("\n"))
        return [sys.executable, name]

    def tool(self, behaviour):
        path = self.folder / behaviour / "compute-sanitizer"
        path.parent.mkdir(exist_ok=True)
        path.write_text(f'#!/bin/sh\nexec "{sys.executable}" "{DOUBLES / "tool.py"}" {behaviour} "$@"\n')
        path.chmod(0o755)
        return path

    def audit(self, body, *options, tool=None, **keywords):
        choice = ["--tool", self.tool(tool)] if tool else []
        return self("audit", *choice, "--out", self.out, *options, "--", *self.script(body), **keywords)

    def run(self, *options, tool="honest", **keywords):
        return self("run", "--tool", self.tool(tool), "--out", self.out, *options, **keywords)

    def strays(self):
        """Processes that still work in this test's folder."""
        found = (p for p in psutil.process_iter(["cwd", "status"]) if p.info["cwd"] == str(self.folder))
        return [process for process in found if process.info["status"] != psutil.STATUS_ZOMBIE]


def wait_for(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.02)


def compile_c(output, *arguments, compiler="cc"):
    from harness.build.toolkit import find_toolkit

    include = f"-I{find_toolkit().include('cuda.h')}"
    subprocess.run(
        [compiler, "-g", "-D_GNU_SOURCE", "-pthread", include, *map(str, arguments), "-o", output], check=True
    )
    return output


def build_once(folder, build):
    """xdist's workers share the folder: the first one builds it, and the others wait."""
    with Path(f"{folder}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        done = Path(f"{folder}.done")
        if not done.exists():
            build()
            done.touch()
    return folder


def build_doubles(folder, *flags, compiler="cc"):
    """One library plays the driver and NVML. The loader knows it by its file, so they share their state."""
    folder.mkdir(exist_ok=True, parents=True)
    linking = "-shared", "-fPIC", "-Wl,-soname,libcuda.so.1", "-Wl,-Bsymbolic"
    sources = DOUBLES / "driver.c", DOUBLES / "entry_points.c"
    compile_c(folder / "libcuda.so.1", "-std=gnu11", "-O1", *linking, *flags, *sources, "-ldl", compiler=compiler)
    for name in ("libcuda.so", "libnvidia-ml.so.1"):
        (folder / name).symlink_to("libcuda.so.1")
    return folder


def plain_environment():
    hidden = ("CI", "LEAKCOV_", "OMPI_", "PMI_", "SLURM_", "CUDA_INJECTION", "LD_AUDIT")
    kept = {name: value for name, value in os.environ.items() if not name.startswith(hidden)}
    return kept | {"PYTHONPATH": os.pathsep.join(filter(None, (str(ROOT), os.environ.get("PYTHONPATH"))))}


def marked_line(source, mark):
    lines = enumerate(source.read_text().splitlines(), start=1)
    return next(f"{source.name}:{number}" for number, line in lines if line.endswith(f"/* {mark} */"))


def _do_without(name):
    """CI installs everything, so there something missing is a failure."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {name}")


def require(program):
    return shutil.which(program) or _do_without(program)


def require_file(path):
    return Path(path).exists() or _do_without(path)


def require_module(name):
    return importlib.import_module(name) if os.environ.get("CI") else pytest.importorskip(name)


def says(text, why):
    """Whether the text gives this cause, in whatever words and with whatever facts."""
    pieces = (literal for literal, *_ in Formatter().parse(SENTENCES[why]))
    return bool(re.search(".*".join(map(re.escape, pieces)), text))
