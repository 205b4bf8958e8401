"""Older releases of glibc, and Arm. Those for x86-64 run the probe that was built for this machine."""

import subprocess

import pytest

from harness.model.places import BYPASS_DETECTOR, STAND_IN
from tests.rig import ELSEWHERE
from tests.support import MIB

RIGHT = "2 4 6 8, 8, 1.5, 2.72"


@pytest.fixture(params=ELSEWHERE)
def other(rigs, request):
    return rigs(request.param)


def other_calls(rig, *flags):
    library = rig.compile("other_calls.c", "-DLIBRARY", "-shared", "-fPIC", *flags, linked=False)
    return rig.compile("other_calls.c", library, "-lm", "-Wl,-z,lazy,--allow-shlib-undefined", linked=False)


@pytest.mark.parametrize("library", [STAND_IN, BYPASS_DETECTOR])
def test_the_probe_asks_for_no_version_of_glibc(built, library):
    said = subprocess.run(["readelf", "--dyn-syms", "-W", built / "probe" / library], capture_output=True, text=True)
    assert "getenv" in said.stdout and "@GLIBC" not in said.stdout


def test_calls_between_libraries_give_what_they_give_alone(other):
    assert other.run(other_calls(other, "-Dnever_defined=abort"))[0] == RIGHT


def test_without_binding_at_once_an_old_arm_loader_spoils_them(rigs):
    """So the test above can fail."""
    rig = rigs("aarch64")
    with pytest.raises(AssertionError):
        assert rig.run(other_calls(rig, "-Dnever_defined=abort"), LD_BIND_NOW="")[0] == RIGHT


@pytest.mark.parametrize("name", ["glibc-2.28", "glibc-2.31"])
def test_an_old_loader_looks_a_function_up_once_and_lets_a_missing_one_be(rigs, name):
    rig = rigs(name)
    assert rig.run(other_calls(rig), "exp")[0] == f"{RIGHT}, bound"


@pytest.mark.parametrize(
    ("name", "how"), [("glibc-2.31", "preloaded"), ("glibc-2.31", "linked"), ("aarch64", "linked")]
)
def test_a_program_with_jemalloc_starts_on_an_old_loader(rigs, name, how):
    rig = rigs(name)
    (jemalloc,) = rig.system.root.glob("usr/lib/*/libjemalloc.so.2")
    linking = ["-Wl,--no-as-needed,--allow-shlib-undefined", jemalloc] if how == "linked" else []
    settings = {} if linking else {"LD_PRELOAD": jemalloc}
    if rig.system.emulator:  # where the process cannot start itself anew to make this room
        settings["GLIBC_TUNABLES"] = "glibc.rtld.optional_static_tls=16384"
    capture = rig.capture_of(rig.compile("loading.c", "-DLINKED", *linking), **settings)
    assert sum(holding.total for holding in capture.holdings) == 4 * MIB
