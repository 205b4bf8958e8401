import json
import shutil

import pytest

from harness.record.system.tools import identify
from tests.support import MIB

PAIR = ("-k", "driver/mem-alloc", "-k", "driver/mem-alloc-fixed")


def findings(ran):
    return {result["case"]: result["finding"] for result in ran.results}


def test_a_miss_is_a_failure_that_says_what_to_do(leakcov):
    ran = leakcov.run(*PAIR)
    assert (ran.status, findings(ran)) == (1, {"driver/mem-alloc": "missed", "driver/mem-alloc-fixed": "clean"})
    junit = (ran.out / "junit.xml").read_text()
    for words in (
        "reported 0 B but 64 MiB leaked",
        "cuMemAlloc at main (blocks.c:",
        "cause:",
        "remedy:",
        "leakcov run -k driver/mem-alloc",
    ):
        assert words in junit


def test_the_live_table_agrees_with_the_declarations_of_the_driver_cases(leakcov):
    cases = [
        "driver/",
        "vmm/never",
        "vmm/mapped-",
        "vmm/un",
        "vmm/re",
        "vmm/alias",
        "arrays/dr",
        "arrays/row",
        "arrays/compressed",
        "endings/primary",
        "endings/second",
        "owners/plug",
        "traps/equal",
    ]
    ran = leakcov.run(*(word for case in cases for word in ("-k", case)))
    assert len(ran.results) > 20
    assert {(result["finding"], result["unexplained_bytes"]) for result in ran.results} == {("missed", 0), ("clean", 0)}


def test_size_scales_the_block_and_its_declaration(leakcov):
    ran = leakcov.run("-k", "driver/mem-alloc", "--size", "4GiB", env={"TOOL_REPORTS": str(4 << 30)})
    assert (ran.status, ran.result["leaked_bytes"]) == (0, 4 << 30)


@pytest.mark.parametrize(
    ("tool", "cause"),
    [("crashes", "SIGSEGV"), ("hangs", "timed out"), ("silent", "printed nothing"), ("blind", "blind")],
)
def test_a_broken_tool_is_named_and_costs_the_other_tool_nothing(leakcov, tool, cause):
    other = leakcov.folder / "other"
    other.write_text(f'#!/bin/sh\n[ "$1" = --version ] && echo Version 1.0 || exec {leakcov.tool("honest")} "$@"\n')
    other.chmod(0o755)
    ran = leakcov.run("-k", "driver/mem-alloc-fixed", "--tool", other, "--timeout", "3", tool=tool)
    assert (ran.status, [result["finding"] for result in ran.results]) == (3, ["inconclusive", "clean"])
    assert cause in ran.results[0]["reason"]
    assert leakcov.strays() == []


@pytest.mark.parametrize(
    ("banner", "label"),
    [
        ("CUDA-MEMCHECK version 11.8.86 ID:(46)", ("cuda-memcheck", "11.8.86")),
        ("NVIDIA (R) Compute Sanitizer\nVersion 2025.3.1.0 (build 36400806)", ("compute-sanitizer", "2025.3.1")),
    ],
)
def test_a_tool_is_known_by_what_it_says_and_not_by_its_files_name(tmp_path, banner, label):
    (tmp_path / "checker").write_text(f"#!/bin/sh\necho '{banner}'\n")
    (tmp_path / "checker").chmod(0o755)
    tool = identify(str(tmp_path / "checker"))
    assert (tool.name, tool.version) == label


def test_a_missing_tool_is_named(leakcov):
    ran = leakcov("run", "-k", "driver/mem-alloc-fixed", "--tool", "/no/such/tool", "--out", "out")
    assert (ran.status, ran.result["finding"], "/no/such/tool was not found" in ran.stdout) == (3, "inconclusive", True)


def test_a_crashed_canary_is_tried_again(leakcov):
    assert leakcov.run("-k", "driver/mem-alloc-fixed", tool="flaky").result["finding"] == "clean"


def test_one_nodes_failed_canary_does_not_undo_anothers_when_they_are_merged(leakcov):
    for out, tool, case in (("good", "honest", "driver/mem-alloc-fixed"), ("bad", "crashes", "canary/plain-leak")):
        leakcov("run", "--tool", leakcov.tool(tool), "-k", case, "--out", out)
    merged = leakcov("report", "good", "bad", "--out", "out")
    assert findings(merged) == {"canary/plain-leak": "detected", "driver/mem-alloc-fixed": "clean"}


def test_a_case_that_the_tool_crashes_on_is_tried_again_and_the_report_says_so(leakcov):
    ran = leakcov.run("-k", "driver/mem-alloc-fixed", "--timeout", "20", tool="deserts-once")
    assert (ran.status, ran.result["finding"], leakcov.strays()) == (0, "clean", [])
    assert ran.result["notes"] == ["the tool failed on this case and was tried again; this is attempt 2"]


def test_a_tool_that_always_crashes_on_a_case_is_given_up_and_not_taken_for_a_hang(leakcov):
    ran = leakcov.run("-k", "driver/mem-alloc-fixed", "--timeout", "20", tool="deserts")
    assert (ran.status, ran.result["finding"], leakcov.strays()) == (3, "inconclusive", [])
    assert ("SIGSEGV" in ran.result["reason"], ran.result["fault"]) == (True, {"kind": "tool-crash"})
    assert len(list(leakcov.folder.glob("out/records/driver/mem-alloc-fixed/*/compute-sanitizer*"))) == 3


def own_case(leakcov, source, extra=""):
    (leakcov.folder / "mine.c").write_text(f"#include <cuda.h>\n#include <stdlib.h>\nint main(void) {{ {source} }}\n")
    (leakcov.folder / "mine.toml").write_text(f'[[case]]\nid = "mine/one"\nclaim = "Mine."\nsource = "mine.c"\n{extra}')
    return "--cases", "mine.toml", "-k", "mine/one", "-k", "driver/mem-alloc-fixed"


def test_a_compile_error_is_shown_and_the_other_cases_run(leakcov):
    ran = leakcov.run(*own_case(leakcov, "return undeclared;"))
    assert (ran.status, findings(ran)) == (3, {"driver/mem-alloc-fixed": "clean", "mine/one": "inconclusive"})
    assert "undeclared" in ran.stdout


def test_a_malformed_case_file_is_named_and_the_other_cases_run(leakcov):
    ran = leakcov.run(*own_case(leakcov, "", "colour = 1"))
    assert (ran.status, findings(ran), ran.junit["case file 1"]) == (2, {"driver/mem-alloc-fixed": "clean"}, "error")
    assert "mine.toml" in ran.stdout
    assert "colour" in ran.stdout


@pytest.mark.parametrize(("declared", "outcome"), [("crashes = true", "skipped"), ("", "error")])
def test_only_a_case_built_to_crash_may(leakcov, declared, outcome):
    ran = leakcov.run(*own_case(leakcov, "CUcontext c; cuInit(0); cuDevicePrimaryCtxRetain(&c, 0); abort();", declared))
    assert ran.junit["mine/one [compute-sanitizer 2099.1.0]"] == outcome


def test_with_no_gpu_every_case_is_skipped_and_none_passes(bare):
    ran = bare("run", *PAIR, "--out", "out")
    assert (ran.status, set(ran.junit.values())) == (3, {"skipped"})
    assert "no GPU" in ran.stderr
    assert (bare.folder / "cache/leakcov").stat().st_mode & 0o777 == 0o700


def test_a_cache_that_others_can_write_to_is_refused(bare):
    (bare.folder / "cache/leakcov").mkdir(parents=True)
    (bare.folder / "cache/leakcov").chmod(0o777)
    ran = bare("build", *PAIR)
    assert (ran.status, "others can write" in ran.stderr) == (3, True)


def test_a_build_folder_can_be_moved_and_used_with_no_compiler(leakcov):
    first, second = leakcov.folder / "login node 100%", leakcov.folder / "compute é"
    assert leakcov("build", *PAIR, "--build-dir", first).status == 0
    product = first / "bin/driver/blocks-c"
    made = product.stat().st_mtime_ns
    leakcov("build", *PAIR, "--build-dir", first)
    assert product.stat().st_mtime_ns == made
    leakcov("build", *PAIR, "--build-dir", first, "--strict")
    assert product.stat().st_mtime_ns != made
    first.rename(second)
    (leakcov.folder / "bin").mkdir()
    (leakcov.folder / "bin/addr2line").symlink_to(shutil.which("addr2line"))
    ran = leakcov.run(
        *PAIR, "--build-dir", second, env={"PATH": str(leakcov.folder / "bin"), "TOOL_REPORTS": str(64 * MIB)}
    )
    assert findings(ran)["driver/mem-alloc"] == "detected"


def test_a_written_baseline_keeps_ci_green(leakcov):
    assert leakcov.run(*PAIR, "--write-baseline", "known.toml").status == 1
    assert leakcov.run(*PAIR, "--baseline", "known.toml").status == 0


def test_diff_shows_what_changed(leakcov):
    for name, reports in (("a", ""), ("b", ""), ("c", str(64 * MIB))):
        leakcov(
            "run",
            "-k",
            "driver/mem-alloc",
            "--tool",
            leakcov.tool("honest"),
            "--out",
            name,
            env={"TOOL_REPORTS": reports},
        )
    assert leakcov("diff", "a", "b/report.json").status == 0
    (leakcov.folder / "SAVED.JSON").write_bytes((leakcov.folder / "b/report.json").read_bytes())
    assert leakcov("diff", "a", "SAVED.JSON").status == 0
    changed = leakcov("diff", "a", "c")
    assert (changed.status, "finding missed -> detected" in changed.stdout) == (1, True)
    assert leakcov("diff", "a", "nowhere").status == 2
    assert leakcov("report", "a", "c", "--out", "merged").status == 2


def test_doctor_and_list_need_no_driver(bare):
    doctor = bare("doctor")
    assert (doctor.status, doctor.stdout.split()[:2]) == (3, ["MISSING", "gpu"])
    assert [case["id"] for case in json.loads(bare("list", "-k", "CANARY", "--json").stdout)] == ["canary/plain-leak"]
    assert bare("list", "-k", "nonsense").status == 2


def test_two_sources_of_one_name_are_two_programs(leakcov):
    for name, mib in (("a", 2), ("b", 4)):
        (leakcov.folder / name).mkdir()
        (leakcov.folder / name / "main.c").write_text(
            "#include <cuda.h>\nint main(void) { CUcontext c; CUdeviceptr p; cuInit(0);"
            f" cuDevicePrimaryCtxRetain(&c, 0); cuCtxSetCurrent(c); return cuMemAlloc(&p, {mib} << 20); }}\n"
        )
        (leakcov.folder / name / "case.toml").write_text(
            f'[[case]]\nid = "mine/{name}"\nclaim = "It leaks."\nsource = "main.c"\n'
        )
    ran = leakcov.run("--cases", "a", "--cases", "b", "-k", "mine/")
    assert [result["leaked_bytes"] for result in ran.results] == [2 * MIB, 4 * MIB]
