"""Opens a run folder for a command, and at the end judges it and writes the reports."""

import argparse
import signal
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from harness.cli.messages import tell
from harness.model.errors import Exit
from harness.model.manifest import Manifest
from harness.model.results import Report
from harness.model.waivers import Baseline, Suppressions
from harness.observe.launch import Launches
from harness.observe.tree import STOP_SIGNALS
from harness.store.files import read_toml, write_json, write_toml, write_whole
from harness.store.runs import RunFolder


@contextmanager
def fresh_folder(path: Path) -> Iterator[RunFolder]:
    """An earlier run goes aside before anything can fail, so its reports never pass for this one's."""
    folder = RunFolder(path.absolute())
    with folder.locked():
        if earlier := folder.set_aside():
            tell(f"the earlier run in {path} is now in {path / earlier.relative_to(folder.path)}")
        yield folder


@contextmanager
def interruptible() -> Iterator[Launches]:
    """Inside this, Ctrl-C and SIGTERM end the programs, and leave leakcov to report on them."""
    launches = Launches()
    wanted = [
        number for number in STOP_SIGNALS if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN
    ]
    previous = {number: signal.signal(number, lambda *_: launches.interrupt()) for number in wanted}
    try:
        yield launches
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)


def _write_waivers(report: Report, manifest: Manifest, arguments: argparse.Namespace) -> None:
    from harness.judge.baselines import update_baseline
    from harness.judge.suppressions import draft

    if path := vars(arguments).get("write_baseline"):
        old = read_toml(path, Baseline) if path.exists() else manifest.policy.baseline or Baseline()
        write_toml(path, update_baseline(report, old), "Known misses. `--write-baseline` keeps reasons that you edit.")
        tell(f"wrote the baseline {path}")
    if path := vars(arguments).get("write_suppressions"):
        kept = read_toml(path, Suppressions).rule if path.exists() else []
        rules = list(dict.fromkeys([*kept, *draft(report, manifest.policy).rule]))
        write_toml(path, Suppressions(rule=rules), "Items that this project accepts. Give each rule a real reason.")
        tell(f"wrote the suppressions {path}")


def publish(
    folder: RunFolder,
    manifest: Manifest,
    arguments: argparse.Namespace,
    interrupted: bool = False,
    judged: Report | None = None,
) -> Exit:
    """`judged` spares a second reading of the records, where the caller has just judged them."""
    from harness.judge.gate import exit_status
    from harness.judge.run import judge_run
    from harness.report.console import make_console, print_report, say
    from harness.report.junit import render_junit
    from harness.report.markdown import render_matrix, render_summary
    from harness.report.page import render_page

    report = judged or judge_run(folder, manifest)
    report.notes += ["the run was interrupted; the results that had finished are kept"] if interrupted else []
    write_json(folder.path / "report.json", report)
    write_whole(folder.path / "junit.xml", render_junit(report))
    write_whole(folder.path / "summary.md", render_summary(report))
    write_whole(folder.path / "report.html", render_page(report))
    if path := vars(arguments).get("matrix"):
        write_whole(path, render_matrix(report))
    _write_waivers(report, manifest, arguments)
    # An audited program has the standard output to itself.
    console = make_console(stderr="program" in arguments)
    print_report(console, report)
    say(console, f"Reports are in {arguments.out}: report.html, junit.xml, report.json, summary.md")
    return exit_status(report) or (Exit.UNCHECKED if interrupted else Exit.OK)
