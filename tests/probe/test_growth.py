"""Growth against one-time costs, with programs that never call cuMemGetInfo."""

import pytest

from tests.support import MIB


@pytest.mark.parametrize("work", ["launch()", "copy()"])
def test_a_cache_that_is_freed_at_exit_is_growth_with_its_rate_and_line(leakcov, work):
    ran = leakcov.audit(f"""
        start()
        cache = [(alloc(2 * MIB), {work})[0] for _ in range(200)]
        for block in cache:
            free(block)
    """)
    (growth,) = ran.items("growth")
    assert (growth["site"], ran.result["leaked_bytes"], ran.status) == ("app.py:3", 0, 1)
    assert growth["rate"].startswith("2 MiB per")


STEADY = {
    "a working set": "repeat(100, add); repeat(100, launch)",
    "a working set filled as it is made": "repeat(100, add, copy); launch()",
    "a working set that kernels fill": "repeat(50, add, launch); repeat(250, launch)",
    "buffers that are collected as they are freed": "repeat(32, add, copy, launch); repeat(32, copy, drop)",
    "a ring buffer": "repeat(40, add, launch); repeat(160, add, launch, drop)",
    "a sawtooth": "repeat(30, lambda: repeat(33, add, launch), lambda: repeat(33, drop))",
    "two phases": "repeat(2, lambda: repeat(100, add, launch), lambda: repeat(100, drop))",
}


@pytest.mark.parametrize("body", STEADY.values(), ids=STEADY)
def test_this_is_not_growth(leakcov, body):
    ran = leakcov.audit(f"""
        blocks = []
        def add(): blocks.append(alloc(2 * MIB))
        def drop(): free(blocks.pop(0))
        def repeat(count, *steps): [step() for _ in range(count) for step in steps]
        start()
        {body}
        repeat(len(blocks), drop)
    """)
    assert (ran.items("growth"), ran.status) == ([], 0)


def test_objects_that_lose_memory_each_cycle_are_growth(leakcov):
    ran = leakcov.audit("""
        start()
        for _ in range(100):
            cuda.cuGreenCtxDestroy(made("cuGreenCtxCreate", None, 0, 0))
    """)
    (growth,) = ran.items("growth")
    assert (growth["api"], growth["bytes"], growth["rate"]) == ("cuGreenCtxCreate", 400 * MIB, "4 MiB per cycle")


HOST_LOOP = """
    start()
    kept, buffer = [], __import__("mmap").mmap(-1, 8 * MIB, flags=2)
    for i in range(400):
        {}
        copy(), time.sleep(0.001)
"""


def test_host_memory_that_rises_with_each_call_is_growth(leakcov):
    (growth,) = leakcov.audit(HOST_LOOP.format("kept.append(b'x' * (16384 + i % 2))")).items("growth")
    assert (growth["space"], growth["site"]) == ("host", "app.py:6")


FULL_TIMELINE = "time.sleep(1); [cuda.cuGreenCtxDestroy(made('cuGreenCtxCreate', None, 0, 0)) for _ in range(300)]"


@pytest.mark.parametrize("before", ["pass", FULL_TIMELINE], ids=["at once", "after a long set-up"])
def test_host_growth_is_found_in_a_loop_that_is_over_in_milliseconds(leakcov, before):
    ran = leakcov.audit(f"""
        start(); {before}
        kept = [(b'x' * (16384 + i % 2), copy()) for i in range(400)]
    """)
    (growth,) = (item for item in ran.items("growth") if item.get("space") == "host")
    assert growth["bytes"] == pytest.approx(400 * 16384, rel=0.1)


@pytest.mark.parametrize(
    "step", ["kept += [b'x' * (65536 + i)] * (i < 50)", "buffer[i * 16384 : (i + 1) * 16384] = b'x' * 16384"]
)
def test_a_plateau_or_a_buffer_being_filled_is_not_host_growth(leakcov, step):
    assert leakcov.audit(HOST_LOOP.format(step)).items("growth") == []


def test_a_server_is_stopped_and_what_it_holds_is_live(leakcov):
    ran = leakcov.audit("start(); alloc(64 * MIB)\nwhile True: launch(); time.sleep(0.01)", "--duration", "2")
    assert [item["bytes"] for item in ran.items("live")] == [64 * MIB]
    assert (ran.items("leak"), ran.result["leaked_bytes"], ran.result["program"], ran.status) == ([], None, "ok", 0)


def test_host_growth_with_no_work_is_found_after_the_samples_have_become_rare(leakcov):
    body = """
        start()
        kept = []
        for _ in range(200): free(alloc(MIB)), time.sleep(0.002)
        while True: kept.append(b"x" * (MIB // 2 + len(kept))), free(alloc(MIB)), time.sleep(0.01)
    """
    ran = leakcov.audit(body, "--duration", "6")
    assert [item["space"] for item in ran.items("growth")] == ["host"]


def test_a_server_that_grows_fails_even_if_it_tidies_up_when_stopped(leakcov):
    ran = leakcov.audit(
        """
        import signal
        start()
        blocks = []
        signal.signal(signal.SIGTERM, lambda *_: ([free(block) for block in blocks], sys.exit(0)))
        while True:
            blocks.append(alloc(2 * MIB)), launch(), time.sleep(0.01)
    """,
        "--duration",
        "2",
    )
    assert (len(ran.items("growth")), ran.items("leak"), ran.status) == (1, [], 1)


def test_a_server_that_piles_up_handles_is_growth(leakcov):
    body = "start()\nwhile True: made('cuStreamCreate', 0), launch(), time.sleep(0.01)"
    ran = leakcov.audit(body, "--duration", "2")
    assert ([item["api"] for item in ran.items("growth")], ran.status) == (["cuStreamCreate"], 1)


def test_a_program_that_grows_until_it_dies_fails(leakcov):
    ran = leakcov.audit("start()\nfor _ in range(30): alloc(1024 * MIB), launch()\nos.abort()")
    assert (ran.items("leak")[0]["rate"], ran.result["program"], ran.status) == ("1 GiB per launch", "failed", 1)
