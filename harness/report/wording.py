"""Puts the judge's verdicts into words. The result is report.json, from which every other report derives."""

import hashlib
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from itertools import takewhile
from pathlib import Path

from msgspec.structs import replace

from ..model.analysis import Item, Origin, PoolState, Share
from ..model.frames import place_of, short_name, step_name
from ..model.machine import Environment
from ..model.results import Check, ItemClass, ItemResult, PeakShare, PoolUse, ProcessResult, Report, Result, ScopeResult
from ..model.verdicts import Details, ProcessDetails, ScopeVerdict, Verdict, Verdicts
from .advice import cause_of, rate_of, remedy_of
from .charts import chart_of
from .paths import brief_path
from .pools import describe_limit, held_by
from .sentences import sentence

LOG_EXCERPT = 12_000
OUTPUT_EXCERPT = 2_000
MAX_DETAILED = 64
"""Of one job's ranks that differ under one tool, this many keep a timeline and a log in the report."""
MAX_STACKS = 1000
"""A result's largest items have their whole stack. Every item has its path."""
MAX_STACK_FRAMES = 48
MAX_PEAK_PATHS = 100
MAX_UNFOLDED, MAX_WAYS = 12, 64
"""The peak's largest paths keep this many of their ways through a library."""
MAX_PROCESSES = 16

_PLUMBING = re.compile(r"_(wrapped_)?call_impl|__call__|(_?wrapp?|inner|decorate)\w*|libcudart_static|__cudart")

_POOLS = {"pooled": "CUDA memory pool", "graph": "CUDA graph pool", "acc-mapping": "OpenACC"}

Excerpt = Callable[[Path, int], str]


def _key(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:12]


def _library_frames(origin: Origin) -> tuple[str, ...]:
    """Those that the user's line called, without the ones that only pass a call on."""
    inner = list(takewhile(lambda frame: place_of(frame) != origin.site, origin.frames))
    in_python = [frame for frame in inner if not frame.module]
    named = (frame for frame in in_python or inner if frame.function and not _PLUMBING.match(frame.function))
    return tuple(step_name(short_name(frame.function), place_of(frame)) for frame in named)[-MAX_STACK_FRAMES:]


def _share(share: Share, unfolded: bool = False) -> PeakShare:
    origin = share.origin
    ways = share.parts[:MAX_WAYS] if unfolded and origin.site else ()
    return PeakShare(
        bytes=share.bytes,
        count=share.objects,
        call=origin.called,
        path=origin.path,
        library=origin.library,
        process=share.process,
        device=origin.device if origin.among_gpus else None,
        role=share.role,
        unused_bytes=share.idle_bytes,
        inside=[(size, frames) for way, size in ways if (frames := _library_frames(way))],
    )


def _roles(shares: Sequence[Share]) -> dict[str, int]:
    """Code and handles alone are not worth telling from the rest."""
    roles: Counter[str] = Counter()
    for share in shares:
        roles[share.role or "other blocks"] += share.bytes
    return dict(roles.most_common()) if roles.keys() - {"other blocks", "code and handles"} else {}


def _pool(pool: PoolState) -> PoolUse:
    return PoolUse(
        allocator=pool.name,
        reserved_bytes=pool.reserved,
        space="host" if pool.on_host else "device",
        process=pool.process,
        used_bytes=pool.used,
        peak_used_bytes=pool.most_used,
        counter_bytes=pool.counter,
    )


class _Writer:
    def __init__(self, report: Report, excerpt: Excerpt) -> None:
        self._report, self._excerpt = report, excerpt
        self._detailed: dict[object, set[object]] = defaultdict(set)

    def _stack(self, origin: Origin) -> str | None:
        frames = [frame for frame in origin.frames if not frame.function.startswith("libcudart_static")]
        stack = [step_name(frame.function[:120], place_of(frame)) for frame in frames[:MAX_STACK_FRAMES]]
        if not stack:
            return None
        key = _key("\n".join(stack))
        self._report.stacks.setdefault(key, stack)
        return key

    def _item(self, item: Item, waived: str | None, blamed: bool, with_stack: bool) -> ItemResult:
        origin = item.origin
        return ItemResult(
            item_class=item.item_class,
            api=origin.api,
            bytes=item.bytes,
            count=item.count,
            site=origin.site,
            kind=item.cause,
            space=item.space,
            call=origin.call,
            function=origin.function,
            library=origin.library,
            process=item.process,
            device=origin.device,
            among_gpus=origin.among_gpus,
            path=origin.path,
            allocator=origin.pool or origin.owner or _POOLS.get(item.cause),
            label=item.label or None,
            held_by=held_by(item),
            range=item.range or None,
            released=item.released,
            at_least=item.at_least,
            blocks=item.blocks,
            rate=rate_of(item),
            bytes_per_hour=round(item.per_second * 3600) or None,
            seconds_until_full=None if item.full_in is None else round(item.full_in),
            role=item.role,
            shape=item.shape or None,
            source=origin.text or None,
            generations=item.generations,
            cause=cause_of(item),
            remedy=remedy_of(item),
            stack=self._stack(origin) if with_stack and item.item_class is not ItemClass.OVERHEAD else None,
            unconfirmed=item.unconfirmed,
            waived=waived,
            blamed=blamed,
        )

    def scope(self, verdict: ScopeVerdict) -> ScopeResult:
        record, suppressed = verdict.state.record, verdict.suppressed
        return ScopeResult(
            name=record.name,
            outcome=verdict.outcome,
            items=[self._item(n, suppressed.get(n), n in verdict.blamed, with_stack=False) for n in verdict.items],
            kind=record.kind,
            message=sentence(verdict.reason),
            peak_bytes=verdict.state.peak,
            process=verdict.state.process,
        )

    def _text(self, path: Path | None, limit: int) -> str | None:
        text = self._excerpt(path, limit) if path else ""
        if text:
            self._report.texts[_key(text)] = text
        return _key(text) if text else None

    def _add_chart(self, key: str, process: ProcessDetails, scopes: Sequence[ScopeVerdict]) -> None:
        if key not in self._report.charts and (history := process.history()):
            theirs = [scope for scope in scopes if scope.state.process == process.name]
            self._report.charts[key] = chart_of(history, theirs)

    def _peak_paths(self, shares: Sequence[Share]) -> list[PeakShare]:
        unfolded = MAX_UNFOLDED if self._report.mode == "audit" else 0
        return [_share(share, rank < unfolded) for rank, share in enumerate(shares[:MAX_PEAK_PATHS])]

    def _process(self, result: Result, process: ProcessDetails, scopes: Sequence[ScopeVerdict]) -> ProcessResult:
        key, timeline = f"{result.timeline} {process.name}", process.timeline()
        if timeline:
            self._report.timelines[key] = timeline
            self._add_chart(key, process, scopes)
        return ProcessResult(
            name=process.name or "",
            gpu_uuids=list(process.gpus),
            peak_bytes=process.peak_bytes,
            peak_paths=self._peak_paths(process.peak),
            peak_roles=_roles(process.peak),
            timeline=key if timeline else None,
        )

    def _add_details(self, result: Result, details: Details, scopes: Sequence[ScopeVerdict]) -> None:
        shown, signature = self._detailed[result.case, result.world_size, result.tool_label], result.signature
        if signature in shown or len(shown) >= MAX_DETAILED:
            return
        shown.add(signature)
        if details.timeline:
            result.timeline = f"{result.case} {result.world_size} {result.rank}"
            self._report.timelines[result.timeline] = details.timeline
        if result.timeline and details.processes:
            self._add_chart(result.timeline, details.processes[0], scopes)
        if len(details.processes) > 1:
            result.processes = [self._process(result, each, scopes) for each in details.processes[:MAX_PROCESSES]]
        result.log, result.output = self._text(details.log, LOG_EXCERPT), self._text(details.output, OUTPUT_EXCERPT)

    def result(self, verdict: Verdict) -> Result:
        blamed, said = set(verdict.blamed), sentence(verdict.program_reason)
        worded = [
            self._item(item, verdict.suppressed.get(item), item in blamed, with_stack=rank < MAX_STACKS)
            for rank, item in enumerate(verdict.items)
        ]
        overlooked = {
            (item.cause, item.origin.path) for item in verdict.overlooked
        }  # the tool's pass has its own lines
        for each, item in zip(worded, verdict.items, strict=True):
            each.overlooked = (item.cause, item.origin.path) in overlooked
        result = replace(
            verdict.result,
            reason=said if verdict.reason is verdict.program_reason else sentence(verdict.reason),
            program_reason=said,
            items=worded,
            peak_paths=self._peak_paths(verdict.peak),
            peak_roles=_roles(verdict.peak),
            out_of_memory=verdict.oom and describe_limit(verdict.oom),
            site_peaks=list(map(_share, verdict.own_peaks[:MAX_PEAK_PATHS])) if self._report.mode == "audit" else [],
            pools=list(map(_pool, verdict.pools)),
            scopes=list(map(self.scope, verdict.scopes)),
            checks=[Check(subject, outcome, sentence(reason)) for subject, outcome, reason in verdict.checks],
            notes=list(map(sentence, verdict.notes)),
            promise=sentence(verdict.promise) if verdict.promise else "",
            waived=sentence(verdict.waived) if verdict.waived else None,
        )
        if verdict.details:
            self._add_details(result, verdict.details, verdict.scopes)
        return result


def word(verdicts: Verdicts, excerpt: Excerpt) -> Report:
    """`excerpt` reads at most so many bytes of a log."""
    report = replace(
        verdicts.report, notes=list(map(sentence, verdicts.notes)), stacks={}, timelines={}, charts={}, texts={}
    )
    report.results = list(map(_Writer(report, excerpt).result, verdicts.each))
    return report


def word_scope(verdict: ScopeVerdict) -> ScopeResult:
    return _Writer(Report(environment=Environment(), results=[]), lambda *_: "").scope(verdict)


def draft_reason(origin: Origin) -> str:
    return f"drafted from {origin.called} at {brief_path(origin.path[:1]) or 'an unknown site'}; say why it is accepted"
