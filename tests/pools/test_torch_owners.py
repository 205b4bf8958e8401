"""PyTorch's pinned pool, its graphs' private pools, and the remedy for a reserve."""

import pytest

from tests.support import MIB, ROOT

PINS = """
    from collections import deque
    ctypes.CDLL("libtorch_cuda.so"); target, kept = alloc(64 * MIB), deque(maxlen={bound})
    for step in range(40):
        kept.append(Pinned((1 + step % 4) * MIB))
        cuda.cuMemcpyAsync(*(c_uint64(each) for each in words({ends})[:2]), c_size_t(4), None)
    free(target)
"""


def test_pinned_tensors_that_pile_up_have_their_line_and_holder(pooled):
    ran = pooled(PINS.format(bound=None, ends="target, kept[-1]"))
    (pile,) = ran.items("growth")
    assert (pile["site"], pile["space"], pile["bytes"]) == ("app.py:6", "host", 100 * MIB)
    assert pile["held_by"] == "kept in app.py (deque, 40 pinned tensors)"
    assert sum(item["bytes"] for item in ran.result["items"]) == 100 * MIB


def test_a_pinned_pool_that_grows_around_a_window_passes(pooled):
    ran = pooled(PINS.format(bound=2, ends="target, kept[-1]"))
    assert (ran.status, [pool["space"] for pool in ran.result["pools"] if "space" in pool]) == (0, [])


def test_results_that_are_copied_to_pinned_memory_may_be_read_by_the_host(pooled):
    ran = pooled(PINS.format(bound=None, ends="kept[-1], target"))
    assert (ran.status, [item["site"] for item in ran.items("accumulation")]) == (0, ["app.py:6"])


GRAPHS = """
    Tensor(); stream = made("cuStreamCreate", 0); kept, nodes = [], made("cuGraphCreate", 0)
    for job in range(8):
        cuda.cuStreamBeginCapture_v2(stream, 0)
        allocator.reserve(32 * MIB); Tensor(); launch()
        {}
        launch()
    cuda.cuStreamDestroy_v2(stream)
"""
FINISH = "cuda.cuStreamEndCapture(stream, byref(c_void_p())); graph = made('cuGraphInstantiateWithFlags', nodes, 0)"


@pytest.mark.parametrize("end", [f"{FINISH}; kept.append(graph)", "cuda.cuStreamEndCapture(stream, None)"])
def test_the_pools_of_graphs_that_pile_up_or_failed_are_growth(pooled, end):
    ran = pooled(GRAPHS.format(end))
    (pile,) = (item for item in ran.items("growth") if item["kind"] == "private-pool")
    assert (pile["site"], pile["bytes"]) == ("app.py:6", 256 * MIB)
    assert "expandable" not in ran.said


def test_the_pools_of_graphs_that_are_gone_are_cache(pooled):
    ran = pooled(GRAPHS.format(f"{FINISH}; cuda.cuGraphExecDestroy(graph)"))
    assert (ran.status, ran.items("growth")) == (0, []), ran.said
    assert "expandable" not in ran.said


def test_a_reserve_that_is_split_among_streams_has_a_remedy_of_its_own(pooled):
    ran = pooled("""
        ctypes.CDLL("libtorch_cuda.so")
        for step in range(30):
            allocator.use_stream(step); allocator.reserve(8 * MIB); Tensor()
            launch(); cuda.cuCtxSynchronize()
    """)
    (note,) = ran.result["notes"]
    assert "use fewer streams" in note
    assert "expandable" not in note


def test_an_installed_application_has_its_own_lines_and_holder(pooled, leakcov):
    script = leakcov.script(pooled.script("import myapp.engine"))
    package = leakcov.folder / "site-packages/myapp"
    package.mkdir()
    (package / "engine.py").write_text(
        "import torch; from fake_cuda import *; from fake_torch import *; start()\n"
        "KEPT = [(Tensor(), launch())[0] for _ in range(20)]\n"
    )
    (package / "__main__.py").write_text("import myapp.engine\n")
    ran = leakcov(
        "audit", "--out", leakcov.out, "--", script[0], "-m", "myapp", env={"PYTHONPATH": f"{ROOT}:{package.parent}"}
    )
    (pile,) = ran.items("growth")
    assert pile["held_by"] == "KEPT in engine.py (list, 20 tensors)"
    assert pile["path"][-2:] == ["<module> (engine.py:2)", "<module> (__main__.py:1)"]
