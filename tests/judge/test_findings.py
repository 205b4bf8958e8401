"""The findings table and its honesty rules, on hand-made records."""

import shutil
import tempfile
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from harness.judge.policy.gate import exit_status
from harness.model.cases import DeclaredLeak
from harness.model.records import Frame
from harness.runner.judging import report_of
from harness.store.files import write_json
from tests.handmade import at, block, classes, judged, log, make_run, process, write_pass
from tests.support import MIB

TORCH = Frame("/venv/lib/site-packages/torch/lib/libc10_cuda.so", 1)
NVC = Frame("/opt/hpc/lib/libaccdevice.so", 1, "__pgi_uacc_cuda_alloc")
ARRAY = "from CUDA array 0x1"

TABLE = {
    "nothing": (process(), log(), "clean"),
    "a plain leak": (process(block(MIB)), log(MIB), "detected"),
    "a leak under the meter's resolution": (process(block(4)), log(4), "detected"),
    "silence": (process(block(MIB)), log(), "missed"),
    "one of two": (process(block(MIB, count=2)), log(MIB), "partial"),
    "elements for bytes": (process(block(4 * MIB, kind="array")), log((MIB, ARRAY, None)), "partial"),
    "mipmap levels": (
        process(block(5 * MIB, kind="mipmap")),
        log((4 * MIB, ARRAY, None), (MIB, ARRAY, None)),
        "detected",
    ),
    "a freed block": (process(block(MIB, freed=True)), log((MIB, "at 0x1", 10)), "false-alarm"),
    "a miss outranks a false alarm": (process(block(MIB, freed=True), block(8, at(11))), log(MIB), "missed"),
    "the device heap": (process(block(64, freed=True)), log((64, "at 0x1 on the device heap", None)), "detected"),
    "at the threshold": (process(unexplained=16 * MIB), log(), "clean"),
    "over the threshold": (process(unexplained=18 * MIB), log(), "blind-spot"),
    "a blind spot outranks a detection": (process(block(MIB), unexplained=18 * MIB), log(MIB), "blind-spot"),
    "equal totals": (process(block(2 * MIB, kind="vmm"), block(MIB, TORCH, at(11), count=2)), log(MIB, MIB), "missed"),
    "a cache of the same size": (process(block(MIB), block(MIB, TORCH, at(11))), log(MIB), "missed"),
    "unless the line tells them apart": (
        process(block(MIB), block(MIB, TORCH, at(11))),
        log((MIB, "at 0x1", 10)),
        "detected",
    ),
    "no meter": (process(shared=True, failed_readings=(0, 2)), log(), "inconclusive"),
    "no meter, but a miss": (process(block(MIB), shared=True, failed_readings=(0, 2)), log(), "missed"),
    "no context": (process(devices=[]), log(), "inconclusive"),
    "a full scratch file": (process(status="full"), log(), "inconclusive"),
    "a summary that its list does not bear out": (
        process(block(MIB)),
        log(MIB).replace("Leaked", "Lost"),
        "inconclusive",
    ),
}


@pytest.mark.parametrize(("record", "text", "finding"), TABLE.values(), ids=TABLE)
def test_the_first_matching_row_wins(tmp_path, record, text, finding):
    assert judged(tmp_path, record, text).finding == finding


def test_a_blind_tool_passes_nothing(tmp_path):
    result = judged(tmp_path, process(), log(), canary=())
    assert (result.finding, result.tool_blind) == ("inconclusive", True)


def test_a_wrong_declaration_is_the_harnesss_error_and_no_finding(tmp_path):
    result = judged(tmp_path, process(block(MIB)), log(), leaks=(DeclaredLeak(bytes=2 * MIB),))
    assert (result.finding, result.checks[0].outcome) == ("inconclusive", "error")
    assert result.reason.startswith("harness error")


def test_nvcs_pool_and_leftovers_are_retained_and_disagree_with_no_declaration(tmp_path):
    result = judged(tmp_path, process(block(2 * MIB, NVC, at(5))), log(2 * MIB), leaks=())
    assert (result.finding, result.program, classes(result)) == ("detected", "ok", {"retained": 2 * MIB})
    assert "NV_ACC_MEM_MANAGE=0" in result.items[0].remedy


def test_a_forgotten_exit_data_is_a_leak_inside_nvcs_pool(tmp_path):
    record = process(block(66 * MIB, NVC, at(5)), block(64 * MIB, NVC, at(5), kind="acc-mapping"))
    result = judged(tmp_path, record, log(), leaks=(DeclaredLeak(bytes=64 * MIB),))
    assert (result.finding, result.program, classes(result)) == (
        "missed",
        "leaks",
        {"leak": 64 * MIB, "retained": 2 * MIB},
    )


@pytest.mark.parametrize(
    ("stack", "item_class", "site"),
    [
        ([Frame("/opt/torch/venv/site-packages/cuda/bindings/driver.so", 1), at(3)], "leak", "app.c:3"),
        ([Frame("/home/libcublas-demo/cupy/app", 16, "main", "/src/rmm/app.c", 3)], "leak", "app.c:3"),
        ([Frame("/v/site-packages/my_op/ext.so", 1), TORCH, at(3)], "leak", "app.c:3"),
        ([Frame("/bin/app", 1, "cudaSetup", "/src/app.c", 9), at(3)], "leak", "app.c:9"),
        ([Frame("/bin/app", 1, "cudaError cudaMalloc<float>(float**)"), Frame("/bin/app", 0x2F)], "leak", "app+0x2f"),
        ([Frame("/bin/app", 1, "cudaMalloc"), Frame("/bin/app", 0x2F)], "leak", "app+0x2f"),
        (
            [
                Frame("/bin/app", 1, "rmm::mr::pool_memory_resource<>::try_to_expand()", "/x/include/rmm/pool.hpp", 1),
                at(3),
            ],
            "retained",
            "app.c:3",
        ),
    ],
)
def test_only_a_frameworks_own_blocks_are_its_cache(tmp_path, stack, item_class, site):
    (item,) = judged(tmp_path, process(block(MIB, *stack)), log(MIB)).items
    assert (item.item_class, item.site) == (item_class, site)


blocks = st.lists(
    st.builds(
        block,
        st.sampled_from([8, MIB, 64 * MIB]),
        st.builds(at, st.integers(1, 3)),
        count=st.integers(1, 3),
        kind=st.sampled_from(["device", "vmm", "array", "pinned"]),
        freed=st.booleans(),
    ),
    max_size=4,
)
listed = st.lists(
    st.tuples(st.sampled_from([8, MIB, 64 * MIB]), st.sampled_from(["at 0x1", ARRAY]), st.integers(0, 3)), max_size=5
)


@given(blocks, listed, st.sampled_from(["run", "audit"]), st.data())
def test_taking_evidence_away_never_turns_a_failure_into_a_pass(made, leaks, mode, data):
    with tempfile.TemporaryDirectory() as name:
        folder, manifest = make_run(Path(name), process(*made), log(*leaks), mode=mode)
        before = exit_status(report_of(folder, manifest))
        victim = data.draw(st.sampled_from(sorted(folder.records.rglob("*"))))
        if victim.is_dir():
            shutil.rmtree(victim)
        elif data.draw(st.booleans()):
            victim.unlink()
        else:
            victim.write_bytes(victim.read_bytes()[: data.draw(st.integers(0, victim.stat().st_size - 2))])
        after = exit_status(report_of(folder, manifest))
    assert after != 0, f"it was {before} with {victim} whole"


@given(blocks, listed)
def test_a_tool_passes_only_if_it_reported_at_least_what_leaked(made, leaks):
    with tempfile.TemporaryDirectory() as name:
        result = judged(Path(name), process(*made), log(*leaks))
    assert result.leaked_bytes == sum(each["size"] * each["count"] for each in made if not each["freed"])
    assert result.finding not in ("clean", "detected") or result.reported_bytes >= result.leaked_bytes


@given(blocks)
def test_a_tool_that_lists_exactly_the_leaks_passes(made):
    live = [each for each in made if not each["freed"] for _ in range(each["count"])]
    leaks = [(each["size"], ARRAY if each["kind"] == "array" else "at 0x1", each["stack"][0].line) for each in live]
    with tempfile.TemporaryDirectory() as name:
        assert judged(Path(name), process(*made), log(*leaks)).finding == ("detected" if leaks else "clean")


@pytest.mark.parametrize(("reported", "finding"), [((), "blind-spot"), ((256 * MIB,), "inconclusive")])
def test_the_meter_read_from_outside_can_show_a_loss_but_never_a_pass(tmp_path, reported, finding):
    folder, manifest = make_run(tmp_path, process(status="full"), log(*reported))
    write_pass(folder, manifest.jobs[0], "probe", process(context_bytes=500 * MIB))
    probed = folder.rank(manifest.jobs[1], "probe", 0)
    write_json(probed.record, replace(probed.read(), outside=[(1, 100 * MIB), (2, 756 * MIB), (3, 6 * MIB)]))
    (result,) = report_of(folder, manifest).results
    assert (result.finding, result.program) == (finding, "unknown")
    assert (result.measured_bytes, result.leaked_bytes) == (256 * MIB, None)


@pytest.mark.parametrize(("warning", "outcome"), [(None, "passed"), ("canary", "error"), ("probe", "error")])
def test_an_audits_blind_spot_is_a_passing_note_only_where_a_pass_is_possible(tmp_path, warning, outcome):
    record = process(unexplained=256 * MIB, status="full" if warning == "probe" else "attached")
    folder, manifest = make_run(tmp_path, record, log(), mode="audit")
    canary, job = manifest.jobs
    write_pass(folder, canary, "probe", process(context_bytes=500 * MIB))
    probed = folder.rank(job, "probe", 0)
    write_json(probed.record, replace(probed.read(), outside=[(1, 756 * MIB)]))
    if warning == "canary":
        folder.rank(canary, manifest.tools[0].key, 0).log.unlink()
    (result,) = report_of(folder, manifest).results
    assert (result.finding, result.checks[1].outcome) == ("blind-spot", outcome)
