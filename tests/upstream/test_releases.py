"""Holds the probe's hooks against real wheels. It downloads gigabytes, so only `nox -s upstream` runs it."""

import ctypes
import re
import subprocess
import sys
import zipfile

import pytest

from harness.build.probe import SOURCES
from tests.growth.test_uses import check_letters
from tests.probe.test_hooks import PER_THREAD, declared, hooked, may_allocate  # noqa: F401
from tests.support import ROOT, compile_c

FNM_EXTMATCH = 1 << 5
ADDED_LATER = {"torch==2.1.0": ("getCUDABlasLtWorkspace",)}
"""What the oldest release does not have, or calls only within one file."""


def unpacked(requirement, python, folder, wanted):
    """The wheel's files whose names match, by their names."""
    download = "download", "--quiet", "--no-deps", "--only-binary=:all:", "--python-version", python, "--dest", folder
    subprocess.run([sys.executable, "-m", "pip", *download, requirement], check=True)
    (wheel,) = folder.glob("*.whl")
    with zipfile.ZipFile(wheel) as archive:
        files = [archive.extract(name, folder) for name in archive.namelist() if re.search(wanted, name)]
    wheel.unlink()
    return {file.rpartition("/")[2]: file for file in files}


def matches(pattern, name):
    return ctypes.CDLL(None).fnmatch(pattern.encode(), name.encode(), FNM_EXTMATCH) == 0


def imports_of(library):
    rows = subprocess.run(["readelf", "-rW", library], capture_output=True, text=True, check=True).stdout
    return set(re.findall(r"(?:JUMP_SLOT|GLOB_DAT) +\w+ +(\w+)", rows))


@pytest.mark.parametrize(("requirement", "python"), [("torch==2.1.0", "3.11"), ("torch>=2.16", "3.13")])
def test_each_hook_binds_in_pytorch(tmp_path, requirement, python):
    hooks = re.findall(r'\{"(lib[^"]+)", false,\s+"([^"]+)"', (SOURCES / "sources/pools/torch.c").read_text())
    libraries = unpacked(requirement, python, tmp_path, r"/lib(c10_cuda|torch_cuda|torch_python)\.so$")
    imports = {name: imports_of(file) for name, file in libraries.items()}

    def binds(library, symbol):
        return any(matches(symbol, each) for name in imports if matches(library, name) for each in imports[name])

    unbound = [symbol for library, symbol in hooks if not binds(library, symbol)]
    assert len(hooks) >= 10
    assert [symbol for symbol in unbound if not any(part in symbol for part in ADDED_LATER.get(requirement, ()))] == []


def test_the_hook_table_covers_the_newest_header(tmp_path, hooked, may_allocate):  # noqa: F811
    header = unpacked("nvidia-cuda-runtime", "3.13", tmp_path, r"/cuda\.h$")["cuda.h"]
    per_thread = declared(header, PER_THREAD)
    calls = declared(header) | per_thread
    newer_versions = {name for name in calls if re.sub(r"_v\d(?=_pt|$)", "", name) in hooked}
    variants = {name + suffix for name in hooked for suffix in ("_ptsz", "_ptds")} & per_thread
    assert sorted({*filter(may_allocate, calls), *newer_versions, *variants} - set(hooked)) == []
    check_letters(header)
    compile_c(tmp_path / "abi.o", "-c", "-include", header, ROOT / "tests/probe/abi.c")
