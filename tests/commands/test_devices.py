"""Several GPUs, and an integrated one, as the driver double plays them."""

import pytest

from tests.support import MIB

GIB = 1 << 30


def test_a_leak_names_its_gpu_in_every_report(leakcov):
    ran = leakcov.audit("start(0); free(alloc(64 * MIB))\nstart(1); alloc(8 * MIB)")
    first, second = ran.result["devices"]
    assert [(gpu["peak_bytes"], gpu["leaked_bytes"]) for gpu in (first, second)] == [(64 * MIB, 0), (8 * MIB, 8 * MIB)]
    assert (ran.items("leak")[0]["device"], ran.result["gpu_uuid"]) == (1, second["uuid"])
    assert first["uuid"] != second["uuid"]
    reports = ran.said, *((ran.out / name).read_text() for name in ("junit.xml", "report.html", "summary.md"))
    assert ["GPU 1" in text for text in reports] == [True] * 4


def test_one_line_that_leaks_on_two_gpus_is_two_items(leakcov):
    ran = leakcov.audit("for gpu in 0, 1: start(gpu); alloc((gpu + 1) * 2 * MIB)")
    assert sorted((item["device"], item["bytes"]) for item in ran.items("leak")) == [(0, 2 * MIB), (1, 4 * MIB)]


@pytest.mark.parametrize(("budget", "status"), [("70GiB", 0), ("45GiB", 1)])
def test_a_budget_is_for_each_gpu(leakcov, budget, status):
    body = "start(0); first = alloc(40 << 30); start(1); free(alloc(50 << 30)); start(0); free(first)"
    ran = leakcov.audit(body, "--max-peak", budget)
    assert (ran.status, ran.result["peak_bytes"]) == (status, 90 * GIB)
    assert "50 GiB on GPU 1" in (ran.out / "junit.xml").read_text()


def test_running_out_on_one_gpu_is_not_put_down_to_a_pile_on_another(leakcov):
    ran = leakcov.audit("""
        start(0); pile = []
        for step in range(20): pile.append(alloc(1 << 30)); [launch(block) for block in pile]
        start(1); assert alloc(100 << 30) is None; sys.exit(1)
    """)
    (note,) = ran.result["notes"]
    assert ("app.py:4" in note, "GPU 1" in note, "app.py:3" in note + ran.result["reason"]) == (True, True, False)


def test_a_pool_is_found_on_the_streams_device_however_late_it_is_first_used(leakcov):
    body = """
        streams = []
        for gpu in 1, 0: start(gpu); streams.append(made("cuStreamCreate", 0))
        for stream in [streams[1]] * 20 + [streams[0]]:
            cuda.cuMemFreeAsync(made("cuMemAllocAsync", c_size_t(256 * MIB), stream), stream)
        for stream in streams: cuda.cuStreamDestroy_v2(stream)
    """
    ran = leakcov.audit(body, env={"DOUBLE_POOLS_KEEP": "1"})
    assert (ran.status, ran.result["unexplained_bytes"]) == (0, 0)
    assert [gpu["peak_bytes"] // (256 * MIB) for gpu in ran.result["devices"]] == [1, 1]


def test_a_context_on_a_gpu_that_the_program_never_uses_is_pointed_out(leakcov):
    ran = leakcov.audit("start(0); start(1); free(alloc(8 * MIB))")
    assert (ran.status, ["GPU 0" in note and "500 MiB" in note for note in ran.result["notes"]]) == (0, [True])


@pytest.mark.parametrize("more", [{}, {"DOUBLE_NO_NVML": "1"}], ids=["with NVML", "without"])
@pytest.mark.parametrize(("end", "status", "leaked"), [("free(block)", 0, 0), ("pass", 1, 8 * MIB)])
def test_on_an_integrated_gpu_the_hosts_heap_is_not_the_gpus(leakcov, more, end, status, leaked):
    body = f"""
        start(); block = alloc(8 * MIB)
        libc = ctypes.CDLL(None); libc.malloc.restype = c_void_p
        ctypes.memset(libc.malloc(300 * MIB), 1, 300 * MIB); launch(block); {end}
    """
    ran = leakcov.audit(body, env={"DOUBLE_INTEGRATED": "1"} | more)
    assert (ran.status, ran.result["leaked_bytes"], ran.result["unexplained_bytes"] or 0) == (status, leaked, 0)


def test_a_part_of_a_device_counts_towards_its_budget(leakcov):
    """Location type 6, of CUDA 13.5."""
    block = 'made("cuMemCreate", c_size_t(512 * MIB), (ctypes.c_int * 8)(1, 0, 6), c_uint64(0))'
    ran = leakcov.audit(f"start(); cuda.cuMemRelease({block})", "--max-peak", "100MiB")
    assert (ran.status, ran.result["peak_bytes"]) == (1, 512 * MIB)


def test_the_cases_for_two_gpus_leak_on_the_second_and_their_siblings_do_not(leakcov):
    results = leakcov.run("-k", "two-gpus/").results
    leaked = {result["case"]: [gpu["leaked_bytes"] for gpu in result["devices"]] for result in results}
    assert leaked == {
        f"two-gpus/{name}{suffix}": [0, lost]
        for name in ("peer", "stray-context")
        for suffix, lost in (("", 64 * MIB), ("-fixed", 0))
    }
