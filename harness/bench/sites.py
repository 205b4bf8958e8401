"""How judging and reporting scale with the size of a capture. The input is one recorded site, copied."""

import os
from pathlib import Path

from msgspec.structs import replace

from ..model import places
from ..model.errors import Exit, LeakcovError
from ..model.manifest import PROBE, Job
from ..model.records import Capture, Cohort, Frame, Moment
from ..model.waivers import Suppressions
from ..report.markdown import table
from ..store.archive import opened
from ..store.files import read_toml, write_json
from ..store.merge import read_run
from ..store.runs import RunFolder
from .request import BenchRequest
from .timing import Usage, leakcov, timed

CASE = "runtime/malloc"
CALLERS, DEPTH = 10, 5
"""Each site's stack passes through one of so many callers, at each of so many levels."""
RULES = 2000


def widen(capture: Capture, count: int) -> Capture:
    """Each copy of the leak has its own path through the same wrapper, and leaks twice."""
    (leak,) = (holding for holding in capture.holdings if holding.kind == "device")
    site, base = capture.sites[leak.site], len(capture.frames)
    user = next(at for at, index in enumerate(site.stack) if capture.frames[index].function == "main")
    callers = [Frame("app", n, f"caller_{n}", "solver.c", n + 1) for n in range(CALLERS * DEPTH)]
    one_kept = 1, leak.bytes, 1, leak.bytes
    cohorts = [Cohort("idle", 2, 1, 1, *one_kept), Cohort("used", 1, 2, 1, *one_kept)]
    sites = []
    for number in range(count):
        path = [base + level * CALLERS + number // CALLERS**level % CALLERS for level in range(DEPTH)]
        stack = [*site.stack[: user + 1], *path, *site.stack[user + 1 :]]
        sites.append(replace(site, stack=stack, allocated=2, cohorts=cohorts, peak_count=2, peak_bytes=2 * leak.bytes))
    total = 2 * count * leak.bytes
    return replace(
        capture,
        frames=[*capture.frames, *callers],
        sites=sites,
        holdings=[replace(leak, site=number, count=2) for number in range(count)],
        checkpoints=[],
        end=Moment(launches=2 * count),
        measured=(total, total),
        metered_live_bytes=total,
        peak_bytes=total,
    )


def _write_run(source: RunFolder, folder: RunFolder, count: int) -> None:
    manifest, job = read_run(source), Job(id="audit/wide")
    recorded = source.rank(next(each for each in manifest.jobs if each.id == CASE), PROBE, 0)
    folder.write_manifest(replace(manifest, mode="audit", tools=[], jobs=[job]))
    write_json(folder.rank(job, PROBE, 0).record, recorded.read())
    write_json(folder.rank(job, PROBE, 0).process(0), widen(recorded.processes_if_whole()[0], count))


def _prepared(work: Path, count: int) -> Path:
    """In a child, since a command's peak memory starts from that of the process that starts it."""
    folder = work / str(count)
    if (child := os.fork()) == 0:
        try:
            with opened(places.RECORDING) as recording:
                _write_run(recording, RunFolder(folder), count)
        finally:
            os._exit(0)
    os.waitpid(child, 0)
    return folder


def _row(name: str, folder: Path, expected: Exit, *options: object) -> list[str]:
    usage: Usage = timed(leakcov("report", folder, "--out", folder, *options))
    if usage.status != expected:
        raise LeakcovError(f"{name} ended with status {usage.status}")
    return [name, f"{usage.seconds:.1f} s", f"{usage.peak_bytes / 1e6:.0f} MB"]


def sites(_: BenchRequest, work: Path) -> str:
    rows = [_row(f"{count:,} sites", _prepared(work, count), Exit.FAILED) for count in (10_000, 100_000)]
    folder, rules = _prepared(work, RULES), work / "rules.toml"
    rows.append(_row(f"{RULES:,} sites, drafting a rule for each", folder, Exit.FAILED, "--write-suppressions", rules))
    drafted = len(read_toml(rules, Suppressions).rule)
    rows.append(_row(f"{RULES:,} sites, matching {drafted:,} rules", folder, Exit.OK, "--suppressions", rules))
    return table([f"`leakcov report`, on {len(os.sched_getaffinity(0))} cores", "Time", "Peak memory"], rows)
