"""Every allowance has a bound, and what passes it is retained or unexplained. The captures are hand-made."""

import pytest

from harness.judge.memory.balance import choose_meter
from harness.model.records import DEVICE_METER, PROCESS_METER, Frame
from tests.captures import MIB

CUDNN = Frame("/lib/libcudnn.so.9", 1, "cudnnConvolutionForward")
RUNTIME = Frame("/lib/libcudart.so.13", 1, "cudaLaunchKernel")


@pytest.mark.parametrize(
    ("kind", "fields", "alone", "wanted", "meter"),
    [
        ("device", {}, True, False, PROCESS_METER),
        ("device", {}, True, True, DEVICE_METER),
        ("managed", {}, True, False, DEVICE_METER),
        ("managed", {}, False, False, PROCESS_METER),
        ("managed", {"shared": True}, True, False, PROCESS_METER),
        ("managed", {"failed_readings": (1, 0)}, True, False, PROCESS_METER),
        ("device", {"failed_readings": (0, 1)}, True, False, DEVICE_METER),
        ("device", {"failed_readings": (0, 1)}, False, False, None),
        ("device", {"readings": 0}, True, False, None),
    ],
)
def test_the_meter_is_the_processs_unless_it_cannot_see(p, kind, fields, alone, wanted, meter):
    p.make(kind=kind)
    assert choose_meter(p.capture(**fields), alone, wanted) == meter


def test_with_no_meter_the_live_table_still_speaks(p):
    p.make(8 * MIB), p.make(64 * MIB, 11, kind="module")
    found = p.analysis(meter=None)
    assert (found.measured, found.unexplained, p.summary(meter=None)) == (None, None, {"leak device": 8})


def test_a_sparse_array_is_a_handle(p):
    p.make(0, kind="array")
    assert [item.item_class for item in p.items("leak", "handle")] == ["handle"]


@pytest.mark.parametrize(("kind", "space"), [("pinned", "host"), ("managed", "managed")])
def test_the_process_meter_is_not_held_to_host_or_managed_blocks(p, kind, space):
    p.make(8 * MIB, kind=kind)
    p.uncharged = 100 * MIB
    assert p.summary() == {f"leak {kind}": 8, "unexplained": 100}
    assert p.items("leak")[0].space == space


def test_a_block_that_came_after_the_last_reading_is_not_missing_from_the_meter(p):
    p.make(8 * MIB)
    assert p.summary(measured=(0, 0), metered_live_bytes=0) == {"leak device": 8}


@pytest.mark.parametrize("kind", ["pooled", "graph"])
def test_a_pools_spare_reserve_is_retained(p, kind):
    p.free(p.make(30 * MIB, 5, kind=kind)), p.make(8 * MIB, 6, kind=kind)
    reserved = {"pool_reserved" if kind == "pooled" else "graph_reserved": 32 * MIB}
    assert p.summary(**reserved) == {f"leak {kind}": 8, f"retained {kind.removesuffix('ed')}-cache": 24}
    assert p.items("retained", **reserved)[0].origin.site == "app.c:5"


@pytest.mark.parametrize(("uncharged", "rounding"), [(1, 1), (9, 1), (-1, -1), (-9, -1)])
def test_rounding_explains_only_what_pages_can(p, uncharged, rounding):
    p.make(MIB)
    p.uncharged = uncharged * MIB
    assert p.summary(page_bytes=2 * MIB)["overhead granularity"] == pytest.approx(rounding, abs=0.001)


def test_small_blocks_can_hide_in_one_page_at_most(p):
    [p.make() for _ in range(5)], p.make(64 * MIB, 11)
    p.uncharged = -9 * MIB
    assert p.summary()["overhead granularity"] == -2


def test_an_array_may_be_padded_to_tiles(p):
    p.make(64 * MIB, kind="array"), p.make(64 * MIB, kind="array")
    p.uncharged = 100 * MIB
    assert p.summary()["overhead granularity"] * MIB == 2 * (8 * MIB + 4096) + 2 * MIB + 128 * MIB // 4096


def test_a_mapping_explains_at_most_its_own_size(p):
    p.make(64 * MIB, kind="ipc")
    p.uncharged = 100 * MIB
    assert p.summary() == {"handle ipc": 64, "unexplained": 36}


def test_closing_a_mapping_gives_back_what_no_call_took(p):
    p.call("import", -64 * MIB)
    p.uncharged = 64 * MIB
    assert p.summary() == {}


@pytest.mark.parametrize(
    ("uncharged", "summary"),
    [(10, {"overhead returned": -6}), (16, {}), (20, {"unexplained": 4}), (0, {"overhead returned": -16})],
)
def test_any_call_may_give_back_what_was_taken_between_calls(p, uncharged, summary):
    p.call("stream", -16 * MIB)
    p.uncharged = uncharged * MIB
    assert p.summary() == summary


@pytest.mark.parametrize(
    ("exports", "uncharged", "summary"),
    [
        (True, 64, {"handle exported": 64}),
        (True, 200, {"handle exported": 128, "unexplained": 72}),
        (True, 62, {"unexplained": 62}),
        (False, 64, {"unexplained": 64}),
    ],
)
def test_an_exported_descriptor_explains_released_allocations(p, exports, uncharged, summary):
    p.free(p.make(64 * MIB, kind="vmm"), p.make(64 * MIB, kind="vmm"))
    p.site(11, api="cuMemExportToShareableHandle" if exports else "cuMemMap")
    p.uncharged = uncharged * MIB
    assert p.summary() == summary
    assert all(item.unconfirmed for item in p.items("handle"))
    assert (choose_meter(p.capture(), True, False) == DEVICE_METER) == exports


@pytest.mark.parametrize(
    ("device", "process", "failed", "beyond"),
    [
        (72, 0, 0, {"overhead managed-pages": 64}),
        (100, 100, 0, {"unexplained": 100}),
        (200, 0, 0, {"overhead managed-pages": 128, "unexplained": 64}),
        (-200, 0, 0, {"overhead managed-pages": -128, "unexplained": -72}),
        (100, 100, 1, {"overhead managed-pages": 92}),
    ],
)
def test_managed_memory_excuses_only_what_the_process_meter_does_not_show(p, device, process, failed, beyond):
    p.make(8 * MIB, kind="managed")
    fields = {"measured": (device * MIB, process * MIB), "failed_readings": (0, failed)}
    assert p.summary(meter=DEVICE_METER, **fields) == {"leak managed": 8} | beyond


@pytest.mark.parametrize(
    ("cause", "contexts", "summary"),
    [
        ("launch", 1, {"overhead first-use": 256, "retained driver-cache": 44}),
        ("context", 2, {"overhead first-use": 300}),
        ("stream", 1, {"retained driver-cache": 300}),
    ],
)
def test_first_use_is_overhead_only_up_to_its_bound(p, cause, contexts, summary):
    p.call(cause, 100 * MIB, 5), p.call(cause, 200 * MIB, 6)
    assert p.summary(contexts=contexts) == summary
    assert p.items("overhead", "retained")[-1].origin.site == "app.c:6"


def test_blocks_that_die_with_a_second_context_are_not_that_calls_gift(p):
    p.make(32 * MIB).torn_down = True
    p.call("context", -32 * MIB, 11)
    found = p.analysis(torn_down_bytes=32 * MIB)
    assert (found.measured, p.summary(torn_down_bytes=32 * MIB)) == (32 * MIB, {"leak device": 32})


@pytest.mark.parametrize(
    ("charged", "predicted", "disturbed", "summary"),
    [
        (1850, 1848, 0, {"retained local-memory": 1848, "overhead first-use": 2}),
        (1000, 1848, 0, {"retained local-memory": 1000}),
        (0, 1848, 0, {"unexplained": 1848}),
        (0, 1848, 1, {"retained local-memory": 1848}),
        (-264, -264, 0, {"overhead returned": -264}),
    ],
)
def test_local_memory_is_what_both_the_limit_and_the_meter_show(p, charged, predicted, disturbed, summary):
    p.call("launch", charged * MIB, local_bytes=predicted * MIB, disturbed=disturbed)
    p.uncharged = 0 if charged else predicted * MIB
    assert p.summary() == summary


def test_local_memory_names_the_kernel_with_the_largest_stack(p):
    for item, stack in ((5, 4096), (6, 8192), (7, 2048)):
        p.call("launch", 100 * MIB, item, local_bytes=100 * MIB, stack_bytes=stack, label=f"kernel{item}")
    (item,) = p.items("retained")
    assert (item.bytes, item.label, item.stack_bytes, item.origin.site) == (300 * MIB, "kernel6", 8192, "app.c:6")


@pytest.mark.parametrize(
    ("cause", "heap", "charged", "taken"),
    [
        ("launch", 256, 398, 256),
        ("launch", 256, 248, 248),
        ("launch", 256, 246, 0),
        ("launch", 8, 150, 0),
        ("graph", 64, 99, 0),
    ],
)
def test_a_larger_device_heap_is_retained(p, cause, heap, charged, taken):
    p.call(cause, charged * MIB, heap_bytes=heap * MIB)
    summary = p.summary()
    assert (summary.get("retained device-heap", 0), sum(summary.values())) == (taken, charged)


def churn(p, charged, real):
    """Three streams at a time, whose making was charged more often than their destruction."""
    p.free(*[p.make(0, 5, kind="stream") for _ in range(3)])
    p.call("stream", charged * MIB, 6, disturbed=40)
    p.uncharged = (real - charged) * MIB


@pytest.mark.parametrize(
    ("charged", "real", "summary"),
    [
        (500, 8, {"retained contended": 8}),
        (-500, 8, {"retained contended": 8}),
        (500, 100, {"retained contended": 38, "unexplained": 62}),
    ],
)
def test_under_threads_only_the_net_counts_and_only_up_to_a_bound(p, charged, real, summary):
    churn(p, charged, real)
    assert p.summary() == summary
    assert p.items("retained")[0].origin.site == "app.c:6"


def test_exact_readings_still_count_under_threads(p):
    p.call("launch", 900 * MIB, 6, disturbed=3), p.call("launch", 150 * MIB, 7)
    p.make(64 * MIB, 8, kind="module")
    p.uncharged = -900 * MIB
    summary = p.summary()
    assert (summary.pop("handle module"), sum(summary.values()), "unexplained" in summary) == (64, 150, False)


@pytest.mark.parametrize(
    ("frame", "summary"),
    [
        (CUDNN, {"overhead first-use": 512, "retained contended": 34, "unexplained": 54}),
        (RUNTIME, {"retained contended": 34, "unexplained": 566}),
    ],
)
def test_a_librarys_code_that_was_loaded_beside_other_threads_has_its_usual_bound(p, frame, summary):
    p.make(0, frame, 5, kind="library", unpriced=True, disturbed=1)
    p.uncharged = 600 * MIB
    assert p.summary() == summary


def test_two_libraries_cannot_both_explain_the_same_bytes(p):
    for name in ("libcufft.so.12", "libcublas.so.13"):
        p.make(0, Frame(f"/lib/{name}", 1), 5, kind="library", unpriced=True, disturbed=1)
    p.uncharged = 600 * MIB
    assert p.summary() == {"overhead first-use": 600}


def test_the_peak_is_shared_out_by_path(p):
    p.make(MIB, Frame("/lib/libc.so.6", 1), 5, peak_bytes=4 * MIB, peak_count=2)
    p.make(MIB, 5, peak_bytes=MIB, peak_count=1), p.make(MIB, 6)
    assert [(share.bytes, share.objects, share.origin.site) for share in p.analysis().peak] == [(5 * MIB, 3, "app.c:5")]
