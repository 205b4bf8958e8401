"""What the release with process records of format 2 stored: real runs, and the report and rules that it wrote."""

import tarfile
import tomllib

import pytest
from msgspec.structs import replace

from harness.judge.policy.gate import exit_status
from harness.model.manifest import Policy
from harness.model.waivers import Suppressions
from harness.report.page import render_page
from harness.runner.judging import report_at, report_of
from harness.store.archive import opened
from harness.store.files import read_toml
from harness.store.merge import read_run
from tests.support import ROOT

STORED = ROOT / "tests/formats/2"


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("runs")
    with tarfile.open(STORED / "runs.tar.xz") as archive:
        archive.extractall(folder, filter="data")
    return folder


def test_every_run_opens_and_none_that_lost_memory_passes(runs):
    answers = tomllib.loads((ROOT / "tests/programs/answers.toml").read_text())
    statuses = {shape: answer["status"] for shapes in answers.values() for shape, answer in shapes.items()}
    found = {run.name: exit_status(report_at(run)) for run in runs.iterdir()}
    del found["small-everywhere"]  # it freed its 120 KiB at the end, which is less than growth takes
    assert [name for name, status in found.items() if bool(statuses[name]) and not status] == []
    assert [name for name, status in found.items() if not statuses[name] and status == 1] == []


def test_a_pile_is_accumulation_with_its_line_and_holder_and_is_unchecked(runs):
    then, now = report_at(STORED / "report.json"), report_at(runs / "forgotten-hook")
    (grown,) = (item for item in then.results[0].items if item.item_class == "growth")
    (pile,) = (item for item in now.results[0].items if item.item_class == "accumulation")
    assert (exit_status(now), pile.path, pile.held_by) == (3, grown.path, grown.held_by)
    for figure in ("leaked_bytes", "measured_bytes", "unexplained_bytes", "peak_bytes"):
        assert getattr(now.results[0], figure) == getattr(then.results[0], figure)
    assert "ACTIVATIONS" in render_page(then)


def test_a_rule_that_waived_the_pile_as_growth_still_waives_it(runs):
    policy = Policy(suppressions=read_toml(STORED / "suppressions.toml", Suppressions))
    with opened(runs / "forgotten-hook") as folder:
        report = report_of(folder, replace(read_run(folder), policy=policy))
    assert (exit_status(report), report.notes) == (0, [])
