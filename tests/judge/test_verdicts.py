"""What stands in the way of "nothing leaked", and how the verdict reads. The captures are hand-made."""

import pytest
from msgspec.structs import replace

from harness.judge.policy.gate import exit_status
from harness.model.reasons import Why
from harness.model.records import Frame, Mark, Moment
from harness.report.diff import differences
from harness.report.junit import render_junit
from harness.report.markdown import render_summary
from harness.report.sentences import SENTENCES
from harness.report.text import explanation, fold
from harness.runner.judging import report_of
from harness.store.files import write_json
from tests.captures import MIB, Program
from tests.handmade import at, make_audit
from tests.support import says

TORCH = Frame("/venv/site-packages/torch/lib/libc10_cuda.so", 1)
WRAPPER = at(4, "device_alloc")


@pytest.fixture
def audit(tmp_path_factory):
    return lambda *captures, **policy: report_of(*make_audit(tmp_path_factory.mktemp("audit"), *captures, **policy))


def unexplained(mib):
    return Program(uncharged=mib * MIB).capture()


def test_every_reason_has_its_words():
    assert set(SENTENCES) == set(Why)


@pytest.mark.parametrize(("mib", "program", "status"), [(16, "ok", 0), (18, "unknown", 3), (-64, "ok", 0)])
def test_unexplained_memory_over_the_threshold_is_no_pass(audit, mib, program, status):
    report = audit(unexplained(mib))
    assert (report.results[0].program, exit_status(report)) == (program, status)


def test_it_gives_the_likely_cause_and_fails_if_asked_to(audit):
    assert "8 GiB is unexplained; most likely a call" in audit(unexplained(8192)).results[0].program_reason
    assert exit_status(audit(unexplained(18), fail_on=("unexplained",))) == 1
    assert exit_status(audit(unexplained(18), fail_on=())) == 3
    assert exit_status(audit(unexplained(18), threshold=20 * MIB)) == 0


def test_folding_hides_no_ranks_unexplained_bytes(audit):
    report = audit(unexplained(0), unexplained(2), unexplained(12), unexplained(0))
    assert [group.ranks for group in fold(report.results)] == ["ranks 0-1, 3 of 4", "rank 2 of 4"]


def several_processes(tmp_path, *captures, **policy):
    folder, manifest = make_audit(tmp_path, captures[0], **policy)
    rank = folder.rank(manifest.jobs[0], "probe", 0)
    write_json(rank.record, replace(rank.read(), processes=len(captures)))
    for index, capture in enumerate(captures):
        write_json(rank.process(index), capture)
    return report_of(folder, manifest).results[0]


def test_one_processs_shortfall_excuses_no_other(tmp_path):
    assert several_processes(tmp_path, unexplained(-64), unexplained(64)).program == "unknown"


def test_the_peak_adds_up_only_processes_that_were_alive_at_once(tmp_path):
    def alive(start, end, mib):
        return Program().capture(started_microseconds=start, end=Moment(end - start), peak_bytes=mib * MIB)

    captures = alive(0, 100, 10), alive(10, 20, 30), alive(30, 40, 40), alive(200, 300, 45)
    assert several_processes(tmp_path, *captures).peak_bytes == 50 * MIB


def test_a_program_that_ran_out_of_memory_is_never_ok(audit, p):
    marks = [Mark("out-of-memory", Moment(), 90 << 30, p.site(7)), Mark("exit", Moment())]
    report = audit(p.capture(marks=marks))
    assert (report.results[0].program, exit_status(report)) == ("unknown", 3)
    assert "ran out of memory in cuMemAlloc at app.c:7, asking for 90 GiB" in report.results[0].reason


def test_a_full_table_blames_only_what_still_has_a_stack(audit, p):
    p.make(MIB, 5, stackless=True)
    (result,) = audit(p.capture(sites_full=True)).results
    assert (result.program, says(result.reason, Why.SITES_FULL)) == ("unknown", True)
    p.make(2 * MIB, 6)
    (result,) = audit(p.capture(sites_full=True)).results
    assert (result.program, [item.bytes for item in result.items if item.blamed]) == ("leaks", [2 * MIB])
    assert says(result.notes[0], Why.SITES_FULL)


def test_an_opaque_pool_is_held_and_not_lost_and_gives_no_pass(audit, p):
    p.make(1400 * MIB, TORCH, 5)
    (result,) = audit(p.capture()).results
    assert (result.lost_bytes, result.unreturned_bytes) == (0, 1400 * MIB)
    assert "PyTorch's pool holds 1.37 GiB, and leakcov cannot see into it" in result.checks[0].message
    assert (result.program, result.items[0].allocator) == ("unknown", "PyTorch")


@pytest.mark.parametrize(
    ("kind", "word", "status"),
    [
        ("device", "device-growth", 1),
        ("device", "host-growth", 0),
        ("pinned", "host-growth", 1),
        ("pinned", "device-growth", 0),
        ("pinned", "growth", 1),
    ],
)
def test_growth_can_be_counted_for_one_side_alone(audit, p, kind, word, status):
    p.free(*p.loop(10, kind=kind))
    report = audit(p.capture(), fail_on=(word,))
    assert (exit_status(report), report.results[0].checks[0].outcome) == (status, "failure" if status else "skipped")


def through_a_wrapper(p):
    p.make(30 * MIB, WRAPPER, at(5, "invert"), 13)
    p.make(8 * MIB, WRAPPER, at(6, "solve"), 14), p.make(12 * MIB, WRAPPER, at(6, "solve"), 15)
    p.make(64 * MIB, TORCH, 26)
    return p.capture()


def test_a_wrapper_is_shown_once_with_its_callers_under_it(audit, p):
    report = audit(through_a_wrapper(p))
    assert explanation(report.results[0], "program", []).splitlines()[1:6] == [
        "leak 50 MiB from 3 x cuMemAlloc at device_alloc (app.c:4)",
        "    30 MiB in 1 from invert (app.c:5) < main (app.c:13)",
        "    20 MiB in 2 from solve (app.c:6)",
        "      12 MiB in 1 from main (app.c:15)",
        "      8 MiB in 1 from main (app.c:14)",
    ]
    assert "\n    - 12 MiB in 1 from main (app.c:15)" in render_summary(report)
    assert b"app.c:26" not in render_junit(report), "a failure names only what it blames"


@pytest.mark.parametrize(
    ("peak", "beyond", "fail_on", "outcome"),
    [
        (100, 0, ("peak",), "passed"),
        (101, 0, ("peak",), "failure"),
        (101, 0, ("leak",), "skipped"),
        (None, 0, ("peak",), "error"),
        (96, 6, ("peak",), "error"),
    ],
)
def test_the_peak_is_held_to_its_budget(audit, peak, beyond, fail_on, outcome):
    capture = Program(uncharged=beyond * MIB).capture(peak_bytes=peak and peak * MIB)
    checks = audit(capture, max_peak=100 * MIB, fail_on=fail_on).results[0].checks
    assert {check.subject: check.outcome for check in checks}["peak"] == outcome


def changes(audit, first, second):
    return "\n".join(differences(audit(first), audit(second)))


def test_diff_sees_a_leak_move_to_another_caller(audit):
    first, second = Program(), Program()
    first.make(MIB, WRAPPER, 5), second.make(MIB, WRAPPER, 6)
    assert changes(audit, first.capture(), second.capture()).splitlines()[1:] == [
        "  leak from cuMemAlloc at device_alloc (app.c:4) < main (app.c:5): 1 MiB -> 0 B",
        "  leak from cuMemAlloc at device_alloc (app.c:4) < main (app.c:6): 0 B -> 1 MiB",
    ]


def streams(count, size=2 * MIB, released=False, kind="stream"):
    program = Program()
    program.free(*program.loop(count, size=size, kind=kind) * released)
    return program.capture()


def test_diff_sees_handles_growth_and_the_peak_but_not_the_meters_noise(audit):
    assert "handle from cuStreamCreate at main (app.c:10): 20 MiB -> 40 MiB" in changes(audit, streams(10), streams(20))
    assert "10 -> 20 objects" in changes(audit, streams(10, 0), streams(20, 0))
    grown = streams(10, released=True, kind="device"), streams(11, released=True, kind="device")
    assert "growth from cuMemAlloc at main (app.c:10): 20 MiB -> 22 MiB" in changes(audit, *grown)
    assert changes(audit, streams(1, 20 * MIB), streams(1, 22 * MIB)) == ""
    low, near, high = (Program().capture(peak_bytes=mib * MIB) for mib in (100, 102, 110))
    assert (changes(audit, low, near), "peak 100 MiB -> 110 MiB" in changes(audit, low, high)) == ("", True)
