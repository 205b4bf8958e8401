"""What a pipeline relies on: names, summaries, the command that repeats a run, and a look at a running audit."""

import argparse
import json
import re
import shlex
from xml.etree import ElementTree

import pytest

from harness.cli import audit
from tests.support import MIB, ROOT, require, wait_for

GROWS = """
    start(); kept = []
    for step in range(60):
        {}; launch(); time.sleep(0.005)
    open("ready", "w").close()
    while not os.path.exists("stop"):
        time.sleep(0.02)
    for block in kept: free(block)
"""


@pytest.mark.parametrize(
    ("step", "status", "outcome", "in_the_end"),
    [("kept.append(alloc(2 * MIB))", 1, "failure", 1), ("free(alloc(2 * MIB))", 3, "error", 0)],
)
def test_a_report_on_a_running_audit_is_unfinished_and_disturbs_nothing(leakcov, step, status, outcome, in_the_end):
    running = leakcov.start("audit", "--no-tool", "--out", "out", "--", *leakcov.script(GROWS.format(step)))
    try:
        wait_for((leakcov.folder / "ready").exists)
        so_far, in_place = leakcov("report", "out", "--out", "now"), leakcov("report", "out", "--out", "out")
    finally:
        (leakcov.folder / "stop").touch()
    assert (so_far.status, so_far.junit["the program does not leak"], so_far.report["unfinished"]) == (
        status,
        outcome,
        True,
    )
    assert "UNFINISHED" in so_far.stdout
    assert sum(item["bytes"] for item in so_far.items("growth")) == status % 3 * 120 * MIB
    assert (in_place.status, "still being written" in in_place.stderr) == (2, True)
    assert running.wait() == in_the_end
    assert leakcov("report", "now", "--out", "again").status == status


def test_named_audits_of_one_program_merge(leakcov):
    program = leakcov.script("start(); sys.argv[1] == 'leaks' and alloc(MIB)")
    for out, name, word in (("a", "mesh: fine", "leaks"), ("b", "mesh? fine", "tidy")):
        leakcov("audit", "--no-tool", "--name", name, "--out", out, "--", *program, word)
    merged = leakcov("report", "a", "b", "--out", "out")
    assert [(case["claim"], r["program"]) for case, r in zip(merged.report["cases"], merged.results, strict=True)] == [
        ("mesh: fine", "leaks"),
        ("mesh? fine", "ok"),
    ]


def test_the_repeat_command_asks_for_the_same_audit(leakcov):
    (leakcov.folder / "my rules.toml").touch()
    options = "--name=-x", "--fail-on", "leak,retained", "--threshold", "1MiB", "--suppressions", "my rules.toml"
    ran = leakcov.audit("start(); alloc(MIB)", *options, "--timeout", "5m", "--max-peak", "1GiB")
    text = next(ElementTree.parse(ran.out / "junit.xml").iter("failure")).text
    parser = argparse.ArgumentParser()
    audit.configure(parser)
    again = audit.request_from(parser.parse_args(shlex.split(text.partition("Repeat: ")[2])[2:]))
    assert (again.name, again.observation.timeout, again.wants_a_tool) == ("-x", 300, False)
    assert (again.gate.fail_on, again.gate.threshold, again.gate.max_peak) == (("leak", "retained"), MIB, 1024 * MIB)
    assert again.gate.suppressions.name == "my rules.toml"


def test_a_duration_is_not_cut_short_by_the_default_time_out():
    parser = argparse.ArgumentParser()
    audit.configure(parser)
    request = audit.request_from(parser.parse_args(["--duration", "2h", "--", "true"]))
    assert request.observation.timeout > request.duration == 7200


def test_a_report_with_other_options_leaves_the_runs_policy_alone(leakcov):
    leakcov.audit("start(); alloc(MIB)")
    before = json.loads((leakcov.out / "manifest.json").read_text())
    assert leakcov("report", "out", "--out", "out", "--fail-on", "none").status == 0
    assert json.loads((leakcov.out / "manifest.json").read_text()) == before
    assert leakcov("report", "out", "--out", "out").status == 1


def test_a_skip_gives_its_reason_in_its_text(leakcov):
    ran = leakcov.audit("start()")
    assert [skip.text for skip in ElementTree.parse(ran.out / "junit.xml").iter("skipped")] == ["no tool was run"]


@pytest.mark.parametrize("options", [(), ("--baseline", ROOT / "cases/baselines/sm_90-580.toml")], ids=["red", "green"])
def test_the_whole_catalogue_fits_one_screen(bare, options):
    ran = bare("report", "--recorded", "--out", "out", *options)
    lines = ran.said.splitlines()
    assert (len(lines) <= 50, max(map(len, lines)) <= 100) == (True, True)
    assert ("FAIL arrays/float and" in ran.stdout) == (not options)
    assert re.search(r"compute-sanitizer 2025.3.1: \d+ clean", ran.stdout)


def test_verbose_keeps_the_table(bare):
    assert bare("report", "--recorded", "--out", "out", "--verbose").stdout.count("arrays/") > 15


def test_the_manuals_workflow_is_one_that_github_accepts(bare):
    workflow = re.search(r"## GitHub Actions.*?```yaml\n(.*?)```", (ROOT / "docs/ci.md").read_text(), re.DOTALL)[1]
    (bare.folder / "leaks.yml").write_text(workflow)
    (bare.folder / "runners.yml").write_text("self-hosted-runner:\n  labels: [gpu]\n")
    ran = bare.other(require("actionlint"), "-config-file", "runners.yml", "leaks.yml")
    assert (ran.status, ran.said) == (0, "")
