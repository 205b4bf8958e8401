"""Puts the judge's rulings into words. The result is report.json, from which every other report derives."""

import hashlib
from collections import defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path

from msgspec.structs import replace

from ..model.frames import place_of, step_name
from ..model.machine import Environment
from ..model.results import Check, Item, ItemClass, PeakShare, PoolUse, Report, Result, ScopeResult
from ..model.rulings import Details, Ruling, Rulings, ScopeRuling
from ..model.statements import Line, Origin, PoolState, Share
from .advice import cause_of, rate_of, remedy_of
from .charts import chart_of
from .pools import held_by
from .sentences import sentence

LOG_EXCERPT = 12_000
OUTPUT_EXCERPT = 2_000
MAX_DETAILED = 64
"""Of one job's ranks that differ under one tool, this many keep a timeline and a log in the report."""
MAX_STACKS = 1000
"""A result's largest items have their whole stack. Every item has its path."""
MAX_STACK_FRAMES = 48
MAX_PEAK_PATHS = 100

_POOLS = {"pooled": "CUDA memory pool", "graph": "CUDA graph pool", "acc-mapping": "OpenACC"}

Excerpt = Callable[[Path, int], str]


def _key(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:12]


def _share(share: Share) -> PeakShare:
    origin = share.origin
    return PeakShare(
        bytes=share.bytes,
        count=share.objects,
        call=origin.called,
        path=origin.path,
        library=origin.library,
        process=share.process,
    )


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

    def _item(self, line: Line, waived: str | None, blamed: bool, with_stack: bool) -> Item:
        origin = line.origin
        return Item(
            item_class=line.item_class,
            api=origin.api,
            bytes=line.bytes,
            count=line.count,
            site=origin.site,
            kind=line.cause,
            space=line.space,
            call=origin.call,
            function=origin.function,
            library=origin.library,
            process=line.process,
            path=origin.path,
            allocator=origin.pool or origin.owner or _POOLS.get(line.cause),
            label=line.label or None,
            held_by=held_by(line),
            range=line.range or None,
            released=line.released,
            at_least=line.at_least,
            blocks=line.blocks,
            rate=rate_of(line),
            generations=line.generations,
            cause=cause_of(line),
            remedy=remedy_of(line),
            stack=self._stack(origin) if with_stack and line.item_class is not ItemClass.OVERHEAD else None,
            unconfirmed=line.unconfirmed,
            waived=waived,
            blamed=blamed,
        )

    def scope(self, ruling: ScopeRuling) -> ScopeResult:
        record, suppressed = ruling.state.record, ruling.suppressed
        return ScopeResult(
            name=record.name,
            outcome=ruling.outcome,
            items=[self._item(n, suppressed.get(n), n in ruling.blamed, with_stack=False) for n in ruling.lines],
            kind=record.kind,
            message=sentence(ruling.reason),
            peak_bytes=ruling.state.peak,
            process=ruling.state.process,
        )

    def _text(self, path: Path | None, limit: int) -> str | None:
        text = self._excerpt(path, limit) if path else ""
        if text:
            self._report.texts[_key(text)] = text
        return _key(text) if text else None

    def _add_details(self, result: Result, details: Details, scopes: Sequence[ScopeRuling]) -> None:
        shown, signature = self._detailed[result.case, result.world_size, result.tool_label], result.signature
        if signature in shown or len(shown) >= MAX_DETAILED:
            return
        shown.add(signature)
        if details.timeline:
            result.timeline = f"{result.case} {result.world_size} {result.rank}"
            self._report.timelines[result.timeline] = details.timeline
        is_new = result.timeline not in self._report.charts
        if result.timeline and is_new and (history := details.history and details.history()):
            theirs = [scope for scope in scopes if scope.state.process == details.process]
            self._report.charts[result.timeline] = chart_of(history, theirs)
        result.log, result.output = self._text(details.log, LOG_EXCERPT), self._text(details.output, OUTPUT_EXCERPT)

    def result(self, ruling: Ruling) -> Result:
        blamed, verdict = set(ruling.blamed), sentence(ruling.program_reason)
        items = [
            self._item(line, ruling.suppressed.get(line), line in blamed, with_stack=rank < MAX_STACKS)
            for rank, line in enumerate(ruling.lines)
        ]
        result = replace(
            ruling.result,
            reason=verdict if ruling.reason is ruling.program_reason else sentence(ruling.reason),
            program_reason=verdict,
            items=items,
            peak_paths=list(map(_share, ruling.peak[:MAX_PEAK_PATHS])),
            site_peaks=list(map(_share, ruling.own_peaks[:MAX_PEAK_PATHS])) if self._report.mode == "audit" else [],
            pools=list(map(_pool, ruling.pools)),
            scopes=list(map(self.scope, ruling.scopes)),
            checks=[Check(subject, outcome, sentence(reason)) for subject, outcome, reason in ruling.checks],
            notes=list(map(sentence, ruling.notes)),
            promise=sentence(ruling.promise) if ruling.promise else "",
            waived=sentence(ruling.waived) if ruling.waived else None,
        )
        if ruling.details:
            self._add_details(result, ruling.details, ruling.scopes)
        return result


def word(rulings: Rulings, excerpt: Excerpt) -> Report:
    """`excerpt` reads at most so many bytes of a log."""
    report = replace(
        rulings.report, notes=list(map(sentence, rulings.notes)), stacks={}, timelines={}, charts={}, texts={}
    )
    report.results = list(map(_Writer(report, excerpt).result, rulings.each))
    return report


def word_scope(ruling: ScopeRuling) -> ScopeResult:
    return _Writer(Report(environment=Environment(), results=[]), lambda *_: "").scope(ruling)


def draft_reason(origin: Origin) -> str:
    return f"drafted from {origin.called} at {origin.site or 'an unknown site'}; say why it is accepted"
