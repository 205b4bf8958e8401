"""Real GoogleTest, against the driver double."""

from pathlib import Path

import pytest

from tests.support import MIB, compile_c, marked_line, require_file

SOURCE = Path(__file__).with_name("solver_tests.cpp")


def build(folder, built, *flags):
    require_file("/usr/include/gtest/gtest.h")
    libraries = "-lgtest_main", "-lgtest", f"-L{built / 'doubles'}", "-lcuda"
    return compile_c(folder / "solver_tests", "-gdwarf-4", SOURCE, *flags, *libraries, compiler="c++")


@pytest.fixture(scope="module")
def program(tmp_path_factory, built):
    return build(tmp_path_factory.mktemp("gtest"), built)


def audit(leakcov, *command, **settings):
    return leakcov("audit", "--no-tool", "--out", leakcov.out, "--", *command, env=settings)


def failures(ran):
    return {s["name"]: [item["bytes"] for item in s["items"]] for s in ran.result["scopes"] if s["outcome"] != "passed"}


BOTH = {"Solver/Sizes.Converges/2": [3 * MIB], "Halo.Periodic": [4 * MIB]}


@pytest.mark.parametrize("style", ["fast", "threadsafe"])
def test_exactly_the_two_leaking_tests_fail_and_no_death_test_does(leakcov, program, style):
    ran = audit(leakcov, program, f"--gtest_death_test_style={style}", LEAK="1")
    assert (ran.status, failures(ran), ran.result["leaked_bytes"]) == (1, BOTH, 7 * MIB)
    assert sum(scope["kind"] == "test" for scope in ran.result["scopes"]) == 9
    assert "2 death tests used the GPU" in ran.result["notes"][0]
    text = (ran.out / "junit.xml").read_text().partition('name="Halo.Periodic"')[2].partition("</testcase>")[0]
    assert (marked_line(SOURCE, "periodic") in text, "testing::" in text) == (True, False)


@pytest.mark.parametrize("style", ["fast", "threadsafe"])
def test_a_correct_suite_passes_and_prints_what_it_did_alone(leakcov, program, style):
    command = program, f"--gtest_death_test_style={style}", "--gtest_print_time=0"
    ran, alone = audit(leakcov, *command), leakcov.other(*command)
    assert (ran.status, failures(ran), ran.stdout) == (0, {}, alone.stdout)


@pytest.mark.parametrize(
    "flags",
    [["-Wl,-z,now", "-s"], ["-no-pie"], ["-DTAKES_ADDRESSES"], ["-fsanitize=thread"]],
    ids=["bound and stripped", "not relocatable", "as with a static CUDA runtime", "ThreadSanitizer"],
)
def test_other_ways_to_link_it(leakcov, built, flags):
    program = build(leakcov.folder, built, *flags)
    assert failures(audit(leakcov, program, "--gtest_filter=-*Death*", LEAK="1")) == BOTH


def test_behind_a_script_and_repeated(leakcov, program):
    ran = audit(leakcov, "sh", "-c", '"$0" --gtest_repeat=2 --gtest_filter=Halo.Periodic; true', program, LEAK="1")
    assert [name for name in ran.junit if "Halo" in name] == ["Halo.Periodic", "Halo.Periodic (2)"]


def test_a_child_without_the_probe_is_not_told_to_stream(leakcov, program):
    ran = audit(leakcov, "env", "-u", "LD_AUDIT", program, "--gtest_filter=Config.*")
    assert ("[  PASSED  ] 1 test" in ran.stdout, "stream_result_to" in ran.said) == (True, False)


def test_under_the_tool_death_tests_fork(leakcov):
    ran = leakcov.audit("start(); print(os.environ.get('GTEST_DEATH_TEST_USE_FORK'))", tool="honest")
    under_tool = next(ran.out.glob("records/audit/*/*/compute*/0/output.txt")).read_text()
    assert (ran.stdout, under_tool) == ("None\n", "1\n")
