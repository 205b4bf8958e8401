"""Opens a run folder for a command, and at the end judges it and writes the reports."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from ..model.errors import Exit
from ..model.manifest import Manifest
from ..model.results import Report
from ..model.verdicts import Verdicts
from ..model.waivers import Baseline, Suppressions
from ..record.launching.launch import Launches
from ..record.wrapper.signals import passing_on
from ..store.files import as_bytes, read_toml, write_whole
from ..store.runs import RunFolder
from .messages import tell
from .requests import Outputs


class Published(NamedTuple):
    report: Report
    status: Exit
    own_status: int = 0
    """An audited program's. It is negative for a signal."""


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
    """Inside this, signals are for the programs. One that asks to stop also keeps further ones from starting."""
    launches = Launches()
    with passing_on(launches.pass_on, on_stop=launches.interrupt):
        yield launches


def _write_waivers(verdicts: Verdicts, report: Report, manifest: Manifest, outputs: Outputs) -> None:
    from ..judge.policy.baselines import update_baseline
    from ..judge.policy.suppressions import draft
    from ..report.wording import draft_reason
    from ..store.waivers import write_waivers
    from .judging import cases_of

    if path := outputs.baseline:
        old = read_toml(path, Baseline) if path.exists() else manifest.policy.baseline or Baseline()
        baseline = update_baseline(report, old, cases_of(manifest))
        write_waivers(path, baseline, "Known misses. `--write-baseline` keeps what you edit.")
        tell(f"wrote the baseline {path}")
    if path := outputs.suppressions:
        kept = read_toml(path, Suppressions).rule if path.exists() else []
        rules = list(dict.fromkeys([*kept, *draft(verdicts.each, manifest.policy, draft_reason).rule]))
        write_waivers(path, Suppressions(rule=rules), "Items that this project accepts. Give each rule a real reason.")
        tell(f"wrote the suppressions {path}")


def publish(
    folder: RunFolder,
    manifest: Manifest,
    outputs: Outputs,
    interrupted: bool = False,
    judged: Verdicts | None = None,
) -> Published:
    """`judged` spares a second reading of the records, where the caller has just judged them."""
    from ..judge.policy.gate import exit_status
    from ..report.junit import render_junit
    from ..report.markdown import render_matrix, render_summary
    from ..report.page import render_page
    from .judging import verdicts_of, worded

    verdicts = judged or verdicts_of(folder, manifest)
    report = worded(verdicts)
    if interrupted:
        report.notes.append("the run was interrupted; the results that had finished are kept")
    others = {
        "junit.xml": render_junit(report),
        "summary.md": as_bytes(render_summary(report)),
        "report.html": as_bytes(render_page(report)),
    }
    for file in folder.write_reports(report, others):
        tell(f"the program wrote {file}, so leakcov did not; `leakcov report` with another --out gives every report")
    if outputs.matrix:
        write_whole(outputs.matrix, render_matrix(report))
    _write_waivers(verdicts, report, manifest, outputs)
    return Published(report, exit_status(report) or (Exit.UNCHECKED if interrupted else Exit.OK))
