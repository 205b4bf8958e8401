import os
import platform
import subprocess
import tempfile
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import pytest

from harness.build.probe import compile_probe
from harness.model.places import REDIRECTOR, STAND_IN
from harness.observe.books import read_book
from harness.observe.scratch import headers
from tests.support import ROOT, build_doubles, build_once, compile_c

SANITIZERS = {"plain": (), "asan": ("-fsanitize=address,undefined",), "tsan": ("-fsanitize=thread",)}


@cache
def fixed_addresses():
    """The sanitizers of GCC 12 cannot cope with the address randomisation of recent kernels."""
    prefix = ["/usr/bin/setarch", platform.machine(), "-R"]
    return prefix if subprocess.run([*prefix, "true"], capture_output=True, check=False).returncode == 0 else []


@dataclass
class Rig:
    """The probe and the driver double, built with some flags, and no leakcov around them."""

    folder: Path
    flags: tuple
    work: Path

    @property
    def driver(self):
        return self.folder / "driver"

    def compile(self, source, *flags, linked=True):
        output = Path(tempfile.mkdtemp(dir=self.work), "program")
        link = (f"-L{self.driver}", "-lcuda") if linked else ()
        return compile_c(output, "-std=gnu11", ROOT / "tests/probe" / source, *self.flags, *flags, *link, "-ldl")

    def scratch_of(self, *command, **settings):
        scratch = Path(tempfile.mkdtemp(dir=self.work))
        environment = {
            "LD_LIBRARY_PATH": self.driver,
            "LD_AUDIT": self.folder / REDIRECTOR,
            "LEAKCOV_PROBE": self.folder / STAND_IN,
            "LEAKCOV_SCRATCH": scratch,
            "ASAN_OPTIONS": "detect_leaks=0:verify_asan_link_order=0",
        }
        words = [*fixed_addresses(), *map(str, command)]
        done = subprocess.run(
            words, env=environment | settings, capture_output=True, text=True, check=False, timeout=120
        )
        assert (done.returncode, done.stderr) == (0, "")
        ((path, header),) = headers(scratch)
        return path, header

    def book_of(self, *command, **settings):
        return read_book(*self.scratch_of(*command, **settings), {})


@pytest.fixture(scope="session")
def rigs(tmp_path_factory):
    base = tmp_path_factory.getbasetemp()

    def rig(name, *more):
        folder = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / f"rig-{name}{len(more)}"
        flags = (*SANITIZERS[name], *more)

        def build():
            compile_probe(folder, "cc", [], ["-O1", "-g1", *flags])
            build_doubles(folder / "driver", *flags)

        return Rig(build_once(folder, build), flags, tmp_path_factory.mktemp("rig"))

    return rig


@pytest.fixture(params=SANITIZERS)
def rig(rigs, request):
    return rigs(request.param)
