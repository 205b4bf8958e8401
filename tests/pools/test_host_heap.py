"""The C heap inside CUDA's libraries, through the real probe and a hand-made NVRTC."""

import pytest

from tests.support import MIB

JOBS = """
    nvrtc = ctypes.CDLL("libnvrtc.so.13"); nvrtc.nvrtcCreateProgram.restype = c_void_p; free(alloc(MIB)); kept = []
    for job in range({jobs}):
        kept.append(c_void_p(nvrtc.nvrtcCreateProgram({size})))
        nvrtc.nvrtcCompileProgram(job * 4096)
        launch()
        {then}
    {end}
"""
DESTROY = "nvrtc.nvrtcDestroyProgram(kept.pop())"


def jobs(pooled, *options, jobs=32, size=MIB, then="pass", end=""):
    return pooled(JOBS.format(jobs=jobs, size=size, then=then, end=end), *options)


@pytest.mark.parametrize("end", ["", f"while kept: {DESTROY}"], ids=["never freed", "freed at exit"])
def test_what_a_library_keeps_is_charged_to_the_users_call(pooled, end):
    ran = jobs(pooled, end=end)
    (item,) = ran.items("growth")
    assert (ran.status, item["site"], item["space"], item["library"]) == (1, "app.py:5", "host", "NVRTC")
    assert item["bytes"] == pytest.approx(31 * MIB, rel=0.05)
    assert ran.items("accumulation") == []


def test_small_losses_are_estimated_from_samples(pooled):
    (item,) = jobs(pooled, jobs=20_000, size=400).items("growth")
    assert item["bytes"] == pytest.approx(20_000 * 416, rel=0.5)


@pytest.mark.parametrize("then", [DESTROY, f"len(kept) > 8 and {DESTROY}"], ids=["destroyed", "a window"])
def test_ever_larger_temporaries_and_a_bounded_cache_pass(pooled, then):
    ran = jobs(pooled, jobs=400, then=then)
    assert (ran.status, ran.result["reason"]) == (0, "nothing leaked")


def test_fail_on_tells_host_growth_from_device_growth(pooled):
    assert jobs(pooled, "--fail-on", "device-growth").status == 0
    assert jobs(pooled, "--fail-on", "host-growth").status == 1


def test_the_programs_own_heap_passes_and_points_to_a_heap_profiler(pooled):
    ran = pooled("kept = [(launch(), bytearray(b'x' * 65536), time.sleep(0.001)) for _ in range(800)]")
    (item,) = ran.items("accumulation")
    assert (ran.status, item["space"], item["site"]) == (0, "host", None)
    assert "memray" in item["remedy"]
