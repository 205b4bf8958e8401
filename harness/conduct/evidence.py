"""Writes an evidence bundle for each flagged job of a run."""

import io
import os
import tarfile
import time
from collections import defaultdict
from pathlib import Path

import msgspec

from .. import assets
from ..build.programs import source_digest
from ..judge.passes import excerpt
from ..model.errors import Exit, InputError
from ..model.manifest import Job, Manifest
from ..model.results import Finding, Result
from ..model.units import MIB, plural
from ..report.evidence import Source, Subject, is_evidence, one_file, render_bundle
from ..report.text import fold
from ..store.archive import opened, scrubber_for
from ..store.files import write_whole
from ..store.merge import read_run
from ..store.privacy import Scrubber
from ..store.runs import RunFolder
from .judging import report_of
from .messages import tell
from .requests import EvidenceRequest

MAX_LOG = 8 * MIB
MAX_LOGS = 64


def _by_job(results: list[Result]) -> dict[tuple[str, int], list[Result]]:
    groups: dict[tuple[str, int], list[Result]] = defaultdict(list)
    for result in results:
        groups[result.case, result.world_size].append(result)
    return groups


def _source(job: Job, catalogue: assets.Catalogue) -> Source | None:
    if job.case is None:
        return None
    path = next((entry.source for entry in catalogue.entries if entry.case.id == job.id), None)
    if path is None:
        tell(f"{job.id}: its source was not found, so the bundle has none; name its case file with --cases")
        return None
    if source_digest(path) != job.source_digest:
        tell(f"{job.id}: {path.name} has changed since the run; check that the bundle's script still shows the finding")
    return one_file(path)


def _logs(
    folder: RunFolder, manifest: Manifest, job: Job, results: list[Result]
) -> dict[tuple[str, int], tuple[str, str]]:
    tools = {tool.label: tool for tool in manifest.tools}
    logs = {}
    for group in sorted(fold(results), key=lambda group: not is_evidence(group.first))[:MAX_LOGS]:
        result, key = group.first, tools[group.first.tool_label].key
        name = f"logs/{key}{f'.rank-{result.rank}' if job.world_size > 1 else ''}.log"
        logs[result.tool_label, result.rank] = name, excerpt(folder.rank(job, key, result.rank).log, MAX_LOG)
    return logs


def _write(out: Path, name: str, files: dict[str, str]) -> None:
    if (out / name).exists():
        earlier = out / "earlier" / f"{name}-{time.time_ns()}"
        earlier.parent.mkdir(exist_ok=True)
        (out / name).rename(earlier)
        tell(f"the earlier bundle {name} is now {earlier}")
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz") as archive:
        for path, text in files.items():
            data, member = text.encode(errors="replace"), tarfile.TarInfo(f"{name}/{path}")
            member.size, member.mode, member.mtime = (
                len(data),
                0o755 if path.endswith(".sh") else 0o644,
                int(time.time()),
            )
            archive.addfile(member, io.BytesIO(data))
            write_whole(out / name / path, data)
            (out / name / path).chmod(member.mode)
    write_whole(out / f"{name}.tar.gz", packed.getvalue())


def _scrubbed(result: Result, scrub: Scrubber) -> Result:
    clean = msgspec.to_builtins(result)
    for record, keys in (
        (clean, ("reason",)),
        *((item, ("site", "function", "process", "cause")) for item in clean["items"]),
    ):
        record.update({key: scrub(record[key]) for key in keys if record.get(key)})
    for item in clean["items"]:
        item["path"] = list(map(scrub, item.get("path", ())))
    return msgspec.convert(clean, Result)


def write_evidence(request: EvidenceRequest) -> Exit:
    repeats: list[Result] = []
    for path in request.also:
        with opened(path) as other:
            repeats += report_of(other, read_run(other)).results
    catalogue = assets.load_catalogue(request.case_files)
    with opened(request.run) as folder:
        manifest = read_run(folder)
        results, others = _by_job(report_of(folder, manifest).results), _by_job(repeats)
        wanted = request.case
        jobs = [job for job in manifest.jobs if job.reported and wanted in job.id]
        jobs = [job for job in jobs if job.id == wanted] or jobs
        if not jobs:
            raise InputError(f"no case in this run matches {wanted!r}")
        scrub, written = scrubber_for(folder, dict(os.environ)), 0
        for job in jobs:
            key = job.id, job.world_size
            # A blind tool misses everything. One bundle, the canary's, says so.
            with_blind = request.with_blind or wanted or job.case is None or job.id.startswith("canary/")
            if not any(is_evidence(result) and (with_blind or not result.tool_blind) for result in results[key]):
                continue
            logs = {
                rank: (name, scrub(text)) for rank, (name, text) in _logs(folder, manifest, job, results[key]).items()
            }
            subject = Subject(
                job,
                manifest.environment,
                [_scrubbed(result, scrub) for result in results[key]],
                others[key],
                _source(job, catalogue),
                {rank: text for rank, (_, text) in logs.items()},
            )
            name = job.id.replace("/", "-") + (f"-{job.world_size}-ranks" if job.world_size > 1 else "")
            _write(request.out, name, render_bundle(subject) | dict(logs.values()))
            print(f"{request.out / name}: {subject.lead.finding} under {subject.lead.tool_label}")
            written += 1
    print(f"{plural(written, 'bundle')} written" if written else "no result is flagged, so there is nothing to file")
    unchecked = not written and any(
        r.finding in (Finding.INCONCLUSIVE, Finding.SKIPPED, None)
        for job in jobs
        for r in results[job.id, job.world_size]
    )
    return Exit.UNCHECKED if unchecked else Exit.OK
