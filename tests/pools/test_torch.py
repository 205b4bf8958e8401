"""PyTorch's pool, through the real probe and hand-made libraries with PyTorch's names."""

import sys

import pytest

from tests.support import MIB

LOOP = """
    Tensor(512 * MIB)
    weights, kept = Tensor(8 * MIB), []
    for step in range(50):
        output = Tensor(2 * MIB)
        launch()
        {}
"""
KEEPS, DROPS = LOOP.format("kept.append(output)"), LOOP.format("pass")


def test_a_pile_inside_a_warm_pool_is_named_with_its_holder(pooled):
    ran = pooled(KEEPS)
    (pile,) = ran.items("growth")
    assert (ran.status, pile["site"], pile["bytes"], pile["allocator"]) == (1, "app.py:6", 100 * MIB, "PyTorch")
    assert pile["held_by"] == "kept in app.py (list, 50 tensors)"
    for text in (ran.said, (ran.out / "junit.xml").read_text(), (ran.out / "report.html").read_text()):
        assert pile["held_by"] in text


def test_no_byte_of_a_pool_counts_twice_and_our_sum_is_pytorchs(pooled):
    ran = pooled(KEEPS)
    (pool,) = ran.result["pools"]
    assert pool["used_bytes"] == pool["counter_bytes"] == 108 * MIB
    assert sum(item["bytes"] for item in ran.result["items"]) == pool["reserved_bytes"] == ran.result["peak_bytes"]
    assert sum(share["bytes"] for share in ran.result["peak_paths"]) == ran.result["peak_bytes"]
    assert ran.result["peak_paths"][0]["call"] == "tensor"


def test_what_is_merely_held_at_exit_is_a_working_set(pooled):
    ran = pooled(DROPS)
    assert (ran.status, ran.result["program_reason"]) == (0, "nothing leaked")
    assert "10 MiB of it is a working set" in ran.items("retained")[0]["cause"]


def test_a_pile_that_a_function_drops_on_its_return_is_growth(pooled):
    ran = pooled("""
        def main():
            kept = []
            for step in range(50):
                kept.append(Tensor())
                launch()
        main()
    """)
    (pile,) = ran.items("growth")
    assert (pile["bytes"], pile["released"]) == (50 * MIB, True)


def test_a_small_pile_shows_beside_a_large_working_set_from_the_same_line(pooled):
    ran = pooled("""
        kept = []
        for step in range(30):
            activations = [(Tensor(), launch())[0] for layer in range(48)]
            kept.append(activations[7])
            launch(); cuda.cuCtxSynchronize()
    """)
    (pile,) = ran.items("growth")
    assert pile["bytes"] == pytest.approx(30 * MIB, rel=0.1)


def test_a_ring_of_tensors_is_bounded(pooled):
    ran = pooled("""
        ring = [None] * 40
        for step in range(100):
            ring[step % 40] = Tensor()
            launch(); cuda.cuCtxSynchronize()
    """)
    assert ran.status == 0


def test_the_tool_is_blind_to_a_pile_but_has_not_missed_it(pooled):
    assert pooled(KEEPS, tool="honest").result["finding"] == "blind-spot"


def test_a_pool_whose_counter_disagrees_is_opaque(pooled):
    ran = pooled(KEEPS.replace("launch()", "launch(); allocator.made_silently(512)"))
    assert (ran.status, ran.items("growth")) == (3, [])
    assert "PyTorch's pool holds 532 MiB, and leakcov cannot see into it: its own counter" in ran.result["reason"]
    assert "PYTORCH_NO_CUDA_MEMORY_CACHING=1" in ran.result["reason"]


def test_a_suppression_accepts_an_opaque_pool(pooled):
    rule = '[[rule]]\nlibrary = "PyTorch"\nclass = "retained"\nmax_bytes = "1GiB"\nreason = "Known."'
    (pooled.leakcov.folder / "rules.toml").write_text(rule)
    body = KEEPS.replace("launch()", "launch(); allocator.made_silently(512)")
    assert pooled(body, "--suppressions", "rules.toml").status == 0


def test_blocks_that_go_round_the_hook_are_judged_by_their_outer_size(pooled):
    ran = pooled(LOOP.format("allocator.made_uncached(4 * MIB)"))
    assert (ran.status, [item["site"] for item in ran.items("growth")]) == (1, ["app.py:8"])
    assert "used_bytes" not in ran.result["pools"][0]


@pytest.mark.parametrize(("frees", "grown"), [(True, []), (False, [120 * MIB])])
def test_without_the_cache_each_block_is_a_tensor(pooled, frees, grown):
    body = f"""
        for step in range(30):
            block = allocator.made_uncached(4 * MIB)
            launch()
            if {frees}: allocator.released_uncached(c_void_p(block))
    """
    ran = pooled(body, env={"PYTORCH_NO_CUDA_MEMORY_CACHING": "1"})
    assert [(item["kind"], item["bytes"]) for item in ran.items("growth")] == [("tensor", size) for size in grown]
    assert ran.result["pools"][0]["used_bytes"] == sum(grown)


def backward_passes(pooled, more_parameters):
    """`more_parameters` ends the mangled name of Engine::execute. PyTorch 2.16 has one more bool there."""
    pooled.rebuild(("torch_cpu", "torch_python"), f'-DMORE_PARAMETERS="{more_parameters}"')
    return pooled("""
        engine = ctypes.CDLL("libtorch_python.so"); Tensor(512 * MIB)
        for step in range(30):
            launch()
            engine.backward()
    """)


@pytest.mark.parametrize("more_parameters", ["", "b"], ids=["2.15", "2.16"])
def test_a_gradient_names_the_line_that_called_backward(pooled, more_parameters):
    ran = backward_passes(pooled, more_parameters)
    assert [(item["site"], item["bytes"]) for item in ran.items("growth")] == [("app.py:6", 120 * MIB)]


def test_a_hook_that_does_not_bind_says_so_and_accuses_nobody(pooled):
    ran = backward_passes(pooled, "PKc")
    assert (ran.status, ran.items("growth"), "PyTorch" in ran.result["reason"]) == (3, [], True)


def test_workspaces_are_pytorchs_own(pooled):
    ran = pooled("""
        blas = ctypes.CDLL("libtorch_cuda.so"); Tensor(512 * MIB)
        for stream in range(12):
            blas.multiply_on_a_new_stream()
            launch(); copy(); cuda.cuCtxSynchronize()
    """)
    assert (ran.status, ran.result["pools"][0]["used_bytes"]) == (0, 12 * 32 * MIB)


def test_a_reserve_that_rises_over_flat_contents_is_a_note(pooled):
    ran = pooled("""
        for step in range(30):
            allocator.reserve(8 * MIB); Tensor()
            launch(); cuda.cuCtxSynchronize()
    """)
    (note,) = ran.result["notes"]
    assert ran.status == 0
    assert "fragmentation: PyTorch's reserve rose by 239 MiB" in note
    assert "expandable_segments" in note


@pytest.mark.parametrize(
    ("body", "status", "cause"),
    [
        (KEEPS.replace("512", "1") + "    allocator.refuse(32 * MIB); raise MemoryError", 1, "The cause is a leak"),
        ("held = Tensor(900 * MIB); launch(); allocator.refuse(64 * MIB); raise MemoryError", 3, "working set is too"),
        ("Tensor(900 * MIB); held = Tensor(); allocator.refuse(64 * MIB); raise MemoryError", 3, "is fragmentation"),
        ("held = Tensor(); allocator.refuse(64 * MIB); launch()", 0, "asking for 64 MiB, and went on"),
    ],
)
def test_a_failed_allocation_is_explained(pooled, body, status, cause):
    ran = pooled(body)
    assert ran.status == status
    assert cause in ran.said
    assert "free in the pool but in pieces" in ran.said


def test_a_worker_of_torchrun_is_named_by_its_rank(pooled, leakcov):
    worker = leakcov.script(pooled.script(LOOP.format("kept += [output] * int(os.environ['RANK'])")))
    launcher = f"""
        import os, subprocess
        for rank in "01":
            subprocess.run({worker}, env=os.environ | dict(RANK=rank, LOCAL_RANK=rank))
    """
    ran = leakcov("audit", "--no-tool", "--out", leakcov.out, "--", sys.executable, "-c", f"if 1:{launcher}")
    assert [item["process"] for item in ran.items("growth")] == ["rank 1"]


def test_the_probes_memory_is_flat_over_many_steps(pooled):
    def scratch_bytes(steps):
        ran = pooled(f"for step in range({steps}): Tensor(); launch()")
        (capture,) = ran.out.glob("records/audit/**/process-0.json")
        return int(capture.read_text().partition('"scratch_bytes":')[2].partition(",")[0])

    assert scratch_bytes(50_000) <= scratch_bytes(5_000) + 16384


MODEL = """
    def in_torch(file, source):
        space = dict(globals()); exec(compile(source, "/site-packages/torch/" + file, "exec"), space); return space
    layer = "(Tensor(), launch(), cuda.cuCtxSynchronize())[0]"
    model = in_torch("nn/modules/linear.py", f"def __init__(): return [{{layer}} for _ in range(12)]")["__init__"]
    forward = in_torch("nn/modules/module.py", f"def _call_impl(): return [{{layer}} for _ in range(12)]")["_call_impl"]
    Tensor(2048 * MIB); kept = []
    {}
"""


@pytest.mark.parametrize(
    ("work", "mib"),
    [
        ("kept += model(), forward()", 0),
        ("kept += [model()]; [forward() and None for _ in range(2)]", 0),
        ("weights = model(); kept += [forward() for _ in range(6)]", 72),
        ("kept += [(model(), forward())[0] for _ in range(6)]", 72),
    ],
    ids=["one pass", "a short run", "passes pile up", "a model for each pass"],
)
def test_a_models_layers_are_no_pile_but_many_models_or_passes_are(pooled, work, mib):
    assert sum(item["bytes"] for item in pooled(MODEL.format(work)).items("growth")) == mib * MIB


def test_the_holder_is_the_piles_though_a_larger_working_set_shares_its_line(pooled):
    ran = pooled("""
        def step(): launch(); return [Tensor() for _ in range(151)]
        history = []
        for _ in range(100):
            *state, output = step()
            history.append(output)
            gradients = [Tensor() for _ in range(4)]
    """)
    assert [item["held_by"] for item in ran.items("growth")] == ["history in app.py (list, 100 tensors)"]


@pytest.mark.parametrize(("bound", "status"), [(None, 1), (1000, 0)])
def test_a_holder_that_declares_a_bound_turns_growth_into_accumulation(pooled, bound, status):
    ran = pooled(KEEPS.replace("8 * MIB), []", f"8 * MIB), __import__('collections').deque(maxlen={bound})"))
    assert (ran.status, len(ran.items("accumulation"))) == (status, 1 - status)
