"""Which passes run side by side, and with how many work queues."""

import threading

import pytest
from msgspec.structs import replace

from harness.assets import load_catalogue
from harness.model.cases import QUEUES_VARIABLE
from harness.record.launching.schedule import Task, run_all
from harness.store.merge import merge_manifests, read_run
from tests.commands.test_own_cases import CASE, LEAKY, write


def first_to_start(slow, quick, slots):
    """The kinds of the tasks that fill the slots. None of them ends before all have started."""
    started, all_started = [], threading.Barrier(slots)

    def task(kind):
        def run():
            started.append(kind)
            all_started.wait(timeout=60)

        return Task(run, memory_bytes=1, starts_slowly=kind == "slow")

    run_all([*map(task, ["quick"] * quick + ["slow"] * slow)], slots, memory_bytes=100)
    assert len(started) == slow + quick
    return sorted(started[:slots])


def test_slow_starters_go_first_but_leave_half_of_the_slots():
    assert first_to_start(slow=8, quick=8, slots=4) == ["quick", "quick", "slow", "slow"]


def test_slow_starters_take_the_slots_that_nothing_else_wants():
    assert first_to_start(slow=7, quick=1, slots=4) == ["quick", "slow", "slow", "slow"]


def test_one_slot_runs_every_task_and_one_that_needs_the_gpu_alone_comes_last():
    order = []
    kinds = {"alone": {"alone": True, "starts_slowly": True}, "quick": {}, "slow": {"starts_slowly": True}}
    run_all([Task(lambda name=name: order.append(name), 1, **kind) for name, kind in kinds.items()], 1, 100)
    assert order == ["slow", "quick", "alone"]


def test_the_probes_pass_of_a_case_with_many_handles_waits_for_all_others(leakcov):
    cases = "".join(
        f'{CASE.format(name)}source = "leak.c"\n{more}\n'
        for name, more in (("first", "many_handles = true"), ("second", ""))
    )
    write(leakcov.folder, {"leak.c": LEAKY.replace("MIB", "2"), "cases.toml": cases})
    ran = leakcov.run("cases.toml", "--jobs", "1")
    passes = sorted(ran.out.glob("records/mine/*/*/*/0/pass.json"), key=lambda record: record.stat().st_mtime_ns)
    assert len(passes) >= 2
    assert passes[-1] == ran.out / "records/mine/first/1-ranks/probe/0/pass.json"


SAYS_ITS_QUEUES = '#!/bin/sh\necho "queues: ${CUDA_DEVICE_MAX_CONNECTIONS:-default}"\n'


@pytest.mark.parametrize(
    ("key", "users", "queues"),
    [("", {}, "default"), ("one_queue = true", {}, "1"), ("one_queue = true", {QUEUES_VARIABLE: "4"}, "4")],
)
def test_both_passes_get_one_queue_if_the_case_asks_and_the_user_has_not_chosen(leakcov, key, users, queues):
    write(leakcov.folder, {"say": SAYS_ITS_QUEUES, "cases.toml": f'{CASE.format("say")}program = "say"\n{key}'})
    (leakcov.folder / "say").chmod(0o755)
    ran = leakcov.run("cases.toml", env=users)
    outputs = ran.out.glob("records/mine/say/*/*/0/output.txt")
    assert [output.read_text() for output in outputs] == [f"queues: {queues}\n"] * 2


def test_built_in_cases_have_one_queue_unless_they_decline():
    catalogue = load_catalogue()
    assert catalogue["runtime/malloc-fixed"].case.environment == {QUEUES_VARIABLE: "1"}
    assert catalogue["handles/streams"].case.environment == {}


def test_a_stored_run_with_the_usual_queues_merges_with_one_of_today(recording):
    stored, catalogue = read_run(recording), load_catalogue()
    todays = replace(stored, jobs=[replace(job, case=catalogue[job.id].case) for job in stored.jobs])
    assert todays.jobs != stored.jobs
    assert [job.case for job in merge_manifests([stored, todays]).jobs] == [job.case for job in stored.jobs]
