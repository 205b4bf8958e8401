import os
import sys

import pytest

from harness.model.reasons import Why
from tests.support import MIB, compile_c, says

LEAKY = "start(); alloc(8 * MIB)"
TOOL_CASE = "the tool told the truth [compute-sanitizer 2099.1.0]"
COUNT_RUNS = "open('runs', 'a').write('x'); "


def test_the_program_and_the_tool_are_two_cases(leakcov):
    ran = leakcov.audit(LEAKY, tool="honest", env={"TOOL_REPORTS": str(8 * MIB)})
    assert ran.junit == {"the program does not leak": "failure", TOOL_CASE: "passed"}
    assert "peak 8 MiB, reported by the tool 8 MiB" in ran.stderr
    assert "runs once for each pass" in ran.stderr


def test_a_correct_program_passes(leakcov):
    ran = leakcov.audit("start(); free(alloc(8 * MIB))", tool="honest")
    assert (ran.status, ran.result["finding"], set(ran.junit.values())) == (0, "clean", {"passed"})


@pytest.mark.parametrize("options", [(), ("--no-tool",)])
def test_the_program_runs_once_though_a_tool_is_installed(leakcov, options):
    path = f"{leakcov.tool('honest').parent}:{leakcov.environment['PATH']}"
    leakcov.audit(COUNT_RUNS + LEAKY, *options, env={"PATH": path})
    assert (leakcov.folder / "runs").read_text() == "x"


def test_the_program_keeps_its_output_arguments_folder_and_path(leakcov):
    words = ["two words", "$(touch pwned)", "--out", "", "100%", "é;&", os.fsdecode(b"\xff")]
    program = leakcov.script("start(); print(ascii([sys.argv[1:], os.getcwd(), os.environ['PATH']]))")
    ran = leakcov("audit", "--out", "out", "--tool", leakcov.tool("honest"), "--", *program, *words)
    assert ran.stdout == ascii([words, str(leakcov.folder), leakcov.environment["PATH"]]) + "\n"
    assert (ran.status, (leakcov.folder / "pwned").exists()) == (0, False)


@pytest.mark.parametrize("source", ["pipe", "file"])
def test_each_pass_gets_the_same_input_and_between_runs_in_the_gaps(leakcov, source):
    text = "a line\n" * 40_000
    (leakcov.folder / "input").write_text(text)
    body = "start(); open('seen', 'a').write(f'{len(sys.stdin.read())} ')"
    between = f"{sys.executable} -c \"open('seen', 'a').write('| ')\""
    with (leakcov.folder / "input").open() as file:
        leakcov.audit(
            body, "--between", between, tool="honest", **({"input": text} if source == "pipe" else {"stdin": file})
        )
    assert (leakcov.folder / "seen").read_text() == "280000 | 280000 "


def test_a_pipe_that_never_closes_does_not_hang_the_audit(leakcov):
    reader, writer = os.pipe()
    assert leakcov.audit("start()", tool="honest", stdin=reader).status == 0
    os.close(reader), os.close(writer)


def test_the_programs_own_failure_is_a_case_apart(leakcov):
    ran = leakcov.audit("start(); sys.exit(5)", tool="honest")
    assert ran.junit == {
        "the program does not leak": "passed",
        TOOL_CASE: "passed",
        "the program ran to its end": "error",
    }
    assert (ran.status, ran.result["program"]) == (3, "failed")


def test_a_time_out_shows_what_was_live_and_ends_the_whole_tree(leakcov):
    ran = leakcov.audit(
        """
        import signal, subprocess
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        subprocess.Popen(["sh", "-c", "setsid sleep 600 &"])
        start(), alloc(8 * MIB), time.sleep(600)
    """,
        "--timeout",
        "2",
        "--grace",
        "1",
    )
    assert (ran.status, [item["bytes"] for item in ran.items("live")], leakcov.strays()) == (3, [8 * MIB], [])
    assert "timed out" in ran.stderr


def test_fail_on_chooses_what_fails(leakcov):
    assert leakcov.audit(LEAKY, "--fail-on", "growth").status == 0
    assert leakcov.audit("start(); launch(stack=8192)", tool="honest").status == 0
    assert leakcov.audit("start(); launch(stack=8192)", "--fail-on", "retained").status == 1
    assert leakcov.audit("start(); launch(stack=8192)", "--fail-on", "blind-spot", tool="honest").status == 1


def test_drafted_suppressions_waive_the_leak_until_it_grows(leakcov):
    assert leakcov.audit(LEAKY, "--write-suppressions", "rules.toml").status == 1
    waived = leakcov.audit(LEAKY, "--suppressions", "rules.toml")
    assert (waived.status, waived.result["leaked_bytes"], waived.junit["the program does not leak"]) == (
        0,
        8 * MIB,
        "skipped",
    )
    assert leakcov.audit("start(); alloc(18 * MIB)", "--suppressions", "rules.toml").status == 1
    assert "unused suppression" in leakcov.audit("start()", "--suppressions", "rules.toml").stderr


@pytest.mark.parametrize("body", ["pass", "cuda.cuInit(0)"])
def test_a_program_that_never_touches_the_gpu_is_no_pass(leakcov, body):
    ran = leakcov.audit(body, tool="honest")
    assert (ran.status, ran.result["leaked_bytes"], set(ran.junit.values())) == (3, None, {"error"})
    assert says(ran.stderr, Why.NO_GPU_USE)


@pytest.mark.parametrize(("name", "words"), [("./absent", "does not exist"), ("app.py", "not an executable")])
def test_a_program_that_cannot_run_is_bad_input(leakcov, name, words):
    leakcov.script("pass")
    ran = leakcov("audit", "--", name)
    assert (ran.status, words in ran.stderr) == (2, True)


NATIVE = """#include <cuda.h>
static void __attribute__((noinline)) lose(int mib) { CUdeviceptr p; cuMemAlloc(&p, mib << 20); }
static void __attribute__((noinline)) one(void) { CUdeviceptr p; cuMemAlloc(&p, 2 << 20); }
static void __attribute__((noinline)) two(void) { CUdeviceptr p; cuMemAlloc(&p, 4 << 20); }
int main(void)
{
    CUcontext context;
    cuInit(0), cuDevicePrimaryCtxRetain(&context, 0), cuCtxSetCurrent(context);
    for (int i = 0; i < 3; i++) one(), two();
    lose(100);
}
"""


def test_native_sites_have_lines_and_stripped_ones_have_offsets(leakcov, built):
    source = leakcov.folder / "a 100% é.c"
    source.write_text(NATIVE)
    link = (f"-L{built / 'doubles'}", "-lcuda")
    ran = leakcov("audit", "--no-tool", "--out", "o 100% é", "--", compile_c(leakcov.folder / "my app", source, *link))
    found = [(item["function"], item["site"], item["count"]) for item in ran.items("leak")]
    assert found == [("lose", "a 100% é.c:2", 1), ("two", "a 100% é.c:4", 3), ("one", "a 100% é.c:3", 3)]
    ran = leakcov("audit", "--no-tool", "--out", "out", "--", compile_c(leakcov.folder / "bare", source, "-s", *link))
    assert [item["site"].partition("0x")[0] for item in ran.items("leak")] == ["bare+"] * 3


@pytest.mark.parametrize("option", ["--between", "--launcher"])
@pytest.mark.parametrize(
    ("text", "said"),
    [("env 'open", "No closing quotation"), ("no-such-thing -x", "no-such-thing was not found")],
)
def test_a_bad_command_line_is_refused_before_the_program_runs(leakcov, option, text, said):
    ran = leakcov.audit(COUNT_RUNS + LEAKY, option, text, tool="honest")
    assert (ran.status, f"{option}: {said}" in ran.stderr) == (2, True)
    assert not (leakcov.folder / "runs").exists()
