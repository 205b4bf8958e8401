"""NVTX's real headers, against the driver double."""

import json
from pathlib import Path

import pytest

from harness.build.toolkit import find_toolkit
from tests.support import MIB, compile_c


@pytest.fixture
def audit(leakcov, built):
    flags = f"-I{find_toolkit().include('nvtx3/nvToolsExt.h')}", f"-L{built / 'doubles'}", "-lcuda", "-ldl"
    program = compile_c(leakcov.folder / "app", Path(__file__).with_name("ranges.c"), *flags)
    return lambda *words: leakcov("audit", "--no-tool", "--out", leakcov.out, "--", program, *words)


def test_of_two_phases_with_one_stack_the_one_that_leaks_is_named(audit):
    ran = audit("one-phase")
    assert [(item["bytes"], item["range"]) for item in ran.items("leak")] == [(50 * MIB, "step # / validate")]
    assert {scope["name"]: scope["outcome"] for scope in ran.result["scopes"]} == {
        "set-up": "passed",
        "step #": "passed",
        "step # / train": "passed",
        "step # / validate": "failure",
    }
    assert ran.junit["range step # / validate"] == "failure"


def test_a_pile_that_is_freed_at_exit_still_has_its_range(audit):
    ran = audit("freed-at-exit")
    assert [item["range"] for item in ran.items("growth")] == ["step # / validate"]
    assert "in the range step # / validate" in ran.result["reason"]


def test_started_ranges_and_registered_names(audit):
    assert [(item["bytes"], item.get("range")) for item in audit("started").items("leak")] == [
        (4 * MIB, "halo2d"),
        (2 * MIB, None),
    ]


def test_a_million_different_ranges_take_bounded_room(audit):
    ran = audit("names", "1000000")
    capture = json.loads(next(ran.out.glob("records/*/*/*/probe/0/process-0.json")).read_text())
    assert (ran.status, capture["scratch_bytes"] < MIB, len(ran.result["scopes"]) <= 2048) == (0, True, True)
