"""Baselines and suppressions change checks, never bytes or findings."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from harness.judge.policy import baselines
from harness.judge.policy.gate import exit_status
from harness.judge.policy.inheritance import shortened, written_out
from harness.model.reasons import Why
from harness.model.records import Frame
from harness.model.waivers import Baseline, Known, Rule, Scope, Suppressions
from harness.runner.judging import report_of
from harness.store.files import read_toml, write_json
from harness.store.waivers import write_waivers
from tests.handmade import TOOL, at, block, log, make_run, process
from tests.support import MIB, says

LEAKY = process(block(MIB))


def update_baseline(report, old):
    return baselines.update_baseline(report, old, {})


def report(path, record, text, **options):
    return report_of(*make_run(path, record, text, **options))


@pytest.fixture
def baseline(tmp_path):
    return update_baseline(report(tmp_path, LEAKY, log()), Baseline())


def test_a_known_miss_is_skipped_with_its_reason(tmp_path, baseline):
    known = report(tmp_path, LEAKY, log(), baseline=baseline)
    (result,) = known.results
    assert (exit_status(known), result.finding, result.checks[0].outcome) == (0, "missed", "skipped")
    assert "1 MiB leaked" in result.checks[0].message


def test_a_known_miss_that_is_now_detected_fails_and_asks_for_an_update(tmp_path, baseline):
    mended = report(tmp_path, LEAKY, log(MIB), baseline=baseline)
    assert (exit_status(mended), mended.results[0].finding) == (1, "detected")
    assert "update the baseline" in mended.results[0].checks[0].message
    assert update_baseline(mended, baseline).scope[0].known == []


def test_another_kind_of_miss_or_a_crash_is_not_waived(tmp_path, baseline):
    assert exit_status(report(tmp_path, process(block(MIB, count=2)), log(MIB), baseline=baseline)) == 1
    assert exit_status(report(tmp_path, LEAKY, "", baseline=baseline)) == 3


def hung(path, **options):
    folder, manifest = make_run(path, LEAKY, "", **options)
    rank = folder.rank(manifest.jobs[1], TOOL.key, 0)
    write_json(rank.record, replace(rank.read(), ending="timeout", status=None))
    return report_of(folder, manifest)


def test_a_baseline_written_after_a_hang_still_knows_the_miss(tmp_path, baseline):
    assert exit_status(hung(tmp_path, baseline=baseline)) == 3
    both = update_baseline(hung(tmp_path), baseline)
    assert [known.finding for known in both.scope[0].known] == ["missed", "inconclusive"]
    assert update_baseline(hung(tmp_path), both) == both
    assert exit_status(hung(tmp_path, baseline=both)) == 0
    assert exit_status(report(tmp_path, LEAKY, log(), baseline=both)) == 0


@pytest.mark.parametrize("order", [1, -1])
def test_a_miss_that_is_mended_is_noticed_beside_a_known_hang(tmp_path, baseline, order):
    (scope,) = update_baseline(hung(tmp_path), baseline).scope
    both = Baseline(scope=[replace(scope, known=scope.known[::order])])
    mended = report(tmp_path, LEAKY, log(MIB), baseline=both)
    assert (exit_status(mended), update_baseline(mended, both).scope[0].known) == (1, [])


@pytest.mark.parametrize(
    "other", [{"version": "1.0"}, {"architecture": "sm_80"}, {"driver_branch": "570"}, {"variant": "x"}]
)
def test_a_baseline_holds_only_for_its_tool_and_machine(tmp_path, baseline, other):
    elsewhere = Baseline(scope=[replace(baseline.scope[0], **other)])
    result = report(tmp_path, LEAKY, log(), baseline=elsewhere)
    assert exit_status(result) == 1
    assert says(result.notes[0], Why.NO_BASELINE_SCOPE)
    assert len(update_baseline(result, elsewhere).scope) == 2


def test_a_blind_tool_can_be_accepted_until_it_sees(tmp_path):
    accepted = update_baseline(report(tmp_path, LEAKY, log(), canary=()), Baseline())
    assert exit_status(report(tmp_path, process(), log(), canary=(), baseline=accepted)) == 0
    assert exit_status(report(tmp_path, process(status="full"), log(), canary=(), baseline=accepted)) == 3
    assert exit_status(report(tmp_path, process(), log(), baseline=accepted)) == 1


def test_a_new_release_is_written_as_its_difference_from_the_one_before(tmp_path, baseline):
    (scope,) = baseline.scope
    mended = Known("old/miss", "missed", "mended since")
    earlier = Baseline(scope=[replace(scope, version="1.0", known=[*scope.known, mended])])
    both = update_baseline(report(tmp_path, LEAKY, log()), earlier)
    assert (both.scope[1].same_as, both.scope[1].but, both.scope[1].known) == ("1.0", ["old/miss"], [])
    write_waivers(tmp_path / "known.toml", both, "Known misses.")
    assert read_toml(tmp_path / "known.toml", Baseline) == both
    assert exit_status(report(tmp_path, LEAKY, log(), baseline=both)) == 0


def test_rewriting_a_scope_leaves_those_that_inherit_from_it_as_they_were(tmp_path, baseline):
    (scope,) = baseline.scope
    heir = replace(scope, version="9999", same_as=scope.version, known=[])
    after = update_baseline(report(tmp_path, LEAKY, log(MIB)), Baseline(scope=[scope, heir]))
    assert [each.known for each in written_out(after).values()] == [[], scope.known]


@pytest.mark.parametrize("base", ["1", "2", "3"])
def test_a_scope_can_only_be_the_same_as_an_earlier_one(base):
    machine = {"tool": "t", "architecture": "sm_90", "driver_branch": "580"}
    with pytest.raises(ValueError, match="no earlier scope"):
        Baseline(scope=[Scope(version="2", same_as=base, **machine), Scope(version="3", **machine)])


cases = st.sampled_from("abc")
entries = st.builds(Known, cases, st.sampled_from(["missed", "partial"]), st.sampled_from("xy"), st.integers(1, 2))


@given(st.lists(st.tuples(st.sets(entries), st.sets(cases)), min_size=1, max_size=4))
def test_shortening_a_baseline_loses_nothing(contents):
    machine = {"tool": "t", "architecture": "sm_90", "driver_branch": "580"}
    scopes = [
        Scope(version=str(at), same_as=str(at - 1) if at else None, known=[*known], later_cases=[*seen], **machine)
        for at, (known, seen) in enumerate(contents)
    ]
    again = written_out(shortened({scope.key: scope for scope in scopes}))
    assert [(set(scope.known), set(scope.later_cases)) for scope in again.values()] == contents


THROUGH_FFT = process(block(MIB, Frame("/lib/libcufft.so.12", 1, "cufftPlan1d"), at(7, "plan"), at(20)))


@pytest.mark.parametrize(
    ("keys", "status"),
    [
        ({"library": "cufft"}, 0),
        ({"library": "libcufft.so*"}, 0),
        ({"function": "plan"}, 0),
        ({"function": "cufftPlan*"}, 0),
        ({"item_class": "leak"}, 0),
        ({"library": "cuFFT", "function": "other"}, 1),
        ({"library": "cuFFT", "max_bytes": "1023KiB"}, 1),
    ],
)
def test_a_rule_waives_what_it_matches_up_to_its_cap(tmp_path, keys, status):
    from harness.model.results import ItemClass

    keys = keys | ({"item_class": ItemClass(keys["item_class"])} if "item_class" in keys else {})
    rules = Suppressions(rule=[Rule(**{"max_bytes": "1MiB", "reason": "made once"} | keys)])
    result = report(tmp_path, THROUGH_FFT, log(), mode="audit", suppressions=rules)
    assert (exit_status(result), bool(result.notes)) == (status, bool(status))
    assert (result.results[0].leaked_bytes, result.results[0].finding, result.results[0].program) == (
        MIB,
        "missed",
        "leaks",
    )
