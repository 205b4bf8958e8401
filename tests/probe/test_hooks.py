"""Holds the hook table against the toolkit's header, and drives each of its rows through the double."""

import ctypes
import re
import subprocess
from collections import Counter

import pytest

from harness.build.probe import SOURCES
from harness.build.toolkit import find_toolkit
from tests.support import MIB, ROOT, compile_c

DRIVER = SOURCES / "sources/driver"
PER_THREAD = "-DCUDA_API_PER_THREAD_DEFAULT_STREAM"


@pytest.fixture(scope="module")
def hooked():
    command = ["cc", "-E", "-P", "-x", "c", "-DROW(call, ...)=call ", DRIVER / "hooks.def"]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout.split()


@pytest.fixture(scope="module")
def header():
    return find_toolkit().include("cuda.h") / "cuda.h"


@pytest.fixture
def may_allocate(tmp_path):
    """The probe's own test of a call that it does not know."""
    (tmp_path / "rest.c").write_text("void call_site(void) {}")
    library = compile_c(tmp_path / "unknown.so", "-shared", "-fPIC", DRIVER / "unknown.c", tmp_path / "rest.c")
    function = ctypes.CDLL(library).unknown_may_allocate
    function.restype = ctypes.c_bool
    return lambda name: function(name.encode())


def declared(header, *flags):
    text = subprocess.run(["cc", "-E", *flags, header], capture_output=True, text=True, check=True).stdout
    text = re.sub(r"static inline CUresult", "", text)
    return set(re.findall(r"CUresult (cu\w+)\(", text))


def test_the_probes_declarations_agree_with_the_toolkits(tmp_path):
    assert compile_c(tmp_path / "abi.o", "-c", ROOT / "tests/probe/abi.c").exists()


def test_every_call_of_this_toolkit_that_may_hold_memory_is_hooked(hooked, header, may_allocate):
    calls = declared(header) | declared(header, PER_THREAD)
    assert len(calls) > 450
    assert sorted(filter(may_allocate, calls - set(hooked))) == []
    assert may_allocate("cuMemAllocOfTomorrow")


def test_a_hooked_call_is_hooked_once_and_for_per_thread_streams_too(hooked, header):
    variants = {name + suffix for name in hooked for suffix in ("_ptsz", "_ptds")}
    assert len(set(hooked)) == len(hooked)
    assert variants & declared(header, PER_THREAD) <= set(hooked)


def test_the_test_program_makes_every_call(hooked, rigs):
    programs = [rigs("plain").compile("every_call.c", *flags) for flags in ((), (PER_THREAD,))]
    symbols = subprocess.run(["nm", "-u", *programs], capture_output=True, text=True, check=True).stdout.split()
    assert sorted(set(hooked) - set(symbols)) == []


BLOCKS = {
    "device": [101, 3 * 512, 501, 501, 501, 501],
    "managed": [102, 204],
    "pinned on host": [103, 104],
    "registered on host": [105, 106],
    "array": [120, 256, 0],
    "mipmap": [256 + 32],
    "pooled": [201, 205],
    "pooled on host": [202, 203],
    "vmm": [301, 303, 304, 305, 306, 307, 308, 309],
    "vmm on host": [302],
    "graph": [401, 402, 403, 404],
}
HANDLES = {"ipc": 3, "imported": 3, "external": 1, "pool": 2, "graph-exec": 5, "module": 4, "library": 2, "stream": 3}
HANDLES |= {"event": 2, "texture": 1, "surface": 1, "green-context": 1, "context": 3}


@pytest.mark.parametrize("flags", [(), (PER_THREAD,)], ids=["legacy", "per-thread"])
def test_each_row_has_its_effect_on_the_capture(any_rig, flags):
    capture = any_rig.capture_of(any_rig.compile("every_call.c", *flags))
    blocks, handles = {}, Counter()
    for held in capture.holdings:
        if held.kind in HANDLES:
            handles[held.kind] += held.count
        else:
            blocks.setdefault(held.kind + " on host" * held.on_host, []).extend([held.bytes] * held.count)
    assert {kind: sorted(sizes) for kind, sizes in blocks.items()} == {k: sorted(v) for k, v in BLOCKS.items()}
    assert handles == HANDLES
    assert {held.bytes for held in capture.holdings if held.torn_down} == {501}
    assert sorted(held.price // MIB for held in capture.holdings if held.price) == [2, 4, 6, 64, 500, 500, 500]
    assert (capture.end.launches, capture.end.copies, capture.end.waits) == (9, 44, 12)
    assert [site.api for site in capture.sites if site.cause == "unknown"] == []
