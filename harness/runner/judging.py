"""From a run to its report: the judge decides, and then `report` chooses the words."""

from pathlib import Path

from ..assets import load_catalogue
from ..judge.passes import excerpt
from ..judge.policy.baselines import apply_baseline
from ..judge.run import judge_run
from ..model.cases import Case
from ..model.manifest import Manifest
from ..model.results import Report
from ..model.verdicts import Verdicts
from ..report.wording import word
from ..store.archive import opened
from ..store.files import read_json
from ..store.merge import read_run
from ..store.migrations import with_paths
from ..store.runs import RunFolder


def cases_of(manifest: Manifest) -> dict[str, Case]:
    """Whether a built-in case is a later one is asked of today's catalogue, since a stored run may not say."""
    stored = {job.id: job.case for job in manifest.jobs if job.case}
    return stored | {entry.case.id: entry.case for entry in load_catalogue().entries}


def verdicts_of(folder: RunFolder, manifest: Manifest, in_job: str = "") -> Verdicts:
    verdicts = judge_run(folder, manifest, in_job)
    if manifest.policy.baseline:
        apply_baseline(verdicts, manifest.policy.baseline, cases_of(manifest))
    return verdicts


def worded(verdicts: Verdicts) -> Report:
    return word(verdicts, excerpt)


def report_of(folder: RunFolder, manifest: Manifest) -> Report:
    return worded(verdicts_of(folder, manifest))


def report_at(path: Path) -> Report:
    """Records are judged afresh, so that only the runs differ. A report alone is taken as it is."""
    report = path if path.suffix.lower() == ".json" else path / "report.json"
    if report.is_file() and (report == path or not (path / "records").exists()):
        return with_paths(read_json(report, Report))
    with opened(path) as folder:
        return report_of(folder, read_run(folder))
