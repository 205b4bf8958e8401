"""Judges a whole run folder."""

import dataclasses
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cache, partial
from pathlib import Path

from ..model.analysis import Item
from ..model.cases import CANARY, CANNOT_RUN_HERE
from ..model.machine import ToolBuild
from ..model.manifest import PROBE, REPROBE, Job, Manifest
from ..model.reasons import Reason, Why
from ..model.records import PassRecord
from ..model.results import CaseNote, Finding, InvalidAccess, ItemClass, ProgramVerdict, Report, Result
from ..model.verdicts import Details, ProcessDetails, Verdict, Verdicts
from ..store.runs import RunFolder
from .devices import devices_of, main_gpu, stray_contexts
from .ground_truth import GroundTruth, Process, find_ground_truth, largest_first, samples_of
from .memory.levels import history_of
from .memory_errors import memory_errors, refused_frees
from .passes import last_words, mixes_launches, read_pass
from .policy import gate
from .policy.program import judge_program
from .policy.scopes import allowed_by_tests, rule_on_ranges, rule_on_test
from .policy.suppressions import Suppressor
from .tool.answers import Answer, Sight, read_answer, sight_of
from .tool.declarations import disagreement, hidden_leaks
from .tool.failed_calls import other_failures
from .tool.faults import fault_of, vendors_loss
from .tool.findings import Judgement, Trial, judge_tool
from .tool.promises import promise
from .warnings import find_notes, find_warnings, warning_about_tests


def _result(job: Job, rank: int, tool: ToolBuild | None) -> Result:
    result = Result(case=job.id, world_size=job.world_size, rank=rank)
    if tool:
        result.tool, result.tool_version, result.tool_variant = tool.name, tool.version, tool.variant
    return result


def _live_table_inside(answer: Answer) -> GroundTruth | None:
    if answer.problem or not answer.run.record or not answer.run.record.processes:
        return None
    inside = find_ground_truth(answer.run, answer.folder, alone=False, wants_device=False, context_bytes=None)
    return None if inside.problem else inside


def _charge(verdict: Verdict, errors: list[InvalidAccess]) -> None:
    if errors:
        verdict.result.memory_errors, verdict.result.program = errors, ProgramVerdict.FAILED
        verdict.program_reason = Why.MEMORY_ERRORS(errors=errors)


def _process_details(process: Process) -> ProcessDetails:
    capture, peak = process.capture, sorted(process.analysis.peak, key=lambda share: -share.bytes)
    gpus = [device.uuid for device in capture.devices]
    return ProcessDetails(
        process.name, gpus, capture.peak_bytes, peak, partial(samples_of, process), partial(history_of, capture)
    )


class _Judge:
    def __init__(self, folder: RunFolder, manifest: Manifest, in_job: str) -> None:
        self._in_job, self._is_mixed = in_job, cache(mixes_launches)
        self._folder, self._manifest, self._policy = folder, manifest, manifest.policy
        self.suppressor = Suppressor(manifest.policy.suppressions)
        self._canary = next((job for job in manifest.jobs if job.id == CANARY and job.world_size == 1), None)
        self._sight = {tool.key: sight_of(folder, self._canary, tool) for tool in manifest.tools}
        self._context_bytes = self._canary_context()
        self.saw_a_snapshot = False

    def _canary_context(self) -> int | None:
        captures = self._folder.rank(self._canary, PROBE, 0).processes_if_whole() if self._canary else []
        return next((capture.context_bytes for capture in captures), None)

    def _stale(self, job: Job, name: str, record: PassRecord | None) -> Reason | None:
        if record and record.batch_job and self._in_job not in ("", record.batch_job):
            return Why.OTHER_JOB(theirs=record.batch_job, ours=self._in_job)
        return Why.MIXED_LAUNCHES() if self._is_mixed(self._folder.pass_folder(job, name)) else None

    def _truth(self, job: Job, name: str, rank: int, alone: bool) -> GroundTruth:
        folder, wants_device = self._folder.rank(job, name, rank), bool(job.case and job.case.exclusive)
        run = read_pass(folder, "probe", rank, job.world_size)
        run = run if run.problem else dataclasses.replace(run, problem=self._stale(job, name, run.record))
        self.saw_a_snapshot |= bool(run.record and run.record.snapshot)
        crashes = bool(job.case and job.case.crashes)
        return find_ground_truth(
            run, folder, alone=alone, context_bytes=self._context_bytes, wants_device=wants_device, crashes=crashes
        )

    def _last_words(self, job: Job, rank: int, truth: GroundTruth) -> str | None:
        return last_words(self._folder.rank(job, PROBE, rank).output) if truth.run.failure else None

    def _obstacle(self, job: Job, truth: GroundTruth, rank: int) -> Reason | None:
        failure = truth.run.failure
        if failure and (not job.case.crashes if job.case else truth.died or truth.stopped):
            return Why.PROGRAM_FAILED(failure=failure, last_words=self._last_words(job, rank, truth), problem=None)
        crash = Why.PROGRAM_FAILED(failure=failure, last_words=None, problem=None) if failure and job.case else None
        return (None if truth.problem else disagreement(job.case, truth, rank, job.world_size)) or crash

    def _on_program(
        self, result: Result, job: Job, truth: GroundTruth, warnings: Sequence[Reason], extra: Sequence[Item]
    ) -> Verdict:
        record, items = truth.run.record, largest_first([*truth.items, *extra]) if extra else truth.items
        result.leaked_bytes, result.measured_bytes = truth.leaked, truth.measured
        result.unexplained_bytes, result.peak_bytes = truth.unexplained, truth.peak_bytes
        result.meter, result.devices = truth.meter, devices_of(truth)
        result.gpu_uuid = main_gpu(truth, result.devices)
        result.host, result.seconds = (record.host, record.seconds) if record else (None, 0.0)
        said = self._last_words(job, result.rank, truth)
        result.program, reason = judge_program(truth, items, warnings, self._policy.threshold, said)
        # A warning that the verdict does not give is still worth knowing.
        unsaid = [] if result.program is ProgramVerdict.UNKNOWN or truth.problem else warnings
        ooms = [process.analysis.oom for process in truth.processes if process.analysis.oom]
        notes = [*unsaid, *find_notes(truth), *([] if ooms else stray_contexts(result.devices))]
        death, suppressed = reason if result.program is ProgramVerdict.FAILED else None, self.suppressor.waive(items)
        verdict = Verdict(result, reason, reason, death, items, truth.peak, truth.pools, notes=notes)
        verdict.suppressed, verdict.own_peaks = suppressed, truth.own_peaks
        _charge(verdict, refused_frees(truth))
        result.fault, verdict.overlooked = vendors_loss(result, truth)
        verdict.oom = next((each for each in ooms if not each.got_over_it), None)
        return verdict

    def _on_tool(self, verdict: Verdict, tool: ToolBuild, trial: Trial, judgement: Judgement) -> None:
        result, truth, answer = verdict.result, trial.truth, trial.answer
        result.finding, verdict.reason = judgement.finding, judgement.reason
        result.reported_bytes, result.tool_blind = answer.log.reported_bytes, trial.sight is Sight.BLIND
        result.unconfirmed = any(item.unconfirmed for item in judgement.extra)
        result.tool_options, verdict.overlooked = tool.user_options, judgement.overlooked or verdict.overlooked
        result.paired_by = None if judgement.finding is Finding.INCONCLUSIVE else "address" if trial.inside else "size"
        if tool.user_options:
            verdict.notes = [*verdict.notes, Why.TOOL_OPTIONS(options=" ".join(tool.user_options))]
        if answer.failed_attempts:
            verdict.notes = [*verdict.notes, Why.TOOL_TRIED_AGAIN(attempt=answer.failed_attempts + 1)]
        if failures := other_failures(answer.log.failed_calls):
            verdict.notes = [*verdict.notes, Why.FAILED_CALLS(calls=failures)]
        _charge(verdict, memory_errors(truth, answer.log))
        if trial.inside:
            verdict.suppressed |= self.suppressor.waive(n for n in trial.inside.items if n.item_class is ItemClass.LEAK)
        torn_down = all(block.holding.torn_down for block in truth.blocks if block.is_leak)
        result.promised, verdict.promise = promise(tool.name, judgement.overlooked or verdict.items, torn_down)
        ran = answer.run.ending in ("exited", "signalled", "timeout")
        is_sound = not truth.run.failure and not truth.problem and not result.memory_errors
        result.tool_crashed = ran and is_sound and bool(answer.run.failure)
        result.fault = fault_of(result, judgement.overlooked, truth, answer)

    def _on_tests(self, verdict: Verdict, truth: GroundTruth) -> None:
        """A fixture is listed only if it has to do with the GPU."""
        states = (s for s in truth.scopes if s.record.kind == "test" or s.items or s.record.peak_bytes)
        warning = warning_about_tests(truth)
        verdict.scopes = [rule_on_test(state, self._policy, self.suppressor.waive, warning) for state in states]
        verdict.allowed = allowed_by_tests(verdict.items, verdict.scopes)

    def _details(self, truth: GroundTruth, log: Path | None, output: Path) -> Details:
        shown = (each for each in truth.processes if self._manifest.mode == "audit" and not each.is_death_test)
        processes = sorted(shown, key=lambda each: each is not truth.charted)
        return Details(truth.timeline, log, output, list(map(_process_details, processes)))

    def _check(self, verdict: Verdict, job: Job, truth: GroundTruth, warnings: Sequence[Reason], sees: bool) -> None:
        if self._manifest.mode == "audit":
            self._on_tests(verdict, truth)
            checks = gate.audit_checks(verdict, truth, warnings, self._policy, sees)
            verdict.checks = gate.left_to_the_runner(checks, job, truth)
            verdict.scopes += rule_on_ranges([each for each in truth.scopes if each.record.kind == "range"], verdict)
            return
        crashed = bool(job.case and job.case.crashes and truth.run.failure)
        was_recorded = not truth.problem and not truth.stopped and verdict.reason.why is not Why.DECLARATION_DISAGREES
        check = gate.case_check(verdict, expected_crash=crashed and was_recorded)
        verdict.checks = [gate.after_memory_errors(check, verdict, job.case)]

    def _rank(self, job: Job, rank: int, alone: bool) -> Iterator[Verdict]:
        truth, tools = self._truth(job, PROBE, rank, alone), self._manifest.tools_of(job)
        warnings = find_warnings(truth, self._policy.threshold, self.suppressor.waive(truth.items))
        output = self._folder.rank(job, PROBE, rank).output
        if job.case and truth.run.record and truth.run.record.exited_with(CANNOT_RUN_HERE):
            yield from self._not_run(job, [rank], Finding.SKIPPED, last_words(output) or "it cannot run here")
            return
        if not tools or (truth.run.record and truth.run.record.snapshot):
            verdict = self._on_program(_result(job, rank, None), job, truth, warnings, ())
            verdict.details = self._details(truth, None, output)
            self._check(verdict, job, truth, warnings, sees=False)
            yield verdict
            return
        probed_again = self._folder.rank(job, REPROBE, rank).path.exists()
        second = self._truth(job, REPROBE, rank, alone) if probed_again else None
        obstacle, hidden = self._obstacle(job, truth, rank), hidden_leaks(job.case, rank, job.world_size)
        for tool in tools:
            answer = read_answer(self._folder, job, tool, rank)
            trial = Trial(
                truth,
                answer,
                self._sight[tool.key],
                self._policy.threshold,
                hidden,
                obstacle,
                second,
                warnings,
                inside=_live_table_inside(answer),
                may_differ=job.case is None,
                silenced=tool.may_hide_leaks,
            )
            judgement = judge_tool(trial)
            verdict = self._on_program(_result(job, rank, tool), job, truth, warnings, judgement.extra)
            self._on_tool(verdict, tool, trial, judgement)
            verdict.details = self._details(truth, answer.folder.log, output)
            self._check(verdict, job, truth, warnings, trial.sight is Sight.SEES)
            yield verdict

    def _not_run(self, job: Job, ranks: Sequence[int], finding: Finding, why: str) -> Iterator[Verdict]:
        for tool in self._manifest.tools_of(job):
            for rank in ranks:
                verdict = Verdict(_result(job, rank, tool), Why.QUOTED(text=why), Why.NOT_RUN())
                verdict.result.finding = finding
                verdict.checks = [gate.case_check(verdict, expected_crash=False)]
                yield verdict

    def job(self, job: Job) -> Iterator[Verdict]:
        if why := job.skipped or job.error:
            finding = Finding.SKIPPED if job.skipped else Finding.INCONCLUSIVE
            yield from self._not_run(job, range(job.world_size), finding, why)
            return
        sharing = Counter((seat.host, seat.gpu) for seat in job.preflight)
        alone = {seat.rank for seat in job.preflight if sharing[seat.host, seat.gpu] == 1}
        for rank in range(job.world_size):
            yield from self._rank(job, rank, job.world_size == 1 or rank in alone)


def _note(job: Job) -> CaseNote:
    claim, sibling = (job.case.claim, job.case.sibling_of) if job.case else (job.name, None)
    return CaseNote(
        case=job.id,
        world_size=job.world_size,
        claim=claim,
        sibling_of=sibling,
        repeat=job.repeat,
        preflight=job.preflight,
    )


def judge_run(folder: RunFolder, manifest: Manifest, in_job: str = "") -> Verdicts:
    """`in_job` is the batch job whose result this is meant to be. No baseline is applied yet."""
    judge, jobs = _Judge(folder, manifest, in_job), [job for job in manifest.jobs if job.reported]
    report = Report(
        environment=manifest.environment,
        results=[],
        mode=manifest.mode,
        recorded=manifest.recorded,
        cases=list(map(_note, jobs)),
        input_errors=list(manifest.input_errors),
    )
    verdicts = Verdicts(report, [verdict for job in jobs for verdict in judge.job(job)])
    report.unfinished = judge.saw_a_snapshot
    verdicts.notes += judge.suppressor.notes()
    return verdicts
