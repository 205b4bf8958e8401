"""Handles at their own prices, libraries' code, and libraries' objects, in hand-made captures."""

import pytest

from harness.judge.memory.libraries import library_named
from harness.model.analysis import Rate
from harness.model.records import Checkpoint, Cycles, Frame, Moment
from tests.captures import MIB

KIB = 1 << 10
RUNTIME = Frame("/lib/libcudart.so.13", 1, "cudaLaunchKernel")
TORCH = Frame("/venv/site-packages/torch/lib/libtorch_cuda.so", 1)
JIT = Frame("/venv/site-packages/some_jit/core.so", 1)
NCCL = Frame("/lib/libnccl.so.2", 1, "pncclCommInitRank")


def fft(offset, call="cufftPlan1d"):
    return Frame("/lib/libcufft.so.12", offset, call)


def test_a_handle_costs_what_the_meter_showed_for_it_and_not_the_average(p):
    for _ in range(40):
        p.free(p.make(2 * MIB, kind="module"))
    p.make(512 * MIB, kind="module")
    assert p.summary() == {"handle module": 512}


def test_only_a_handle_with_no_reading_gets_the_average(p):
    p.free(*[p.make(2 * MIB, 5, kind="stream") for _ in range(3)], returns=False)
    p.make(10 * MIB, 6, kind="stream", unpriced=True)
    assert p.summary() == {"handle stream": 4, "retained driver-cache": 12}


def test_handles_never_cost_more_than_their_calls_left(p):
    p.make(40 * MIB, 5, kind="stream"), p.make(40 * MIB, 6, kind="stream")
    p.call("stream", -30 * MIB)
    assert [item.bytes // MIB for item in p.items("handle")] == [40, 10]
    assert p.analysis().unexplained == 0


def test_a_launch_pays_for_the_library_that_it_loads(p):
    p.make(64 * MIB, kind="library")
    p.sites[0].charged = (0, 0)
    p.call("launch", 70 * MIB, 11)
    assert p.summary() == {"handle library": 64, "overhead first-use": 6}


@pytest.mark.parametrize(("kind", "space"), [("graph-exec", "device"), ("stream", "device"), ("ipc", "mapped")])
def test_handles_that_pile_up_and_are_destroyed_at_the_end_are_growth(p, kind, space):
    p.loop(16, kind=kind)
    p.tidy()
    (item,) = p.items("growth", "handle", "retained")
    assert (item.cause, item.bytes, item.count, item.space) == (kind, 16 * MIB, 16, space)
    assert item.rate == Rate(16 * MIB, 16, "step")


@pytest.mark.parametrize(("count", "grown"), [(500, []), (2000, [(0, 2000)])])
def test_handles_that_cost_nothing_and_are_destroyed_at_the_end_count_by_their_number(p, count, grown):
    p.free(*p.loop(count, size=0, kind="event"))
    assert p.grown() == grown


def test_what_the_driver_keeps_of_a_destroyed_pile_is_not_counted_twice(p):
    p.free(*p.loop(20, kind="stream"), returns=False)
    p.call("stream", 2 * MIB), p.call("graph", 4 * MIB, 11)
    assert p.summary() == {"growth stream": 20, "retained driver-cache": 6}
    assert p.items("growth")[0].metered == 20 * MIB


def test_a_free_handle_is_shown_only_if_the_program_can_destroy_it(p):
    p.make(0, 5, kind="event"), p.make(0, RUNTIME, 6, kind="stream")
    p.make(0, 7, kind="context"), p.make(0, JIT, 8, kind="stream"), p.make(0, TORCH, 9, kind="stream")
    assert [item.origin.site for item in p.items("handle", "retained")] == ["app.c:5", "app.c:6"]


def test_a_frameworks_handles_are_its_own_unless_they_pile_up(p):
    p.make(2 * MIB, TORCH, 5, kind="stream"), p.make(30 * MIB, TORCH, 6, kind="stream")
    p.loop(20, TORCH, 7, kind="graph-exec")
    assert p.summary() == {"retained stream": 32, "handle graph-exec": 20}
    assert [(item.origin.site, item.count) for item in p.items("retained")] == [("app.c:6", 2)]


@pytest.mark.parametrize(
    ("frame", "mib", "summary"),
    [
        (RUNTIME, 512, {"overhead first-use": 512}),
        (RUNTIME, 513, {"retained code": 513}),
        (TORCH, 513, {"retained code": 513}),
        (JIT, 64, {"overhead first-use": 64}),
        (JIT, 65, {"handle library": 65}),
        (Frame("/lib/libcudart.so.13", 1, "cudaLibraryLoadData"), 8, {"handle library": 8}),
        (Frame("/venv/site-packages/cuda/bindings/driver.so", 1), 8, {"handle library": 8}),
    ],
)
def test_a_librarys_code_is_overhead_only_up_to_its_bound(p, frame, mib, summary):
    p.make(mib * MIB, frame, 5, kind="library")
    assert p.summary() == summary


@pytest.mark.parametrize(("kind", "cause"), [("library", "overhead first-use"), ("module", "handle module")])
def test_in_a_stripped_program_a_library_is_taken_for_the_runtimes(p, kind, cause):
    p.make(8 * MIB, Frame("/bin/app", 1), kind=kind)
    assert p.summary() == {cause: 8}


@pytest.mark.parametrize(("released", "summary"), [(False, {"handle module": 6144}), (True, {"growth module": 6144})])
def test_code_that_piles_up_beyond_the_bound_is_judged_as_handles(p, released, summary):
    p.free(*p.loop(24, TORCH, 5, size=256 * MIB, kind="module") * released)
    assert p.summary() == summary


def test_the_programs_handles_are_paid_before_a_librarys_code(p):
    p.make(30 * MIB, RUNTIME, 5, kind="library"), p.make(30 * MIB, 6, kind="module")
    p.call("module", -20 * MIB)
    assert p.summary() == {"handle module": 30, "overhead first-use": 10}


@pytest.mark.parametrize(("left", "cause"), [(32, "growth cycle"), (30, "retained driver-cache")])
def test_the_meter_rising_with_each_cycle_is_growth_if_the_memory_stays_gone(p, left, cause):
    p.call("green-context", left * MIB)
    floors = [4 * MIB * cycle for cycle in range(17)]
    cycles = [Cycles("stream", 3, ([0], [0])), Cycles("green-context", 68, ([], floors))]
    assert p.summary(cycles=cycles) == {cause: left}
    assert all((n.count, n.rate) == (68, Rate(64 * MIB, 64, "cycle")) for n in p.items("growth", cycles=cycles))


def plan(p, item=9):
    parts = [p.make(0, fft(1), item, kind="module"), p.make(MIB, fft(1), item, kind="module")]
    return [*parts, p.make(8 * MIB, fft(2), item)]


def test_a_librarys_objects_are_counted_as_the_user_counts_them(p):
    p.make(6 * MIB, fft(3), 9)
    for _ in range(10):
        plan(p)
    (item,) = p.items("leak", "handle", "retained")
    assert (item.cause, item.count, item.at_least, item.blocks) == ("library-object", 10, False, 11)
    assert (item.bytes, item.metered) == (96 * MIB, 96 * MIB)
    assert (item.origin.api, item.origin.call, item.destroyer) == ("cufftPlan1d", None, "cufftDestroy")
    assert sum(part.holding.total for part in item.parts if part.is_leak) == 86 * MIB


@pytest.mark.parametrize(
    ("parts", "count", "at_least"),
    [([1], 1, False), ([2, 1, 1], 1, False), ([2, 2, 1], 2, False), ([3, 1, 1], 3, False), ([41, 7, 29], 29, True)],
)
def test_objects_that_differ_are_counted_at_least(p, parts, count, at_least):
    for offset, made in enumerate(parts):
        [p.make(MIB, fft(offset), 9) for _ in range(made)]
    assert [(item.count, item.at_least) for item in p.items("leak")] == [(count, at_least)]


def test_an_objects_host_memory_has_an_item_of_its_own(p):
    p.make(MIB, NCCL, 9), p.make(2 * MIB, NCCL, 9, kind="pinned")
    assert [(n.space, n.bytes, n.metered) for n in p.items("leak")] == [("device", MIB, MIB), ("host", 2 * MIB, 0)]


def abandon_plans(p, count):
    p.loop(count, fft(1), 9, kind="module"), p.loop(count, fft(2), 9, size=8 * MIB)


def test_objects_that_pile_up_are_growth_counted_in_objects(p):
    abandon_plans(p, 6)
    p.tidy()
    assert p.grown() == [(54, 6)]


def test_a_stopped_process_counts_its_growing_objects_too(p):
    abandon_plans(p, 6)
    assert [(item.item_class, item.count) for item in p.items("growth", "live", stopped=True)] == [("growth", 6)]


@pytest.mark.parametrize(("is_destroyed", "items"), [(True, []), (False, [("leak", 1)])])
def test_one_call_that_makes_many_parts_makes_one_object_and_no_growth(p, is_destroyed, items):
    for _ in range(64):
        p.make(2 * MIB, NCCL, 9, kind="vmm")
    p.make(2 * MIB, Frame(NCCL.module, 2, NCCL.function), 9, kind="vmm", first=Moment(microseconds=1))
    if is_destroyed:
        p.tidy()
    assert [(item.item_class, item.count) for item in p.items("leak", "growth")] == items


def test_handles_that_a_library_makes_outside_a_creating_call_are_not_objects(p):
    p.make(2 * MIB, fft(1, "cufftExecC2C"), 9, kind="module"), p.make(4 * MIB, fft(2), 9, kind="library")
    assert p.summary() == {"overhead first-use": 6}


@pytest.mark.parametrize(
    ("destroyed", "reset", "times", "cause"),
    [
        (True, True, 1, "retained device"),
        (False, True, 1, "leak library-object"),
        (True, False, 1, "leak library-object"),
        (True, True, 2, "leak library-object"),
        (None, True, 1, "leak library-object"),
    ],
)
def test_what_a_library_keeps_for_itself_across_a_reset_is_no_leak(p, destroyed, reset, times, cause):
    if destroyed is not None:
        p.free(*[p.make(0, fft(1), 9, kind="module")] * destroyed)
    for _ in range(times):
        p.make(6 * MIB // times, fft(3), 9).torn_down = reset
    assert p.summary() == {cause: 6}
    assert all(item.origin.owner == "cuFFT" and not item.parts[0].is_leak for item in p.items("retained"))


@pytest.mark.parametrize(
    ("frame", "uncharged", "summary"),
    [
        (fft(1), 25, {"handle library-object": 25}),
        (fft(1), 2, {"unexplained": 2}),
        (fft(1), 60, {"handle library-object": 50, "unexplained": 10}),
        (Frame("/lib/libcudnn.so.9", 1, "cudnnCreate"), 25, {"unexplained": 25}),
    ],
)
def test_cuffts_modules_are_priced_from_what_the_meter_gained_between_calls(p, frame, uncharged, summary):
    p.loop(800, frame, 9, size=0, kind="module")
    p.uncharged = uncharged * MIB
    assert p.summary() == summary


def test_so_a_pile_of_small_plans_that_is_destroyed_at_the_end_has_its_bytes(p):
    p.make(3 * MIB, 4), p.make(8 * MIB, 5, kind="pooled")
    p.free(*p.loop(800, fft(1), 9, size=0, kind="module"))
    p.call("module", -25 * MIB)
    p.uncharged = 26 * MIB
    summary = p.summary(page_bytes=4 * MIB, pool_reserved=8 * MIB)
    assert summary == {"growth library-object": 25, "leak device": 3, "leak pooled": 8, "overhead granularity": 1}


@pytest.mark.parametrize(
    ("library", "call", "destroyer"),
    [
        ("cuBLAS", "cublasCreate", "cublasDestroy"),
        ("cuBLAS", "cublasLtCreate", "cublasLtDestroy"),
        ("cuBLAS", "cublasSgemm", None),
        ("cuDNN", "cudnnCreate", "cudnnDestroy"),
        ("cuFFT", "cufftMakePlanMany64", "cufftDestroy"),
        ("cuRAND", "curandGenerateUniform", "curandDestroyGenerator"),
        ("cuSOLVER", "cusolverDnCreate", "cusolverDnDestroy"),
        ("NCCL", "ncclCommInitAll", "ncclCommDestroy"),
        ("NPP", "nppiMalloc_8u_C1", "nppiFree"),
        ("a package", None, None),
    ],
)
def test_the_remedy_is_a_call_that_the_user_can_make(library, call, destroyer):
    assert library_named(library).destroyer(call) == destroyer


def read_the_meter(p, mib):
    p.checkpoints.append(Checkpoint(p.now, (mib * MIB, mib * MIB), 0, 0, 0, None))


@pytest.mark.parametrize(("released", "summary"), [(True, {"growth stream": 40}), (False, {"handle stream": 40})])
def test_handles_that_were_made_beside_other_threads_cost_what_the_others_did(p, released, summary):
    p.crowded = True
    streams = p.loop(20, size=2 * MIB, kind="stream")
    read_the_meter(p, 40)
    p.free(*streams * released)
    assert p.summary() == pytest.approx(summary, rel=0.001)


@pytest.mark.parametrize(("released", "summary"), [(True, {"growth stream": 6}), (False, {"handle stream": 6})])
def test_small_handles_are_not_each_charged_the_page_that_the_first_one_opened(p, released, summary):
    p.crowded = True
    streams = p.loop(1, size=2 * MIB, kind="stream") + p.loop(1024, size=4 * KIB, kind="stream")
    read_the_meter(p, 6)
    p.free(*streams * released)
    assert p.summary() == pytest.approx(summary, rel=0.001)


def test_a_pile_that_came_and_went_between_two_readings_costs_at_least_its_whole_pages(p):
    streams = p.loop(10, size=2 * MIB, kind="stream")
    p.crowded = True
    p.free(*streams, *p.loop(90, size=2 * MIB, kind="stream"))
    assert p.summary() == pytest.approx({"growth stream": 180}, rel=0.001)


def test_plans_that_are_priced_from_the_meter_are_not_estimated_as_well(p):
    p.crowded = True
    p.loop(1, fft(1), 9, size=2 * MIB, kind="module"), p.loop(1023, fft(1), 9, size=22 * KIB, kind="module")
    (plans,) = p.items("handle")
    assert (plans.count, plans.bytes, plans.rate.bytes) == pytest.approx((1024, 24 * MIB, 24 * MIB), rel=0.01)


def test_what_may_be_a_live_handles_is_never_excused_as_contention(p):
    p.make(0, kind="module", unpriced=True, disturbed=1)
    p.uncharged = 30 * MIB
    assert p.summary() == {"unexplained": 30}


def test_a_frameworks_blocks_that_are_abandoned_are_growth_beside_its_cache(p):
    cache = Frame("/venv/site-packages/torch/lib/libc10_cuda.so", 1)
    p.make(500 * MIB, cache, 3), p.loop(10, cache, 12, size=20 * MIB)
    growth, kept = p.items("growth", "retained", "leak")
    assert (growth.bytes, growth.metered, growth.count, growth.origin.site) == (200 * MIB, 200 * MIB, 10, "app.c:12")
    assert (kept.item_class, kept.bytes, kept.count, kept.origin.site) == ("retained", 500 * MIB, 1, "app.c:3")
