"""The real judge on the real recording."""

import re
from collections import Counter

import pytest
from msgspec.structs import replace

from harness import assets
from harness.build.sources import Sources
from harness.judge.policy.gate import exit_status
from harness.judge.policy.inheritance import written_out
from harness.model import places
from harness.model.manifest import Policy
from harness.model.results import FLAGGED
from harness.model.waivers import Baseline
from harness.report.bugs import distinct_bugs
from harness.report.cases_summary import summary_lines
from harness.report.markdown import render_matrix
from harness.report.text import counts
from harness.runner.judging import report_of
from harness.store.archive import opened
from harness.store.files import read_toml
from harness.store.merge import read_run
from tests.support import MIB, ROOT

CATALOGUE = assets.load_catalogue()
LATER_CASES = {entry.case.id for entry in CATALOGUE.entries if entry.case.later}
CURRENT = "compute-sanitizer 2025.3.1"
MEMCHECK = "cuda-memcheck 11.8.86"
RUN_OUT_OF_MEMORY = "traps/handled-error", "local/really-gone"
"""On purpose. After an allocation that failed for good, leakcov gives no all-clear."""


@pytest.fixture(scope="module")
def current(recorded):
    return {r.case: r for r in recorded.results if r.tool_label == CURRENT and r.world_size <= 2}


def shipped_scopes():
    baseline = read_toml(places.CASES / "baselines/sm_90-580.toml", Baseline)
    return [replace(scope, same_as=None) for scope in written_out(baseline).values()]


def under_two_tools(recording):
    """Judging every column again would take seconds each time."""
    manifest = read_run(recording)
    return replace(manifest, tools=[tool for tool in manifest.tools if tool.label in (CURRENT, MEMCHECK)])


@pytest.fixture(scope="module")
def two_columns(recorded):
    return [result for result in recorded.results if result.tool_label in (CURRENT, MEMCHECK)]


def test_the_catalogue_is_large_distinct_and_a_third_correct():
    cases = [entry.case for entry in CATALOGUE.entries]
    assert CATALOGUE.errors == []
    assert len({case.claim for case in cases}) == len({(case.source, case.args) for case in cases}) == len(cases) >= 250
    siblings = [case for case in cases if case.sibling_of]
    assert 0.3 < len(siblings) / len(cases) < 0.45
    assert all(case.leaks == () and CATALOGUE[case.sibling_of].case.id == case.sibling_of for case in siblings)


def test_a_control_has_as_many_queues_as_the_case_that_it_corrects():
    siblings = [entry.case for entry in CATALOGUE.entries if entry.case.sibling_of]
    assert [case.id for case in siblings if case.one_queue != CATALOGUE[case.sibling_of].case.one_queue] == []


def test_the_recording_is_of_todays_catalogue(recording):
    """It has the driver's usual queues. A later case may be waiting for someone with a GPU."""
    manifest = read_run(recording)
    jobs = {job.id: job for job in manifest.jobs}
    for entry in (entry for entry in CATALOGUE.entries if entry.case.id in jobs or not entry.case.later):
        job = jobs[entry.case.id]
        assert not job.case.one_queue
        assert job.case.essence == entry.case.essence
        assert (job.source_digest, job.skipped, job.error) == (Sources(entry).digest, None, None)
    assert len({tool.version for tool in manifest.tools if tool.name == "compute-sanitizer"}) >= 7
    assert places.RECORDING.stat().st_size < 3_000_000


def test_the_recording_names_no_machine(recording):
    text = "".join(path.read_text() for path in recording.path.rglob("*") if path.is_file())
    assert not re.findall(r"/home/|/root/|/tmp/|/opt/|GPU-[0-9a-f]{8}-", text)
    assert set(re.findall(r'"host":"(.*?)"', text)) == {"node-1"}


@pytest.mark.parametrize(
    ("case", "finding", "reported", "lost"),
    [
        ("arrays/float", "partial", 16, 64),
        ("vmm/never-mapped", "missed", 0, 64),
        ("endings/underscore-exit", "missed", 0, 64),
        ("green/create-destroy", "blind-spot", 0, 66),
        ("local/8-kib", "blind-spot", 0, 1848),
        ("local/8-kib-again", "blind-spot", 0, 1848),
        ("local/64-kib", "blind-spot", 0, 16632),
        ("runtime/malloc", "detected", 64, 64),
        ("runtime/pinned", "detected", 64, 0),
        ("traps/equal-totals", "partial", 64, 128),
        ("local/really-gone", "clean", 0, 0),
        ("vmm/exported", "blind-spot", 0, 64),
        ("graphs/freed-by-free", "false-alarm", 64, 0),
        ("libraries/nccl-fixed", "clean", 0, 2),
    ],
)
def test_the_headline_findings(current, case, finding, reported, lost):
    result = current[case]
    assert (result.finding, result.reported_bytes, result.unreturned_bytes) == (finding, reported * MIB, lost * MIB)


def test_correct_siblings_pass_and_only_frameworks_leave_the_tool_anything_to_list(current):
    ran = (CATALOGUE[case].case for case, result in current.items() if result.finding != "skipped")
    siblings = [case for case in ran if case.sibling_of]
    assert {current[case.id].program for case in siblings if case.id not in RUN_OUT_OF_MEMORY} == {"ok"}
    with_caches = {"torch", "cupy", "jax", "numba", "rmm"}
    assert {current[case.id].finding for case in siblings if not with_caches & set(case.needs)} == {"clean"}


def test_cuda_memcheck_misses_the_openacc_case_and_is_called_blind(recorded):
    results = [result for result in recorded.results if result.tool_label == MEMCHECK]
    (founding,) = (result for result in results if result.case == "openacc/alloc-in-data-regions")
    assert (founding.finding, founding.leaked_bytes, founding.promised) == ("missed", 320 * MIB + 40, False)
    assert "blind" in founding.reason
    assert not any(result.finding in ("clean", "detected") for result in results)


def test_reserved_local_memory_is_really_gone_until_the_remedy(recorded, current):
    output = recorded.texts[current["local/really-gone"].output]
    assert re.search(r"before the remedy: .*cudaErrorMemoryAllocation\nafter the remedy: .*cudaSuccess", output)


def test_the_live_table_agrees_with_every_declaration_and_explains_the_meter(recorded):
    for result in (result for result in recorded.results if result.finding != "skipped"):
        assert not result.reason.startswith("harness error"), result.key
        assert abs(result.unexplained_bytes) <= max(2 * MIB, abs(result.measured_bytes) / 100), result.key


def test_each_leak_points_at_a_marked_line(current):
    for case, result in current.items():
        source = CATALOGUE[case].source
        lines = source.read_text().splitlines()
        marked = {f"{source.name}:{number}" for number, line in enumerate(lines, start=1) if "LEAK" in line}
        assert {item.site for item in result.items if item.item_class == "leak" and not item.unconfirmed} <= marked, (
            case
        )


def test_findings_stay_the_same_without_declarations(recording, two_columns):
    """Except where the declaration is the only witness."""
    manifest = under_two_tools(recording)
    jobs = [replace(job, case=replace(job.case, leaks=None)) for job in manifest.jobs]
    undeclared = report_of(recording, replace(manifest, jobs=jobs))
    hidden = {e.case.id for e in CATALOGUE.entries if any(leak.hidden for leak in e.case.leaks)}
    changed = {
        (a.case, a.tool_label) for a, b in zip(two_columns, undeclared.results, strict=True) if a.finding != b.finding
    }
    assert {case for case, _ in changed} <= hidden
    assert ("heap/device-malloc", CURRENT) not in changed


def test_an_audit_finds_the_same_leaks_with_no_case_to_go_by(recording, two_columns):
    manifest = under_two_tools(recording)
    audit = report_of(recording, replace(manifest, mode="audit", jobs=[replace(j, case=None) for j in manifest.jobs]))
    for case, alone in zip(two_columns, audit.results, strict=True):
        if case.finding == "skipped":
            continue
        # The driver charges a sparse array's released tiles to no process, so an audit's meter lacks them.
        unexplained = -case.leaked_bytes if case.case == "arrays/sparse-tiles" else case.unexplained_bytes
        assert (alone.leaked_bytes, alone.unexplained_bytes) == (case.leaked_bytes, unexplained), case.key


@pytest.mark.parametrize(
    ("case", "promised"),
    [("arrays/float", True), ("local/8-kib", False), ("vmm/host-never-mapped", False), ("runtime/malloc-fixed", None)],
)
def test_each_result_says_whether_the_manual_promises_it(current, case, promised):
    assert current[case].promised is promised


def test_tools_are_counted_on_the_same_jobs(recorded):
    assert len({row.total() for tool, row in counts(recorded).items() if "further" not in tool}) == 1


def test_four_cublas_handles_read_as_four_calls(current):
    (leak,) = (item for item in current["handles/cublas"].items if item.item_class == "leak")
    assert (leak.api, leak.count, leak.library) == ("cublasCreate", 4, "cuBLAS")
    assert leak.blocks > 4


PILES_IN_POOLS = [
    *(("python/torch-keeps-outputs", "PyTorch"), ("python/cupy-keeps-results", "CuPy")),
    *((f"frameworks/torch-{name}", "PyTorch") for name in ("native", "expandable", "async", "uncached", "graph")),
    *(("frameworks/cupy-thread", "CuPy"), ("frameworks/jax", "JAX"), ("frameworks/numba", "numba")),
    *(("frameworks/rmm-pool", "RMM"), ("frameworks/rmm-arena", "RMM")),
]


@pytest.mark.parametrize(("case", "pool"), PILES_IN_POOLS)
def test_a_pile_in_a_pool_has_its_line_and_its_holder_and_is_never_a_miss(current, case, pool):
    result, source = current[case], CATALOGUE[case].source
    (pile,) = (item for item in result.items if item.item_class == "growth")
    assert (pile.allocator, result.finding in ("blind-spot", "inconclusive")) == (pool, True)
    assert "LEAK" in source.read_text().splitlines()[int(pile.site.removeprefix(f"{source.name}:")) - 1]
    assert f" in {source.name} (list, {pile.count} " in pile.held_by


@pytest.mark.parametrize("prefix", ["mpi/", "mpi/python-"])
@pytest.mark.parametrize(
    ("name", "blocks"), [("every-rank", [1, 1, 1, 1]), ("one-rank", [0, 0, 0, 1]), ("staircase", [1, 2, 3, 4])]
)
def test_each_of_four_ranks_is_charged_its_own_leak(recorded, prefix, name, blocks):
    results = [r for r in recorded.results if (r.case, r.world_size, r.tool_label) == (prefix + name, 4, CURRENT)]
    assert [result.leaked_bytes // (16 * MIB) for result in results] == blocks
    assert all(abs(r.measured_bytes - r.total("overhead") - r.leaked_bytes) <= 2 * MIB for r in results)


def test_the_shipped_baseline_turns_the_recording_green_and_changes_no_finding(recording, recorded):
    policy = Policy(baseline=read_toml(places.CASES / "baselines/sm_90-580.toml", Baseline))
    waived = report_of(recording, replace(read_run(recording), policy=policy))
    assert (exit_status(recorded), exit_status(waived)) == (1, 0)
    assert Counter(r.finding for r in waived.results) == Counter(r.finding for r in recorded.results)


def test_the_shipped_baseline_knows_the_mpi_misses_at_both_sizes_that_nox_runs_under_every_release(recorded):
    missed = {result.case for result in recorded.results if result.world_size == 4 and result.finding in FLAGGED}
    wanted = {(case, size) for case in missed for size in (2, 4)}
    for scope in (scope for scope in shipped_scopes() if not scope.blind):
        assert set() < wanted <= {(entry.case, entry.world_size) for entry in scope.known}, scope.key


def test_the_shipped_baseline_is_short_enough_to_review():
    assert (places.CASES / "baselines/sm_90-580.toml").read_text().count("\n") < 600


def test_a_miss_on_several_ranks_and_sizes_is_not_shown_as_one_ranks(recorded):
    queues = [r for r in recorded.results if r.case == "openacc/queues" and r.tool_label == CURRENT]
    assert {result.world_size for result in queues} >= {2, 4}
    _, (line, _), *_ = summary_lines(replace(recorded, results=[r for r in queues if r.world_size > 1]))
    assert re.match(r"FAIL openacc/queues ranks? [\d, -]+ of 2 and \d more: blind-spot", line)


def test_a_baseline_from_before_a_case_existed_stays_green_until_it_has_seen_it(recording, recorded):
    def judged(**changes):
        scopes = [
            replace(s, known=[k for k in s.known if k.case not in LATER_CASES], **changes) for s in shipped_scopes()
        ]
        return report_of(recording, replace(under_two_tools(recording), policy=Policy(baseline=Baseline(scope=scopes))))

    older = judged(later_cases=[])
    (new,) = (r for r in older.results if (r.case, r.tool_label) == ("openmp/pooled", CURRENT))
    assert (exit_status(older), new.checks[0].outcome, exit_status(judged())) == (0, "skipped", 1)
    assert "--write-baseline accepts it" in new.checks[0].message


def test_a_fault_that_comes_and_goes_has_no_history_and_turns_no_baseline_red(recording, recorded):
    (bug,) = (bug for bug in distinct_bugs(recorded.results) if bug.cases == ["graphs/while-node"] and bug.fault.where)
    manifest = read_run(recording)
    policy = Policy(baseline=Baseline(scope=[replace(scope, known=[]) for scope in shipped_scopes()]))
    jobs = [replace(job, reported=job.id in bug.cases) for job in manifest.jobs]
    assert bug.history == "it comes and goes: seen under 3 of 7 releases"
    assert exit_status(report_of(recording, replace(manifest, jobs=jobs, policy=policy))) == 0


def test_one_cause_is_one_bug_with_the_releases_that_have_it(recorded):
    bugs = {(bug.fault.kind, bug.fault.where): bug for bug in distinct_bugs(recorded.results)}
    arrays, crash = bugs["array-size", ""], bugs["crash", "Python programs"]
    assert (len(arrays.cases), arrays.first_affected, arrays.last_affected) == (9, "2023.2.2", "2026.4.0")
    assert crash.history == "appeared after 2024.3.0, by 2025.2.1"
    assert bugs["crash", "green/*"].history == "mended after 2023.2.2, by 2024.1.1"
    assert bugs["tool-crash", ""].history == "appeared after 2024.3.0, by 2025.2.1; mended after 2025.3.1, by 2026.2.1"
    assert {"endings/quick-exit", "endings/exec"} < set(bugs["abrupt-exit", ""].cases)


def test_the_first_releases_recording_opens_whole_and_gives_its_findings():
    with opened(ROOT / "tests/formats/1/recording.tar.xz") as folder:
        results = report_of(folder, under_two_tools(folder)).results
    found = {result.case: result for result in results if result.tool_label == CURRENT}
    assert (len(found), found["arrays/float"].finding, found["vmm/never-mapped"].finding) == (189, "partial", "missed")
    assert all(result.leaked_bytes is not None for result in results)


def test_every_case_beyond_the_first_releases_is_marked_as_later():
    ids = {entry.case.id for entry in CATALOGUE.entries}
    assert len(ids - LATER_CASES) == 189


def test_the_matrix_in_the_docs_is_the_recordings(recorded):
    assert (ROOT / "docs/matrix.md").read_text() == render_matrix(recorded)
