"""Growth that only the meter or the host's counters show, in hand-made series."""

from itertools import accumulate

import pytest

from harness.judge.memory.rises import rises
from harness.model.records import Checkpoint, Frame, Moment
from tests.books import MIB

KIB = 1 << 10
SOLVER = Frame("/lib/libcusolver.so.12", 1, "cusolverDnDsyevd")


def series(*quarters):
    """From the changes in each quarter."""
    return list(enumerate(accumulate([0, *(change for quarter in quarters for change in quarter)])))


STEADY, FLAT = [2, 2, 2, 2], [0, 0, 0, 0]
SHAPES = {
    "a steady rise": ((STEADY, STEADY, STEADY, STEADY), 32, True),
    "too small": ((STEADY, STEADY, STEADY, STEADY), 33, False),
    "warming up is not counted": (([99] * 4, STEADY, STEADY, STEADY), 33, False),
    "half the pace": ((FLAT, STEADY, STEADY, [1] * 4), 1, True),
    "levelling off": ((FLAT, STEADY, STEADY, [1, 1, 1, 0]), 1, False),
    "speeding up": ((FLAT, [1] * 4, STEADY, [8] * 4), 1, True),
    "one late jump": ((FLAT, [1] * 4, STEADY, [1, 1, 1, 30]), 1, False),
    "six steps": ((STEADY, *[[4, 0, 4, 0]] * 3), 1, True),
    "five steps": ((STEADY, [4, 0, 4, 0], [4, 0, 4, 0], [8, 0, 0, 0]), 1, False),
    "small falls": ((FLAT, *[[4, 3, 3, -2]] * 3), 1, True),
    "a sawtooth": ((FLAT, *[[4, 4, 3, -3]] * 3), 1, False),
    "one point": ((), 0, False),
}


@pytest.mark.parametrize(("quarters", "least", "answer"), SHAPES.values(), ids=SHAPES)
def test_a_steady_rise(quarters, least, answer):
    assert rises(series(*quarters), least) == answer


def follow(p, calls, host=lambda share: 0, mapped=None, meter=lambda share: 0, clock="launches"):
    """Checkpoints at 64 even shares of the run, mostly in a call at line 7."""
    busy, other = p.account(7, api="cuLaunchKernel"), p.account(8)
    p.checkpoints = []
    for point in range(65):
        share, ticks = point / 64, 1 + calls * point // 64
        private, data = (1 << 30) + int(host(share)), (2 << 30) + int((mapped or host)(share))
        measured = (0, 5 * MIB * point + int(meter(share)))
        running = other if point % 3 == 0 else busy
        p.checkpoints.append(Checkpoint(Moment(**{clock: ticks}), measured, 5 * MIB * point, private, data, running))
    p.now = Moment(**{clock: calls + 2})


def host_verdict(p, **fields):
    return "fails" if p.lines("growth", **fields) else "note" if p.statement(**fields).host_warming else None


@pytest.mark.parametrize(
    ("calls", "kib", "verdict"),
    [
        (1024, 1024, "fails"),
        (1024, 512, "fails"),
        (1024, 500, None),
        (960, 1024, "note"),
        (128, 4000, "note"),
        (128, 4096, "fails"),
        (64, 40_000, None),
    ],
)
def test_a_small_rise_of_host_memory_fails_only_after_a_long_straight_run(p, calls, kib, verdict):
    follow(p, calls, lambda share: share * kib * KIB)
    assert host_verdict(p) == verdict


def test_host_growth_has_its_bytes_its_rate_and_the_busiest_call(p):
    follow(p, 1024, lambda share: share * 8 * MIB + (share > 0) * 100 * MIB)
    (line,) = p.lines("growth")
    assert (line.bytes, line.metered, line.space, line.origin.site) == (8 * MIB, 0, "host", "app.c:7")
    assert line.rate == (8 * MIB, 1024, "call")


@pytest.mark.parametrize("heap", ["library", "interpreter", "driver"])
@pytest.mark.parametrize(("mib", "verdict"), [(1, "note"), (5, "fails")])
def test_other_heaps_may_gain_a_few_mib_while_they_warm_up(p, heap, mib, verdict):
    follow(p, 10_000, lambda share: share * mib * MIB)
    if heap == "driver":
        p.free(p.make(0, kind="graph-exec"), p.make(0, kind="graph-exec"))
    else:
        p.account(SOLVER, 9) if heap == "library" else p.account(9, python_stack=[0])
    assert host_verdict(p) == verdict


def test_an_uneven_small_rise_is_a_note(p):
    follow(p, 10_000, lambda share: (share - min(max(share - 0.5, 0), 0.1)) * 2 * MIB)
    assert host_verdict(p) == "note"


@pytest.mark.parametrize(("mapped", "verdict"), [(3, None), (4, "fails")])
def test_a_buffer_that_is_mapped_once_and_filled_slowly_is_not_growth(p, mapped, verdict):
    follow(p, 1024, lambda share: share * 8 * MIB, lambda share: share * mapped * MIB)
    assert host_verdict(p) == verdict


@pytest.mark.parametrize(("blocks", "verdict"), [(512, "fails"), (513, "note"), (960, "note"), (961, None)])
def test_the_driver_may_keep_notes_on_each_block(p, blocks, verdict):
    p.free(*[p.make() for _ in range(blocks)])
    follow(p, 128, lambda share: share * 8 * MIB)
    assert host_verdict(p) == verdict


@pytest.mark.parametrize(("rise", "left", "grown"), [(64, 100, 64), (64, 34, 34), (64, 32, 0), (7, 7, 0), (8, 8, 8)])
def test_the_meter_rising_with_no_cause_is_growth_with_real_bytes(p, rise, left, grown):
    follow(p, 128, meter=lambda share: share * rise * MIB)
    p.unbooked = left * MIB
    assert p.summary() == {"unexplained": left} | ({"growth unexplained-growth": grown} if grown else {})
    assert all(line.rate == (rise * MIB, 128, "call") for line in p.lines("growth"))


def test_it_is_found_beside_managed_memory_but_not_without_nvml(p):
    p.make(8 * MIB, kind="managed")
    follow(p, 128, meter=lambda share: share * 200 * MIB)
    p.unbooked = 400 * MIB
    assert p.grown(meter=0) == [(200, 1)]
    assert p.grown(meter=0, failed_readings=(0, 1)) == []


@pytest.mark.parametrize(("stopped", "rates"), [(True, [(64 * MIB, 8, "second")]), (False, [])])
def test_a_stopped_process_that_did_no_work_is_followed_in_time(p, stopped, rates):
    follow(p, 8_000_000, meter=lambda share: share * 64 * MIB, clock="microseconds")
    p.unbooked = 64 * MIB
    assert [line.rate for line in p.lines("growth", stopped=stopped)] == rates
