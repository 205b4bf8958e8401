"""Growth that only the meter or the host's counters show, in hand-made series."""

from itertools import accumulate

import pytest

from harness.judge.memory.rises import rises
from harness.model.analysis import Rate
from harness.model.records import Checkpoint, Moment
from tests.captures import MIB

KIB = 1 << 10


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
    busy, other = p.site(7, api="cuLaunchKernel"), p.site(8)
    p.checkpoints = []
    for point in range(65):
        share, ticks = point / 64, 1 + calls * point // 64
        private, data = (1 << 30) + int(host(share)), (2 << 30) + int((mapped or host)(share))
        measured = (0, 5 * MIB * point + int(meter(share)))
        running = other if point % 3 == 0 else busy
        p.checkpoints.append(Checkpoint(Moment(**{clock: ticks}), measured, 5 * MIB * point, private, data, running))
    p.now = Moment(**{clock: calls + 2})


@pytest.mark.parametrize(
    ("calls", "kib", "in_python", "rises"),
    [(1024, 1100, False, True), (1024, 500, False, False), (1024, 4096, True, False), (64, 40_000, False, False)],
)
def test_the_programs_own_heap_accumulates_and_has_no_item(p, calls, kib, in_python, rises):
    follow(p, calls, lambda share: share * kib * KIB)
    p.site(9, python_stack=[0] if in_python else [])
    items = [(item.item_class, item.space, item.origin.site) for item in p.items("growth", "accumulation")]
    assert items == [("accumulation", "host", None)] * rises


@pytest.mark.parametrize(("mapped", "count"), [(3, 0), (4, 1)])
def test_a_buffer_that_is_mapped_once_and_filled_slowly_does_not_accumulate(p, mapped, count):
    follow(p, 1024, lambda share: share * 8 * MIB, lambda share: share * mapped * MIB)
    assert len(p.items("accumulation")) == count


def test_an_old_record_cannot_say_whose_heap_rose_and_keeps_the_item_that_it_had(p):
    follow(p, 1024, lambda share: share * 8 * MIB)
    (item,) = p.items("accumulation", use_recorded=False)
    assert (item.trend, item.origin.site) == ("unrecorded", "app.c:7")


@pytest.mark.parametrize(("rise", "left", "grown"), [(64, 100, 64), (64, 34, 34), (64, 32, 0), (7, 7, 0), (8, 8, 8)])
def test_the_meter_rising_with_no_cause_is_growth_with_real_bytes(p, rise, left, grown):
    follow(p, 128, meter=lambda share: share * rise * MIB)
    p.uncharged = left * MIB
    assert p.summary() == {"unexplained": left} | ({"growth unexplained-growth": grown} if grown else {})
    assert all(item.rate == Rate(rise * MIB, 128, "call") for item in p.items("growth"))


def test_it_is_found_beside_managed_memory_but_not_without_nvml(p):
    p.make(8 * MIB, kind="managed")
    follow(p, 128, meter=lambda share: share * 200 * MIB)
    p.uncharged = 400 * MIB
    assert p.grown(meter=0) == [(200, 1)]
    assert p.grown(meter=0, failed_readings=(0, 1)) == []


@pytest.mark.parametrize(("stopped", "rates"), [(True, [Rate(64 * MIB, 8, "second")]), (False, [])])
def test_a_stopped_process_that_did_no_work_is_followed_in_time(p, stopped, rates):
    follow(p, 8_000_000, meter=lambda share: share * 64 * MIB, clock="microseconds")
    p.uncharged = 64 * MIB
    assert [item.rate for item in p.items("growth", stopped=stopped)] == rates
