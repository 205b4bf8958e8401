"""Whose line, which library and which owner a hand-made stack shows."""

import pytest

from harness.judge.memory.libraries import NVHPC
from harness.judge.memory.origins import read_origins, source_lines
from harness.model.records import Frame
from tests.captures import MIB
from tests.handmade import at

CUDART = Frame("/bin/app", 1, "cudaMalloc")
TORCH = Frame("/v/site-packages/torch/lib/libc10_cuda.so", 1)
CUPY = Frame("/v/site-packages/cupy/cuda/memory.so", 1)
CUPY_API = Frame("/v/site-packages/cupy_backends/cuda/api/runtime.so", 1)
PYTHON = Frame("/usr/bin/python3.12", 1)
NVC = Frame("/opt/hpc/lib/libaccdevice.so", 1, "__pgi_uacc_cuda_alloc")


def gomp(function):
    return Frame("/lib/libgomp.so.1", 1, function)


def origin(p, *stack, python=(), unnamed=(), **fields):
    indices = [p.frames.setdefault(frame, len(p.frames)) for frame in python]
    p.site(*stack, python_stack=indices, **fields)
    return read_origins(p.capture(unnamed=list(unnamed)))[-1]


ENTRIES = {
    "the driver itself": ([], None, None, None),
    "a static runtime": ([Frame("/bin/app", 2, "libcudart_static_4f"), CUDART], "CUDA runtime", "cudaMalloc", None),
    "a nameless runtime": ([Frame("/bin/app", 2, "__cudart12")], "CUDA runtime", None, None),
    "a template": ([Frame("/bin/app", 1, "cudaError cudaMalloc<int>(int**)")], "CUDA runtime", "cudaMalloc", None),
    "Thrust": ([CUDART, Frame("/bin/app", 2, "f", "/cuda/include/thrust/x.h", 1)], "CUDA runtime", "cudaMalloc", None),
    "a library": ([CUDART, Frame("/l/libcublas.so.13", 1, "cublasCreate_v2")], "cuBLAS", "cublasCreate", None),
    "a static library": ([Frame("/bin/app", 3, "pncclCommInitAll")], "NCCL", "ncclCommInitAll", None),
    "a framework": ([CUDART, TORCH], "PyTorch", None, "PyTorch"),
    "a library under it": ([Frame("/l/libcublas.so.13", 1), TORCH], "PyTorch", None, "PyTorch"),
    "an extension under it": ([Frame("/v/site-packages/my_op/e.so", 1), TORCH], "PyTorch", None, None),
    "CuPy's pool": ([CUPY_API, CUPY], "CuPy", None, "CuPy"),
    "CuPy's plain call": ([CUPY_API], "CuPy", None, None),
    "an OpenACC directive": ([gomp("GOACC_enter_data")], "libgomp", "acc enter data", None),
    "a data region": ([gomp("GOACC_data_start")], "libgomp", "acc data", None),
    "an alias": ([gomp("acc_present_or_copyin")], "libgomp", "acc_copyin", None),
    "libgomp's own": ([gomp("GOACC_parallel_keyed")], "libgomp", "acc parallel", "libgomp"),
    "nvc's pool": ([NVC], "NVIDIA OpenACC runtime", None, "NVIDIA OpenACC runtime"),
    "acc_malloc": ([NVC, Frame(NVC.module, 2, "acc_malloc")], "NVIDIA OpenACC runtime", "acc_malloc", NVHPC),
    "CUDA Fortran": (
        [CUDART, Frame("/l/libcudafor.so", 1, "pgf90_dev_alloc04")],
        "CUDA Fortran",
        "pgf90_dev_alloc04",
        None,
    ),
    "nvc's omp_target_alloc": ([Frame("/l/libnvomp.so", 1, "omp_target_alloc")], NVHPC, "omp_target_alloc", None),
    "nvc's OpenMP mapping": ([NVC, Frame("/l/libnvomp.so", 1)], NVHPC, None, NVHPC),
    "MPI's own": ([Frame("/l/libmpi.so.40", 1, "PMPI_Sendrecv")], "MPI", "PMPI_Sendrecv", "MPI"),
    "nvc's, linked statically": (
        [Frame("/bin/app", n, name) for n, name in enumerate(("get_block", NVC.function, "acc_malloc"))],
        NVHPC,
        None,
        NVHPC,
    ),
}


@pytest.mark.parametrize(("inner", "library", "call", "owner"), ENTRIES.values(), ids=ENTRIES)
def test_how_the_program_entered_the_driver(p, inner, library, call, owner):
    found = origin(p, *inner, at(4, "alloc(int)"), 9, Frame("/lib/libc.so.6", 1), Frame("/bin/app", 5, "_start"))
    assert (found.library, found.call, found.owner, found.api) == (library, call, owner, "cuMemAlloc")
    assert (found.path, found.site, found.function) == (("alloc (app.c:4)", "main (app.c:9)"), "app.c:4", "alloc")
    assert (source_lines(found), found.unsure) == ({"app.c:4", "app.c:9"}, False)


def test_a_launch_is_the_callers_and_not_the_kernels_stub(p):
    stub = Frame("/bin/app", 1, "__device_stub__Z4fillPf", "/src/app.cu", 1)
    assert origin(p, stub, at(2, "fill(float*)"), 9).path == ("main (app.c:9)",)


def test_a_python_path_is_the_users_own_items_and_ends_at_the_interpreter(p):
    python = [Frame("", 0, "forward", "/v/site-packages/torch/nn.py", 3), Frame("", 0, "<module>", "/src/t.py", 8)]
    found = origin(p, CUDART, Frame("/src/ext.so", 16), PYTHON, at(1), python=python)
    assert (found.path, found.call, len(found.frames)) == (("<module> (t.py:8)",), None, 4)


def test_a_program_that_is_all_installed_code_has_its_own_frames(p):
    python = [Frame("", 0, name, f"/v/site-packages/tool/{name}.py", 3) for name in ("inner", "main")]
    assert origin(p, TORCH, PYTHON, python=python).path == ("inner (inner.py:3)", "main (main.py:3)")


@pytest.mark.parametrize(
    ("stack", "kind", "unsure"),
    [([], "device", False), ([], "library", True), ([gomp("")], "device", True)],
)
def test_without_names_only_what_depends_on_them_is_unsure(p, stack, kind, unsure):
    frames = [*stack, Frame("/bin/app", 16)]
    assert origin(p, *frames, kind=kind, unnamed=["/bin/app"]).unsure == unsure
    assert not origin(p, *frames, kind=kind, unnamed=["/lib/other.so"]).unsure


def test_a_site_with_no_stack_is_unsure(p):
    assert origin(p, stackless=True).unsure


def test_a_mapping_is_the_programs_leak_and_is_taken_out_of_the_runtimes_pool(p):
    p.make(66 * MIB, NVC, 5), p.make(MIB, NVC, 5, kind="pinned"), p.make(64 * MIB, NVC, 6, kind="acc-mapping")
    assert p.summary() == {"leak acc-mapping": 64, "retained device": 2, "retained pinned": 1}
    assert [item.parts[0].is_leak for item in p.items("retained")] == [True, False]
    assert [item.parts[0].is_leak for item in p.items("retained", stopped=True)] == [False, False]


@pytest.mark.parametrize(
    ("symbol", "name"),
    [("MAIN__", "main program"), ("__state_MOD_grow", "state::grow"), ("_QMstatePgrow", "state::grow")],
)
def test_fortran_procedures_have_their_source_names(p, symbol, name):
    assert origin(p, at(4, symbol)).path == (f"{name} (app.c:4)",)
