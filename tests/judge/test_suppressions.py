"""A rule waives the path that it names and no other. The captures are hand-made."""

from fnmatch import fnmatchcase

import pytest
from hypothesis import given
from hypothesis import strategies as st

from harness.judge.policy.patterns import Patterns
from harness.judge.policy.suppressions import draft
from harness.judge.run import judge_run
from harness.model.waivers import Rule, Suppressions
from harness.report.wording import draft_reason
from tests.captures import MIB, Program
from tests.handmade import at, make_audit

HELPER = at(9, "make_field(int)", "/src/suite.cu")
CONVERGES = at(17, "Sizes_Converges_Test::TestBody()", "/src/suite.cu")
PERIODIC = at(23, "Halo_Periodic_Test::TestBody()", "/src/suite.cu")


def still_failing(path, capture, rules):
    (verdict,) = judge_run(*make_audit(path, capture, suppressions=Suppressions(rule=rules))).each
    return sorted(line.bytes // MIB for line in verdict.blamed)


@pytest.mark.parametrize(
    ("keys", "failing"),
    [
        ({"function": "Sizes_Converges_Test::TestBody*"}, [4]),
        ({"function": "make_field"}, []),
        ({"site": "suite.cu:23"}, [18]),
        ({"site": "suite.cu:*", "function": "Halo_*"}, [18]),
        ({"site": "suite.cu:2"}, [4, 18]),
        ({"path": ("make_field", "*Converges*")}, [4]),
        ({"path": ("suite.cu:9", "Halo_Periodic_Test::TestBody (suite.cu:23)", "main")}, [18]),
        ({"path": ("*", "suite.cu:17"), "site": "suite.cu:23"}, [4, 18]),
        ({"path": ("Halo_*",)}, [4, 18]),
        ({"path": ("make_field\N{NO-BREAK SPACE}(suite.cu:9)", " Halo_* ")}, [18]),
        ({"site": "suite.cu:23\N{NO-BREAK SPACE}"}, [18]),
        ({"site": " "}, [4, 18]),
    ],
)
def test_a_rule_for_one_test_waives_only_that_test(tmp_path, p, keys, failing):
    p.make(18 * MIB, HELPER, CONVERGES, 40), p.make(4 * MIB, HELPER, PERIODIC, 40)
    assert still_failing(tmp_path, p.capture(), [Rule(max_bytes="1GiB", reason="known", **keys)]) == failing


def test_a_cap_of_nothing_waives_no_pile_of_handles(tmp_path, p):
    p.free(*p.loop(20, kind="graph-exec"))
    assert still_failing(tmp_path, p.capture(), [Rule(function="main", max_bytes=0, reason="known")]) == [20]


def drafted(path, capture):
    folder, manifest = make_audit(path, capture)
    return draft(judge_run(folder, manifest).each, manifest.policy, draft_reason).rule


@pytest.mark.parametrize("inner", [(), (HELPER,), (at(3, "operator[]", "/src/a*b.cu"),)])
def test_a_drafted_rule_follows_a_line_that_moves_and_waives_no_other_function(tmp_path, inner):
    first, moved, other = Program(), Program(), Program()
    other.make(MIB, *inner, at(5, "another"))
    first.make(MIB, *inner, at(5, "<module>")), moved.make(MIB, *inner, at(6, "<module>"))
    rules = drafted(tmp_path / "draft", first.capture())
    assert still_failing(tmp_path / "same", first.capture(), rules) == []
    assert still_failing(tmp_path / "moved", moved.capture(), rules) == []
    assert still_failing(tmp_path / "other", other.capture(), rules) == [1]


def test_thousands_of_drafted_rules_each_find_their_own_path(tmp_path, p):
    for number in range(2000):
        p.make((1 + number % 7) * MIB, HELPER, *(at(100, f"step_{bit}") for bit in f"{number:b}"))
    rules = drafted(tmp_path / "draft", p.capture())
    assert (len(rules), still_failing(tmp_path / "again", p.capture(), rules)) == (2000, [])


texts = st.text("ab*?[]!", max_size=6)


@given(st.lists(texts, max_size=6), texts)
def test_the_index_finds_what_trying_each_pattern_finds(patterns, name):
    index = Patterns()
    for pattern in patterns:
        index.add(pattern, pattern)
    assert sorted(index.matching([name])) == sorted(pattern for pattern in patterns if fnmatchcase(name, pattern))
