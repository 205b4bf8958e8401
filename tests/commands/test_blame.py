"""Whose fault a finding is: the program's, the tool's, the driver's or a library's."""

import pytest

from tests.commands.test_evidence import START
from tests.support import MIB

HIT = 'Program hit {} (error {}) due to "it" on CUDA API call to {}.\\n'
FRAME = "    Saved host backtrace up to driver entry point at error\\n        Host Frame: main in a.cu:9 [0x1] in a\\n"
GREEN = "start()\nfor _ in range(16): cuda.cuGreenCtxDestroy(made('cuGreenCtxCreate', None, 0, 0))"


def reproducer(leakcov, body):
    text = f"#include <cuda.h>\nint main(void) {{ {START}\n{body}\nreturn 0; }}\n"
    (leakcov.folder / "repro.c").write_text(text)
    return "repro.c"


def reports(leakcov):
    said = leakcov("evidence", "out", "--out", "bundles")
    return said, [path.read_text() for path in leakcov.folder.glob("bundles/*/report.md")]


def test_a_double_free_fails_an_audit_with_no_tool_at_its_line(leakcov):
    ran = leakcov.audit("start(); block = alloc(MIB); free(block)\nfree(block); free(block); free(c_uint64(0))")
    (error,) = ran.result["memory_errors"]
    assert (ran.status, error["site"], error["count"]) == (1, "app.py:3", 2)
    assert "2 x Free of memory that is not allocated in cuMemFree at app.py:3" in (ran.out / "junit.xml").read_text()


def test_a_live_block_that_a_free_refuses_is_no_memory_error(leakcov):
    body = "start(); block = alloc(MIB); os.putenv('DOUBLE_FREES_FAIL', '1'); free(block)"
    assert leakcov.audit(f"{body}; os.unsetenv('DOUBLE_FREES_FAIL'); free(block)").status == 0


@pytest.mark.parametrize(
    ("call", "status", "words"),
    [
        (("cudaErrorInvalidValue", 1, "cudaFree"), 1, "not allocated in cudaFree at a.cu:9"),
        (("cudaErrorInvalidValue", 1, "cudaMemcpy"), 0, "may have expected: 2 x cudaMemcpy (cudaErrorInvalidValue)"),
    ],
)
def test_of_the_calls_that_fail_under_the_tool_only_a_bad_free_fails_the_program(leakcov, call, status, words):
    ran = leakcov.audit(f"start(); open('told', 'w').write('{HIT.format(*call)}{FRAME}' * 2)", tool="honest")
    assert (ran.status, words in ran.stderr, words in (ran.out / "junit.xml").read_text()) == (status, True, True)


def test_a_flood_of_invalid_accesses_ends_the_tools_pass_and_blames_the_program(leakcov):
    ran = leakcov.run(reproducer(leakcov, ""), "--write-baseline", "known.toml", tool="floods")
    assert (ran.status, ran.result["tool_crashed"], ran.result["fault"]) == (1, False, None)
    assert ran.stdout.splitlines()[1].startswith("FAIL own/repro: the program has a memory error: ")
    said, written = reports(leakcov)
    assert (said.status, written, "Invalid __local__ read" in said.stdout) == (3, [], True)


def test_no_miss_is_filed_while_the_program_frees_wrongly(leakcov):
    ran = leakcov.run(reproducer(leakcov, "cuMemAlloc(&p, 1 << 21); cuMemFree(p + 1);"))
    assert (ran.status, ran.result["finding"], reports(leakcov)[1]) == (1, "missed", [])
    assert "repro.c:3" in ran.stdout


@pytest.mark.parametrize("tool", [None, "honest"])
def test_what_the_driver_loses_is_filed_against_the_driver_with_or_without_a_tool(leakcov, tool):
    leakcov.audit(GREEN, tool=tool)
    (report,) = reports(leakcov)[1]
    assert report.startswith("# CUDA driver: Each cuGreenCtxCreate loses GPU memory")
    assert "compute-sanitizer" not in report + next(leakcov.folder.glob("bundles/*/reproduce.sh")).read_text()


@pytest.mark.parametrize(
    ("call", "title"),
    [
        ("nvrtcCreateProgram", "# Nothing to file"),
        ("nvrtcVersion", "# NVIDIA NVRTC: Memory grows with each call of nvrtcVersion"),
    ],
)
def test_a_library_is_blamed_only_for_a_call_that_hands_out_nothing(leakcov, pool_doubles, call, title):
    loop = (
        f"void *{call}(size_t); cuMemAlloc(&p, 1); for (int i = 0; i < 32; i++) {call}(1 << 20), cuMemsetD8(p, 0, 1);"
    )
    ran = leakcov.run(reproducer(leakcov, f"{loop} cuMemFree(p);"), "--library", pool_doubles / "libnvrtc.so.13")
    (report,) = reports(leakcov)[1]
    assert (ran.result["finding"], report.startswith(title)) == ("blind-spot", True)
    assert "resident host memory" in next(leakcov.folder.glob("bundles/*/reproduce.sh")).read_text()


def test_local_memory_gets_its_remedy_in_the_console_and_an_explanation(leakcov):
    source = reproducer(leakcov, "cuCtxSetLimit(CU_LIMIT_STACK_SIZE, 8192);")
    assert "cudaDeviceSetLimit(cudaLimitStackSize, 0)" in leakcov.run(source).stdout
    said, (report,) = reports(leakcov)
    assert (report.startswith("# Nothing to file: "), "has 0 bugs to file" in said.stdout) == (True, True)
    assert "cudaDeviceSetLimit(cudaLimitStackSize, 0)" in report
    assert "The reproducer repro.c" not in report


def test_a_right_answer_says_what_was_not_tried(leakcov):
    leakcov.run(reproducer(leakcov, "cuMemAlloc(&p, 1 << 21);"), env={"TOOL_REPORTS": str(2 * MIB)})
    said, written = reports(leakcov)
    assert (said.status, written) == (0, [])
    for words in ("tried: compute-sanitizer 2099.1.0", "does not refute", "cuda-memcheck", "leakcov versions"):
        assert words in said.stdout
