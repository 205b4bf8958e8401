"""The real probe, driven through the driver double."""

import pytest

from tests.support import MIB


def test_a_leak_has_its_exact_bytes_and_its_python_line(leakcov):
    ran = leakcov.audit("""
        start()
        free(alloc(8 * MIB))
        for _ in range(3):
            alloc(4 * MIB + 1)
    """)
    (leak,) = ran.items("leak")
    assert (leak["api"], leak["bytes"], leak["count"], leak["site"]) == ("cuMemAlloc", 12 * MIB + 3, 3, "app.py:5")
    assert (ran.result["measured_bytes"], ran.result["unexplained_bytes"]) == (18 * MIB, 0)
    assert (ran.status, ran.result["program"], ran.result["finding"], ran.result["reported_bytes"]) == (
        1,
        "leaks",
        None,
        None,
    )


def test_a_failed_allocation_is_no_leak_and_a_failed_free_is_no_free(leakcov):
    ran = leakcov.audit("""
        start()
        alloc(1 << 50), alloc(0)
        block = alloc(2 * MIB)
        os.putenv("DOUBLE_FREES_FAIL", "1")
        assert free(block)
        other = alloc(6 * MIB)
        assert free(other)
        os.unsetenv("DOUBLE_FREES_FAIL")
        assert not free(other)
    """)
    assert ran.result["leaked_bytes"] == 2 * MIB


@pytest.mark.parametrize(
    ("ending", "program"),
    [
        ("os._exit(0)", "leaks"),
        ("os.abort()", "failed"),
        ("os.kill(os.getpid(), 9)", "failed"),
        ("os.execlp('true', 'true')", "leaks"),
        ("sys.exit(7)", "failed"),
    ],
)
def test_the_record_survives_any_ending(leakcov, ending, program):
    result = leakcov.audit(f"start(); alloc(64 * MIB); {ending}").result
    assert (result["leaked_bytes"], result["measured_bytes"], result["program"]) == (64 * MIB, 64 * MIB, program)


def test_a_forked_child_does_not_write_into_its_parents_record(leakcov):
    ran = leakcov.audit("""
        start()
        block = alloc(2 * MIB)
        if os.fork() == 0:
            free(block), alloc(64 * MIB)
            sys.exit(0)
        os.wait()
    """)
    assert ran.result["leaked_bytes"] == 2 * MIB


def test_children_are_summed_into_the_rank_and_named(leakcov):
    ran = leakcov.audit("""
        for size in (2, 4):
            if os.fork() == 0:
                start(), alloc(size * MIB)
                os._exit(0)
            os.wait()
    """)
    assert (ran.result["leaked_bytes"], ran.result["measured_bytes"]) == (6 * MIB, 6 * MIB)
    assert [item["process"][-2:] for item in ran.items("leak")] == ["#2", "#1"]


def test_a_child_that_outlives_the_program_is_waited_for(leakcov):
    ran = leakcov.audit("""
        if os.fork() == 0:
            os.setsid(), start(), time.sleep(2.5), alloc(2 * MIB)
    """)
    assert ran.result["leaked_bytes"] == 2 * MIB


def test_teardown_leaks_only_the_contexts_own_blocks_and_lifetimes_add_up(leakcov):
    ran = leakcov.audit("""
        start()
        alloc(2 * MIB)
        pooled = made("cuMemAllocAsync", c_size_t(32 * MIB), None)
        cuda.cuDevicePrimaryCtxRelease_v2(0)
        start()
        cuda.cuMemFreeAsync(pooled, None)
        alloc(4 * MIB)
    """)
    assert [ran.result[key] for key in ("leaked_bytes", "measured_bytes", "unexplained_bytes")] == [6 * MIB, 6 * MIB, 0]


def test_devices_are_summed_and_a_second_devices_context_is_no_loss(leakcov):
    result = leakcov.audit("start(0); alloc(2 * MIB); start(1); alloc(8 * MIB)").result
    assert [result[key] for key in ("leaked_bytes", "measured_bytes", "unexplained_bytes")] == [10 * MIB, 10 * MIB, 0]


def test_local_memory_names_its_kernel_and_stack(leakcov):
    ran = leakcov.audit("""
        start()
        function = made("cuModuleGetFunction", made("cuModuleLoad", None), b"8192")
        launch(stack=function.value), launch(stack=function.value)
    """)
    (item,) = ran.items("retained")
    assert item["bytes"] == 1848 * MIB
    assert "use_stack(int*) needs a stack of 8 KiB" in item["cause"]
    assert ran.status == 0


def test_handles_fail_only_above_the_threshold(leakcov):
    body = "start(); [made('cuStreamCreate', 0) for _ in range({})]"
    assert leakcov.audit(body.format(8)).status == 0
    ran = leakcov.audit(body.format(9))
    assert (ran.status, [(item["count"], item["bytes"]) for item in ran.items("handle")]) == (1, [(9, 18 * MIB)])


@pytest.mark.parametrize("trouble", [{}, {"DOUBLE_HOST_PIDS": "1"}])
def test_a_neighbour_is_never_charged_to_the_program(leakcov, trouble):
    ran = leakcov.audit("start(); free(alloc(8 * MIB)); launch(); alloc(0)", env={"DOUBLE_NEIGHBOUR": "1"} | trouble)
    assert (ran.status, ran.result["measured_bytes"], ran.result["meter"]) == (0, 0, "process")


def test_without_nvml_the_device_meter_serves(leakcov):
    result = leakcov.audit("start(); alloc(8 * MIB)", env={"DOUBLE_NO_NVML": "1"}).result
    assert (result["measured_bytes"], result["meter"]) == (8 * MIB, "device")


def test_a_call_with_no_hook_shows_as_unexplained(leakcov):
    body = "start(); made('cuMemCreate', c_size_t(64 * MIB), (ctypes.c_int * 8)(1, 0, 1), c_uint64(0))"
    assert leakcov.audit(body).result["leaked_bytes"] == 64 * MIB
    result = leakcov.audit(body, "--disable-hook", "cuMemCreate").result
    assert (result["leaked_bytes"], result["unexplained_bytes"]) == (0, 64 * MIB)


def test_python_paths_and_names_outside_ascii_survive(leakcov):
    program = leakcov.script("def größe_大():\n    alloc(2 * MIB)\nstart(), größe_大()", name="ünï 😀 100%.py")
    (leak,) = leakcov("audit", "--no-tool", "--out", "out", "--", *program).items("leak")
    assert (leak["site"], leak["function"]) == ("ünï 😀 100%.py:3", "größe_大")
