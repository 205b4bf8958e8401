"""What must hold of any capture. The captures are hand-made, from seeded random scripts."""

import tempfile
from pathlib import Path

from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from harness.judge.policy.gate import exit_status
from harness.model.records import Frame
from harness.runner.judging import report_of
from tests.captures import MIB, Program
from tests.handmade import at, make_audit

LIBRARIES = [(), (), (Frame("/lib/libcufft.so.12", 1, "cufftPlan1d"),), (Frame("/v/site-packages/torch/c10.so", 1),)]
KINDS = ["device", "device", "vmm", "pinned", "managed", "stream", "module", "graph-exec", "ipc"]
phases = st.tuples(
    st.integers(1, 30),
    st.sampled_from(KINDS),
    st.sampled_from([4096, 2 * MIB, 64 * MIB]),
    st.sampled_from(LIBRARIES),
    st.sampled_from(["at once", "at the end", "never"]),
)
scripts = st.lists(phases, min_size=1, max_size=4)


def play(script, wrapper=(), crowded=False):
    program, at_the_end = Program(crowded=crowded), []
    for item, (steps, kind, size, library, release) in enumerate(script, start=10):
        stack = *library, *wrapper, item
        if release == "at once":
            [program.free(program.make(size, *stack, kind=kind)) for _ in range(steps)]
        else:
            at_the_end += program.loop(steps, *stack, size=size, kind=kind) * (release == "at the end")
    program.free(*at_the_end)
    return program


def status_of(capture):
    with tempfile.TemporaryDirectory() as folder:
        return exit_status(report_of(*make_audit(Path(folder), capture)))


@given(scripts, st.booleans(), st.integers(0, 4096))
def test_the_items_add_up_to_the_meter_and_leave_only_what_no_call_took(script, stopped, unseen_mib):
    program = play(script)
    assert program.analysis(stopped=stopped).unexplained == 0
    program.uncharged = unseen_mib * MIB
    found = program.analysis(stopped=stopped)
    assert sum(item.metered for item in found.items) + found.unexplained == found.measured
    mapped = sum(thing.size for thing in program.live if program.sites[thing.site].kind == "ipc")
    assert program.uncharged - mapped - 16 * MIB <= found.unexplained <= program.uncharged


@given(scripts)
def test_each_block_that_was_never_freed_is_in_exactly_one_item(script):
    capture = play(script).capture()
    parts = [part.holding for item in play(script).analysis().items for part in item.parts]
    assert sorted(h.total for h in parts if h.bytes) == sorted(h.total for h in capture.holdings if h.bytes)


@given(scripts, st.booleans())
def test_going_through_a_wrapper_changes_no_item(script, stopped):
    wrapper = at(3, "checked"), at(4, "device_alloc")
    assert play(script, wrapper).summary(stopped=stopped) == play(script).summary(stopped=stopped)


def without_stacks(capture):
    sites = [replace(site, stack=[], stackless=True) for site in capture.sites]
    return replace(capture, sites=sites, sites_full=True)


def without_names(capture):
    frames = [Frame(frame.module, frame.offset) for frame in capture.frames]
    return replace(capture, frames=frames, unnamed=sorted({frame.module for frame in frames}))


LOSSES = {
    "stacks": without_stacks,
    "names": without_names,
    "the meters": lambda capture: replace(capture, failed_readings=(1, 1)),
    "room": lambda capture: replace(capture, status="full"),
}


@settings(max_examples=300)
@given(scripts, st.sampled_from(sorted(LOSSES)))
def test_taking_evidence_away_never_turns_a_failure_into_a_pass(script, lost):
    capture = play(script).capture()
    assert status_of(capture) == 0 or status_of(LOSSES[lost](capture)) != 0


@given(scripts)
def test_nor_does_losing_the_readings_of_handles_to_other_threads(script):
    assert status_of(play(script).capture()) == 0 or status_of(play(script, crowded=True).capture()) != 0
