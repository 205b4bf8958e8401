"""Pools of C and C++ programs: NVTX's real headers, LLVM's real runtime on the host, and a hand-made Kokkos."""

from pathlib import Path

import pytest

from harness.build.toolkit import find_toolkit
from tests.support import MIB, ROOT, compile_c, marked_line, require

HERE = Path(__file__).parent


@pytest.fixture
def audit(leakcov, built):
    def run(source, *arguments, flags=(), compiler="cc", tool=None, env=None):
        link = f"-L{built / 'doubles'}", "-Wl,--no-as-needed", "-lcuda", "-ldl"
        program = compile_c(leakcov.folder / "app", "-gdwarf-4", source, *flags, *link, compiler=compiler)
        choice = ["--tool", leakcov.tool(tool)] if tool else ["--no-tool"]
        return leakcov("audit", *choice, "--out", leakcov.out, "--", program, *arguments, env=env)

    return run


def arena(audit, mode, **keywords):
    return audit(HERE / "arena.c", mode, flags=[f"-I{find_toolkit().include('nvtx3/nvToolsExtMem.h')}"], **keywords)


def test_a_region_that_is_never_returned_is_a_leak_with_its_name_and_last_size(audit):
    ran = arena(audit, "lost", tool="honest")
    (leak,) = ran.items("leak")
    assert (leak["site"], leak["bytes"], leak["label"]) == (marked_line(HERE / "arena.c", "regions"), 3 * MIB, "halo")
    assert (ran.result["leaked_bytes"], ran.result["finding"]) == (0, "blind-spot")


def test_a_lost_region_of_a_lost_arena_counts_once(audit):
    assert [leak["bytes"] for leak in arena(audit, "arena-too").items("leak")] == [61 * MIB, 3 * MIB]


@pytest.mark.parametrize("mode", ["returned", "reset", "on-host"])
def test_regions_that_are_given_back_or_not_on_the_gpu_are_no_leak(audit, mode):
    assert arena(audit, mode).status == 0


def test_views_have_their_labels_and_lines_and_kokkos_keeps_its_own(audit):
    source = HERE / "views.cpp"
    ran = audit(source, compiler="c++")
    assert [(leak["label"], leak["site"], leak["bytes"]) for leak in ran.items("leak")] == [
        ("density <b>", marked_line(source, "density"), 32 * MIB),
        ("pressure", marked_line(source, "pressure"), 8 * MIB),
    ]
    assert [(item["allocator"], item["bytes"]) for item in ran.items("retained")] == [("Kokkos", 2 * MIB)]
    assert (ran.result["program"], ran.result["peak_bytes"]) == ("leaks", 106 * MIB)
    assert sum(share["bytes"] for share in ran.result["peak_paths"]) == 106 * MIB
    assert "density &lt;b&gt;" in (ran.out / "report.html").read_text()


def test_the_users_own_kokkos_tool_is_left_in_place(leakcov):
    ran = leakcov.audit("print(os.environ['KOKKOS_TOOLS_LIBS'])", env={"KOKKOS_TOOLS_LIBS": "theirs.so"})
    assert ran.stdout == "theirs.so\n"


STARTS_THE_DRIVER = """
#include <cuda.h>
__attribute__((constructor(1))) static void start(void)
{
    CUcontext context;
    cuInit(0), cuDevicePrimaryCtxRetain(&context, 0), cuCtxSetCurrent(context);
}
"""


@pytest.mark.parametrize(("mode", "lost"), [("small", [4096]), ("alloc", [16 * MIB]), ("fixed", [])])
def test_openmp_mappings_that_are_never_removed_are_leaks(audit, tmp_path, mode, lost):
    clang = require("clang-19")
    (tmp_path / "start.c").write_text(STARTS_THE_DRIVER)
    runtime = f"-Wl,--disable-new-dtags,-rpath,{Path(clang).resolve().parents[1] / 'lib'}"
    flags = [tmp_path / "start.c", "-fopenmp", "-fopenmp-targets=x86_64-pc-linux-gnu", runtime, "-w"]
    source = ROOT / "c_sources/reproducers/openmp/mappings.c"
    ran = audit(source, mode, flags=flags, compiler=clang, env={"OMP_TARGET_OFFLOAD": "MANDATORY"})
    assert [(leak["kind"], leak["bytes"]) for leak in ran.items("leak")] == [("omp-mapping", size) for size in lost]
    assert [pool["used_bytes"] for pool in ran.result["pools"]] == [sum(lost)]
    for leak in ran.items("leak"):
        assert "LEAK" in source.read_text().splitlines()[int(leak["site"].partition(":")[2]) - 1]


ARENAS = HERE / "arenas.cpp"


@pytest.mark.parametrize("linking", ["-pie", "-no-pie", "-rdynamic"])
@pytest.mark.parametrize("library", ["AMReX", "Umpire"])
def test_a_part_of_a_known_arena_is_lost_at_the_users_line(audit, library, linking):
    (leak,) = audit(ARENAS, library, compiler="c++", flags=[linking]).items("leak")
    assert (leak["site"], leak["bytes"], leak["allocator"]) == (marked_line(ARENAS, "part"), 40 * MIB, library)
    assert leak["rate"].startswith("2 MiB per step")


@pytest.mark.parametrize("library", ["AMReX", "Umpire", "plain"])
def test_an_arena_whose_parts_come_back_passes(audit, library):
    ran = audit(ARENAS, library, "fixed", compiler="c++")
    assert (ran.status, ran.result["reason"]) == (0, "nothing leaked")


def test_an_unknown_arena_that_fills_up_accumulates(audit):
    ran = audit(ARENAS, "plain", compiler="c++")
    (item,) = ran.items("accumulation")
    assert (ran.status, item["site"]) == (0, marked_line(ARENAS, "plain"))
    assert "a block that is being carved up" in ran.result["reason"]


def test_inline_functions_keep_their_file_under_dwarf_5(audit, tmp_path):
    (tmp_path / "field.h").write_text("struct Field { CUdeviceptr data; void make() { cuMemAlloc(&data, 64); } };")
    (tmp_path / "solver.cpp").write_text(
        '#include <cuda.h>\n#include "field.h"\nint main() { CUcontext context; cuInit(0);'
        " cuDevicePrimaryCtxRetain(&context, 0); cuCtxSetCurrent(context); Field().make(); }"
    )
    (leak,) = audit(tmp_path / "solver.cpp", compiler="c++", flags=["-gdwarf-5"]).items("leak")
    assert leak["path"] == ["Field::make (field.h:1)", "main (solver.cpp:3)"]
