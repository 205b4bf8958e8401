"""Chooses the jobs that show each bug of a run best, and writes a bundle for each."""

import os
from collections import defaultdict
from collections.abc import Iterator, Sequence

import msgspec

from .. import assets
from ..judge.passes import excerpt
from ..model.cases import CANARY
from ..model.errors import Exit, InputError
from ..model.manifest import Job, Manifest
from ..model.places import MEASURE
from ..model.results import Finding, Result
from ..model.units import MIB, plural
from ..report.bugs import Bug, distinct_bugs, version_key
from ..report.evidence import Control, Subject, render_bundle, render_index
from ..report.not_filed import errors_in_the_way, nothing_to_file
from ..report.stories import Party
from ..report.text import fold, visible
from ..store.archive import opened, scrubber_for
from ..store.files import write_whole
from ..store.merge import read_run
from ..store.ownership import is_bundle, refuse
from ..store.privacy import Scrubber
from ..store.runs import RunFolder
from .bundles import set_aside, sources_of, write_bundle
from .judging import report_of
from .requests import EvidenceRequest

MAX_LOG = 8 * MIB
MAX_LOGS = 64
MAX_OUTPUT = 2048

_ByJob = dict[tuple[str, int], list[Result]]


def _by_job(results: Sequence[Result]) -> _ByJob:
    groups: _ByJob = defaultdict(list)
    for result in results:
        groups[result.case, result.world_size].append(result)
    return groups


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


class _Bundler:
    def __init__(self, request: EvidenceRequest, folder: RunFolder, manifest: Manifest, repeats: _ByJob) -> None:
        self._request, self._folder, self._manifest, self._repeats = request, folder, manifest, repeats
        self._catalogue = assets.load_catalogue(request.case_files)
        self._scrub = scrubber_for(folder, dict(os.environ))
        self.results = _by_job(report_of(folder, manifest).results)

    def _control(self, job: Job, bug: Bug) -> Control | None:
        for other in self._manifest.jobs:
            is_sibling = other.case and other.case.sibling_of == job.id and other.world_size == job.world_size
            if is_sibling and (other.source_digest, other.compile_command) == (job.source_digest, job.compile_command):
                results = self.results[other.id, other.world_size]
                fails_too = any(result.tool_crashed and result.fault == bug.fault for result in results)
                return None if fails_too else Control(other, results)
        return None

    def _plainness(self, job: Job, bug: Bug) -> tuple[object, ...]:
        """The best case shows the bug in every release and on the meter, has a control, and needs least."""
        shown = [result for result in bug.shown_by if (result.case, result.world_size) == (job.id, job.world_size)]
        gap = (shown[0].measured_bytes or 0) - (shown[0].reported_bytes or 0)
        releases, needs = {result.tool_label for result in shown}, job.case.needs if job.case else ()
        return (
            job.id == CANARY,
            len(releases),
            not {"openacc", "openmp", "kokkos", "amrex", "umpire"} & set(needs),  # a stranger may have none of those
            abs(gap) > 4 * MIB,
            self._control(job, bug) is not None,
            bool(job.compile_command),
            -len(needs),
            not (job.case and job.case.exclusive),
            -job.world_size,
        )

    def chosen(self, jobs: Sequence[Job]) -> Iterator[tuple[Job, Bug]]:
        """One built-in case for each bug, and each of the user's own programs.

        A job has one bundle, so the driver's and the libraries' bugs choose first, and then those of most releases.
        """
        request, taken = self._request, set[tuple[str, int]]()
        sound = (results for results in self.results.values() if not any(each.memory_errors for each in results))
        bugs = distinct_bugs(result for results in sound for result in results)
        for bug in sorted(bugs, key=lambda bug: (bool(bug.releases), -sum(each.is_affected for each in bug.releases))):
            showing = {(result.case, result.world_size) for result in bug.shown_by} - taken
            theirs = [job for job in jobs if (job.id, job.world_size) in showing]
            if bug.fault.kind == "blind":  # it misses everything, so any other bug of a job comes first
                theirs = [job for job in theirs if not self._has_another_bug(job)]
            wants_each = request.each_case or (bug.fault.kind == "blind" and request.with_blind)
            own = [job for job in theirs if wants_each or job.id == request.case or job.case is None or job.case_file]
            built_in = [job for job in theirs if job not in own]
            for job in (*own, *([max(built_in, key=lambda job: self._plainness(job, bug))] if built_in else [])):
                taken.add((job.id, job.world_size))
                yield job, bug

    def _has_another_bug(self, job: Job) -> bool:
        return any(result.fault and not result.tool_blind for result in self.results[job.id, job.world_size])

    def _logs(self, job: Job) -> dict[tuple[str, int], tuple[str, str]]:
        tools, logs = {tool.label: tool for tool in self._manifest.tools}, {}
        under_tools = (result for result in self.results[job.id, job.world_size] if result.tool)
        groups = sorted(fold(under_tools), key=lambda group: not group.first.fault)
        for result in (group.first for group in groups[:MAX_LOGS]):
            key = tools[result.tool_label].key
            name = f"logs/{key}{f'.rank-{result.rank}' if job.world_size > 1 else ''}.log"
            text = excerpt(self._folder.rank(job, key, result.rank).log, MAX_LOG)
            logs[result.tool_label, result.rank] = name, self._scrub(text)
        return logs

    def _output_under_the_tool(self, job: Job, bug: Bug) -> str:
        """It may say how the program failed. An audited program's output stays private."""
        results = self.results[job.id, job.world_size]
        failed = [result for result in results if result.tool_crashed and result.fault == bug.fault]
        if not failed or job.case is None:
            return ""
        newest = max(failed, key=version_key)
        key = next(tool.key for tool in self._manifest.tools if tool.label == newest.tool_label)
        return self._scrub(excerpt(self._folder.rank(job, key, newest.rank).output, MAX_OUTPUT)).strip()

    def write(self, job: Job, bug: Bug) -> tuple[str, Subject]:
        key, sources = (job.id, job.world_size), sources_of(job, self._catalogue)
        logs = self._logs(job) if bug.story.party in (Party.TOOL, Party.NOBODY) else {}
        public = job.without_secrets()
        subject = Subject(
            job=msgspec.structs.replace(public, launcher=list(map(self._scrub, public.launcher))),
            bug=bug,
            environment=self._manifest.environment,
            tools=self._manifest.tools,
            results=[_scrubbed(result, self._scrub) for result in self.results[key]],
            repeats=self._repeats[key],
            control=self._control(job, bug),
            sources=list(sources),
            output=self._output_under_the_tool(job, bug),
            logs={rank: text for rank, (_, text) in logs.items()},
        )
        texts = render_bundle(subject) | dict(logs.values())
        files = {name: text.encode(errors="replace") for name, text in texts.items()}
        name = job.id.replace("/", "-") + (f"-{job.world_size}-ranks" if job.world_size > 1 else "")
        write_bundle(self._request.out / name, sources | files | {MEASURE.name: MEASURE.read_bytes()})
        print(visible(f"{self._request.out / name}: {subject.title}"))
        for remedy in subject.workarounds if subject.party is Party.NOBODY else ():
            print(visible(f"  remedy: {remedy}"))
        return name, subject


def write_evidence(request: EvidenceRequest) -> Exit:
    index = request.out / "index.md"
    repeats: list[Result] = []
    for path in request.also:
        with opened(path) as other:
            repeats += report_of(other, read_run(other)).results
    with opened(request.run) as folder:
        manifest = read_run(folder)
        jobs = [job for job in manifest.jobs if job.reported and request.case in job.id]
        jobs = [job for job in jobs if job.id == request.case] or jobs
        if not jobs:
            raise InputError(f"no case in this run matches {request.case!r}")
        if index.exists() and not any(map(is_bundle, request.out.iterdir())):
            refuse([index])
        bundler = _Bundler(request, folder, manifest, _by_job(repeats))
        bundles = dict(bundler.write(job, bug) for job, bug in bundler.chosen(jobs))
    results = [result for job in jobs for result in bundler.results[job.id, job.world_size]]
    own = {job.id for job in jobs if job.case is None or job.case_file}
    in_the_way = errors_in_the_way([result for result in results if result.case in own or not bundles])
    for line in in_the_way or ([] if bundles else nothing_to_file(jobs, results, manifest.environment)):
        print(visible(line))
    if bundles:
        set_aside(index)
        write_whole(index, render_index(bundles))
        bugs = {subject.bug.fault for subject in bundles.values() if subject.party is not Party.NOBODY}
        print(f"{plural(len(bundles), 'bundle')} written; {index} has {plural(len(bugs), 'bug')} to file")
        return Exit.OK
    unchecked = {result.finding for result in results} & {Finding.INCONCLUSIVE, Finding.SKIPPED, None}
    return Exit.UNCHECKED if unchecked or in_the_way else Exit.OK
