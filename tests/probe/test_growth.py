"""Growth against one-time costs, with programs that never call cuMemGetInfo."""

import json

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


def test_what_is_lost_at_every_step_comes_before_what_is_left_at_exit(leakcov):
    body = "start(); field = alloc(256 * MIB)\nfor _ in range({}): launch(field, alloc(4096))"
    ran = leakcov.audit(body.format(50))
    assert [(item["site"], item.get("generations")) for item in ran.items("leak")] == [
        ("app.py:3", 50),
        ("app.py:2", None),
    ]
    assert "200 KiB lost at every step, 256 MiB left at exit; the first from cuMemAlloc at app.py:3" in ran.stderr
    narrowed = leakcov("report", "out", "--out", "again", "--fail-on", "growth")
    assert (narrowed.status, [item["site"] for item in narrowed.items("leak") if item.get("blamed")]) == (
        1,
        ["app.py:3"],
    )
    assert leakcov.audit(body.format(1), "--fail-on", "growth").status == 0


def test_events_that_are_never_destroyed_count_by_their_number(leakcov):
    ran = leakcov.audit("start()\nfor _ in range(1000): cuda.cuEventRecord(made('cuEventCreate', 0), None), launch()")
    assert (ran.status, "1,000 events lost at every step" in ran.stderr, ran.items("handle")[0]["rate"]) == (
        1,
        True,
        "1 per step",
    )


BASIS = """
    start(); basis = []
    for _ in range({}): basis.append(alloc(2 * MIB)), [*map(launch, basis)]
    [*map(free, basis)]
"""


def test_accumulation_passes_and_the_verdict_names_it(leakcov):
    ran = leakcov.audit(BASIS.format(30))
    assert (ran.status, ran.result["program"]) == (0, "ok")
    assert "nothing leaked; but 60 MiB accumulates from cuMemAlloc at app.py:3 (2 MiB per step)" in ran.stderr
    assert "Nothing leaked, but memory accumulates" in (ran.out / "report.html").read_text()
    strict = ["report", "out", "--out", "again", "--fail-on", "accumulation"]
    assert leakcov(*strict).status == 1
    assert leakcov(*strict, "--write-suppressions", "rules.toml").status == 1
    assert 'class = "accumulation"' in (leakcov.folder / "rules.toml").read_text()
    assert leakcov(*strict, "--suppressions", "rules.toml").status == 0


@pytest.mark.parametrize(
    ("longer", "said"),
    [(90, "accumulation from cuMemAlloc at <module> (app.py:3): 60 MiB -> 180 MiB"), (30, "no difference")],
)
def test_a_short_and_a_long_run_decide_an_accumulation(leakcov, longer, said):
    leakcov("audit", "--out", "short", "--", *leakcov.script(BASIS.format(30)))
    leakcov("audit", "--out", "long", "--", *leakcov.script(BASIS.format(longer)))
    ran = leakcov("diff", "short", "long")
    assert (said in ran.stdout, "leaked" in ran.stdout, ran.status) == (True, False, int(longer != 30))


def test_what_still_rises_is_why_memory_ran_out(leakcov):
    ran = leakcov.audit("""
        start(); bank = alloc(MIB)
        for size in range(1, 100):
            if not (longer := alloc(size << 30)): break
            launch(longer, bank), free(bank); bank = longer
        free(bank)
    """)
    assert (ran.status, "The cause is a leak" in ran.stderr) == (1, True), ran.stderr
    assert [(item["site"], item["blamed"]) for item in ran.items("accumulation")] == [("app.py:4", True)]


def test_on_a_busy_gpu_the_meter_prices_only_some_handles(leakcov):
    body = "start(); streams = [made('cuStreamCreate', 0) for _ in range(2000)]"
    ran = leakcov.audit(body, env={"DOUBLE_BUSY": "1"})
    (record,) = ran.out.rglob("process-0.json")
    capture = json.loads(record.read_text())
    assert capture["readings"] < 500
    assert [site["made"] for site in capture["accounts"] if site["kind"] == "stream"] == [2000]
    assert [(item["count"], item["bytes"]) for item in ran.items("handle")] == [(2000, 4000 * MIB)]


def test_the_handles_that_were_not_priced_count_towards_the_peak_of_their_gpu(leakcov):
    body = "start(); alloc(1000 * MIB); start(1); streams = [made('cuStreamCreate', 0) for _ in range(500)]"
    ran = leakcov.audit(body, "--fail-on", "peak", "--max-peak", "1001MiB", env={"DOUBLE_BUSY": "1"})
    peaks = [device["peak_bytes"] for device in ran.result["devices"]]
    assert peaks == [1000 * MIB, pytest.approx(1000 * MIB, rel=0.001)]
    assert (ran.result["peak_bytes"], ran.status) == (sum(peaks), 0)


def test_a_peak_of_handles_that_were_not_priced_is_over_its_budget(leakcov):
    body = "start(); streams = [made('cuStreamCreate', 0) for _ in range(500)]"
    ran = leakcov.audit(body, "--fail-on", "peak", "--max-peak", "900MiB", env={"DOUBLE_BUSY": "1"})
    assert (ran.result["peak_bytes"], ran.status) == (pytest.approx(1000 * MIB, rel=0.001), 1)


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
    kept, buffer = [], __import__("mmap").mmap(-1, 32 * MIB, flags=2)
    for i in range(400):
        {}
        copy(), time.sleep(0.001)
"""


def test_the_programs_own_heap_rising_with_each_call_is_accumulation(leakcov):
    ran = leakcov.audit(HOST_LOOP.format("kept.append(b'x' * (65536 + i % 2))"))
    assert ([item["space"] for item in ran.items("accumulation")], ran.status) == (["host"], 0)


FULL_TIMELINE = "time.sleep(1); [cuda.cuGreenCtxDestroy(made('cuGreenCtxCreate', None, 0, 0)) for _ in range(300)]"


@pytest.mark.parametrize("before", ["pass", FULL_TIMELINE], ids=["at once", "after a long set-up"])
def test_host_growth_is_found_in_a_loop_that_is_over_in_milliseconds(leakcov, before):
    ran = leakcov.audit(f"""
        start(); {before}
        kept = [(b'x' * (65536 + i % 2), copy()) for i in range(400)]
    """)
    (growth,) = (item for item in ran.items("accumulation") if item.get("space") == "host")
    assert growth["bytes"] == pytest.approx(400 * 65536, rel=0.1)


@pytest.mark.parametrize(
    "step", ["kept += [b'x' * (MIB + i)] * (i < 50)", "buffer[i * 65536 : (i + 1) * 65536] = b'x' * 65536"]
)
def test_a_plateau_or_a_buffer_being_filled_is_not_host_growth(leakcov, step):
    assert leakcov.audit(HOST_LOOP.format(step)).items("accumulation") == []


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
    assert [item["space"] for item in ran.items("accumulation")] == ["host"]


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
    assert (ran.items("leak")[0]["rate"], ran.result["program"], ran.status) == ("1 GiB per step", "failed", 1)
