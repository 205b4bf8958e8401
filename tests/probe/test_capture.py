"""What the real probe writes into the capture, driven through the driver double."""

import random

import pytest

from tests.support import MIB, compile_c


def test_the_peak_has_the_paths_that_held_it_and_can_be_a_budget(leakcov):
    body = """
        start()
        weights = alloc(10 * MIB)
        free(alloc(40 * MIB))
        scratch = [alloc(20 * MIB) for _ in range(3)]
        stream, pinned = made("cuStreamCreate", 0), made("cuMemHostAlloc", c_size_t(500 * MIB), 0)
        [free(block) for block in (weights, pinned, *scratch)], cuda.cuStreamDestroy_v2(stream)
        free(alloc(64 * MIB))
    """
    ran = leakcov.audit(body, "--max-peak", "72MiB")
    shares = [(share["bytes"] // MIB, share["count"], share["path"][-1]) for share in ran.result["peak_paths"]]
    assert shares == [(60, 3, "<module> (app.py:5)"), (10, 1, "<module> (app.py:3)"), (2, 1, "<module> (app.py:6)")]
    assert (ran.result["peak_bytes"], ran.status) == (72 * MIB, 0)
    over = leakcov("report", "out", "--out", "again", "--max-peak", "71MiB")
    assert (over.status, over.junit["the peak is within its budget"], over.result["program"]) == (1, "failure", "ok")
    assert "app.py:5" in (over.out / "junit.xml").read_text()


def test_local_memory_counts_towards_the_peak_and_a_reset_ends_what_was_held(leakcov):
    body = "for _ in range(3): start(), launch(stack=8192), alloc(2 * MIB), cuda.cuDevicePrimaryCtxRelease_v2(0)"
    assert leakcov.audit(body).result["peak_bytes"] == 1850 * MIB


@pytest.mark.parametrize("look_ups", [0, 1, 3])
def test_each_module_has_its_own_price_even_if_it_is_loaded_lazily(leakcov, look_ups):
    ran = leakcov.audit(f"""
        start()
        def load(mib):
            module = made("cuLibraryLoadData", c_size_t(mib * MIB), *[None, None, 0] * 2)
            launched = kernel = made("cuLibraryGetKernel", module, b"k")
            for _ in range({look_ups}):
                launched = made("cuKernelGetFunction", kernel)
            cuda.cuLaunchKernel(launched, 1, 1, 1, 1, 1, 1, 0, None, None, None)
            return module
        for mib in (2, 512, 2, 2):
            module = load(mib)
            mib == 512 or cuda.cuLibraryUnload(module)
    """)
    assert [(item["class"], item["bytes"], item["count"]) for item in ran.result["items"]] == [("handle", 512 * MIB, 1)]


def test_a_failed_allocation_is_marked(leakcov):
    ran = leakcov.audit("start(); alloc(100 << 30)")
    assert (ran.status, "ran out of memory in cuMemAlloc at app.py:2, asking for 100 GiB" in ran.stderr) == (3, True)


def test_a_server_that_runs_no_kernel_still_grows(leakcov):
    ran = leakcov.audit("start()\nwhile True: alloc(2 * MIB), time.sleep(0.02)", "--duration", "2")
    assert ([item["rate"][-8:] for item in ran.items("accumulation")], ran.status) == (["per hour"], 1)


@pytest.mark.parametrize("seed", range(4))
def test_the_lines_of_a_random_program_add_up_to_the_meter(leakcov, seed):
    chance, steps, live, hidden, peak = random.Random(seed), ["start(); things = {}"], {}, 0, 0
    makers = {
        "alloc({size})": "free",
        "made('cuMemAllocAsync', c_size_t({size}), None)": "(lambda block: cuda.cuMemFreeAsync(block, None))",
        "made('cuStreamCreate', 0)": "cuda.cuStreamDestroy_v2",
    }
    for number in range(300):
        if live and chance.random() < 0.4:
            gone = chance.choice(sorted(live))
            steps.append(f"{live.pop(gone)[0]}(things[{gone}]); launch()")
        elif chance.random() < 0.05:
            steps.append("made('cuMemCreate', c_size_t(2 * MIB), (ctypes.c_int * 8)(1, 0, 1), c_uint64(0))")
            hidden += 2 * MIB
        else:
            maker = chance.choice(sorted(makers))
            size = 2 * MIB * (chance.randint(1, 9) if "size" in maker else 1)
            steps.append(f"things[{number}] = {maker.format(size=size)}")
            live[number] = makers[maker], size
            peak = max(peak, sum(size for _, size in live.values()))
    result = leakcov.audit("\n".join(steps), "--disable-hook", "cuMemCreate").result
    held = sum(size for _, size in live.values())
    tables = sum(item["bytes"] for item in result["items"] if item["class"] == "overhead")
    assert (sum(item["bytes"] for item in result["items"]) - tables, result["peak_bytes"]) == (held, peak)
    assert (result["measured_bytes"], result["unexplained_bytes"] + tables) == (held + hidden, hidden)
    assert tables <= held // 4096


NATIVE = """#include <cuda.h>
int main(int argc, char **argv)
{
    CUcontext context; CUlibrary library; CUkernel kernel; CUdeviceptr block;
    cuInit(0), cuDevicePrimaryCtxRetain(&context, 0), cuCtxSetCurrent(context);
    if (*argv[1] == 'b') cuMemAlloc(&block, 1 << 20);
    if (*argv[1] != 'c') return 0;
    cuLibraryLoadData(&library, (void *)(64L << 20), 0, 0, 0, 0, 0, 0), cuLibraryGetKernel(&kernel, library, "k");
    return cuLaunchKernel((CUfunction)kernel, 1, 1, 1, 1, 1, 1, 0, 0, 0, 0);
}
"""


@pytest.mark.parametrize(("loses", "with_names", "without"), [("nothing", 0, 0), ("block", 1, 1), ("code", 1, 3)])
def test_without_addr2line_no_verdict_depends_on_the_missing_names(leakcov, built, loses, with_names, without):
    (leakcov.folder / "app.c").write_text(NATIVE)
    app = compile_c(leakcov.folder / "app", leakcov.folder / "app.c", f"-L{built / 'doubles'}", "-lcuda")
    words = "audit", "--no-tool", "--out", "out", "--", app, loses
    assert leakcov(*words).status == with_names
    ran = leakcov(*words, env={"PATH": str(leakcov.folder)})
    assert (ran.status, "addr2line gave no names or lines for app" in ran.stderr) == (without, True)
