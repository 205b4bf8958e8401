"""The live table inside the tool's own run, the tool's memory errors, and its options."""

import pytest

from harness.model.reasons import Why
from tests.support import LOGS, MIB, says

COUNT_RUNS = "open('runs', 'a').write('x'); start()\n"
# The hand-made tool lists what the program writes to this file.
TELL = "def tell(block, size): open('told', 'a').write(f'Leaked {size} bytes at {block.value:#x}\\n')\n"
FRESH = COUNT_RUNS + TELL + "open('told', 'w')\n"


def runs(leakcov):
    return len((leakcov.folder / "runs").read_text())


def test_a_program_that_leaks_differently_each_run_gets_an_exact_finding_from_two_runs(leakcov):
    body = FRESH + "size = os.path.getsize('runs') * 2 * MIB; block = alloc(size)\n"
    ran = leakcov.audit(body + "tell(block, size)", tool="honest")
    assert (ran.result["finding"], ran.result["paired_by"], runs(leakcov)) == ("detected", "address", 2)
    missed = leakcov.audit(body, tool="honest")
    assert (missed.result["reason"], runs(leakcov)) == ("reported 0 B but 8 MiB leaked", 4)


def test_a_freed_block_of_the_same_size_and_line_does_not_stand_in_for_the_leak(leakcov):
    body = FRESH + "a, b, c = (alloc(8) for _ in range(3)); free(c); tell(a, 8); tell(c, 8)"
    assert leakcov.audit(body, tool="honest").result["finding"] == "partial"


def test_a_part_of_a_lost_arena_does_not_stand_in_for_the_arena(leakcov):
    body = FRESH + "arena = alloc(8 * MIB); tell(c_uint64(arena.value + MIB), 2 * MIB)"
    assert leakcov.audit(body, tool="honest").result["finding"] == "missed"


def test_a_leak_that_only_the_tools_run_has_fails_the_program(leakcov):
    ran = leakcov.audit(FRESH + "if os.path.getsize('runs') == 2: tell(alloc(2 * MIB), 2 * MIB)", tool="honest")
    assert (ran.status, ran.result["finding"], ran.result["leaked_bytes"]) == (1, "detected", 0)
    assert [(item["bytes"], item["site"]) for item in ran.items("leak")] == [(2 * MIB, "app.py:5")]


def test_without_the_live_table_the_program_is_probed_again_before_the_tool_is_blamed(leakcov):
    ran = leakcov.audit(COUNT_RUNS + "alloc(8 * MIB)", "--tool-alone", tool="honest")
    assert (ran.result["finding"], ran.result["paired_by"], runs(leakcov)) == ("missed", "size", 3)
    fickle = leakcov.audit(COUNT_RUNS + "alloc(os.path.getsize('runs') * MIB)", "--tool-alone", tool="honest")
    assert fickle.result["finding"] == "inconclusive"
    assert says(fickle.result["reason"], Why.NOT_REPEATED)


def faults_under_the_tool():
    """As after a bad write: the tool reports it, and the program's free then fails."""
    real = (LOGS / "bad_write.sanitizer-2025.3.log").read_text().replace("========= ", "")
    errors = real[real.index("Invalid") : real.index("sync 719")]
    return f"""{FRESH}block = alloc(1024)
if os.path.getsize('runs') == 2:
    open('told', 'w').write({errors * 3!r}); tell(block, 1024); os.putenv('DOUBLE_FREES_FAIL', '1')
free(block)"""


@pytest.mark.parametrize(("options", "finding"), [((), "detected"), (("--tool-alone",), "inconclusive")])
def test_an_invalid_access_fails_the_program_and_never_the_tool(leakcov, options, finding):
    ran = leakcov.audit(faults_under_the_tool(), *options, tool="honest")
    assert (ran.status, ran.result["program"], ran.result["finding"], ran.items("leak")) == (1, "failed", finding, [])
    assert ran.result["memory_errors"] == [
        {
            "kind": "Invalid __global__ write of size 4 bytes",
            "kernel": "poke(int *, long)",
            "launched_at": "libs.cu:16",
            "count": 3,
        }
    ]
    assert ran.junit["the program does not leak"] == "failure"
    assert "nobody else is blamed" in leakcov("evidence", "out", "--out", "bundles").stdout


def test_memory_errors_can_be_left_out_of_what_fails(leakcov):
    ran = leakcov.audit(faults_under_the_tool(), "--fail-on", "leak", tool="honest")
    assert (ran.status, ran.junit["the program does not leak"]) == (0, "skipped")


def test_the_tool_gets_no_launch_time_out_and_the_users_options(leakcov):
    options = "--tool-option=--padding=32", "--tool-option=--kernel-name 'kns=my kernel'"
    ran = leakcov.audit(
        "start(); open('seen', 'w').write(open(f'/proc/{os.getppid()}/cmdline').read())", *options, tool="honest"
    )
    assert (
        "\0--launch-timeout\0000\0--padding=32\0--kernel-name\0kns=my kernel\0" in (leakcov.folder / "seen").read_text()
    )
    assert (ran.status, ran.result["tool_options"]) == (0, ["--padding=32", "--kernel-name", "kns=my kernel"])
    assert options[0] in ran.report["cases"][0]["repeat"]


@pytest.mark.parametrize(
    "option",
    [
        "--leak-check=no",
        "--leak no",
        "--print-limit=1",
        "--tool=racecheck",
        "./app",
        "--padding 1 2",
        "--target-processes-filter=app",
        "--target-processes-f=app",
        "--injection-path=/x",
        "--help",
    ],
)
def test_an_option_that_would_break_the_leak_check_is_refused(leakcov, option):
    ran = leakcov.audit(COUNT_RUNS, f"--tool-option={option}", tool="honest")
    assert (ran.status, "--tool-option: " in ran.stderr, (leakcov.folder / "runs").exists()) == (2, True, False)


@pytest.mark.parametrize(
    ("option", "finding"),
    [
        ("--suppressions=known.xml", "inconclusive"),
        ("--nvtx=no", "inconclusive"),
        ("-c 1", "inconclusive"),
        ("--of-a-later-release", "inconclusive"),
        ("--padding=32", "missed"),
    ],
)
def test_a_tool_is_accused_of_a_miss_only_if_its_options_are_known_to_hide_none(leakcov, option, finding):
    ran = leakcov.audit("start(); alloc(2 * MIB)", f"--tool-option={option}", tool="honest")
    assert (ran.status, ran.result["finding"]) == (1, finding)
    assert f"the tool ran with {option}" in ran.stderr


@pytest.mark.parametrize("tool", ["fragile", "deserts"])
def test_when_only_the_tool_crashes_the_first_line_says_so_and_what_to_run(leakcov, tool):
    ran = leakcov.audit("start()", "--max-peak", "1024", tool=tool)
    first = next(line for line in ran.stderr.splitlines() if not line.startswith("leakcov: "))
    assert first == "The program passed, but compute-sanitizer 2099.1.0 crashed on it. Audit it without --tool."
    assert ran.status == 3
    assert "The program passed" not in leakcov.audit("start(); alloc(2 * MIB)", tool=tool).stderr
