"""The findings table: one finding for one tool on one rank."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from ...model.analysis import Cause, Item, Origin
from ...model.reasons import Reason, Why
from ...model.results import PASSING, TOOL_WRONG, Finding, ItemClass
from ..ground_truth import GroundTruth
from .answers import Answer, Sight
from .matching import Match, match_leaks
from .toollog import total_of

OTHER_WORK_FACTOR, OTHER_WORK_CALLS = 2, 10
"""Two runs did other work if one made this many times the calls of the other, and this many more."""


@dataclass
class Judgement:
    finding: Finding
    reason: Reason
    extra: list[Item] = field(default_factory=list)
    """Leaks that only the tool's run or the declaration knows of."""
    overlooked: list[Item] = field(default_factory=list)
    """The items that the finding is about."""


@dataclass(frozen=True)
class Trial:
    truth: GroundTruth
    answer: Answer
    sight: Sight
    threshold: int
    hidden: Counter[int] = field(default_factory=Counter)
    obstacle: Reason | None = None
    """Why the program's run cannot be used to judge a tool."""
    second: GroundTruth | None = None
    warnings: Sequence[Reason] = ()
    inside: GroundTruth | None = None
    """The live table of the tool's own run, where there is one."""
    may_differ: bool = False
    """It is a user's program, whose second run may find what the first one left."""
    silenced: bool = False
    """The user gave the tool an option with which it may leave leaks out."""


def _hidden_item(on_heap: bool, block_bytes: int, count: int, site: str | None) -> Item:
    origin = Origin("malloc" if on_heap else "suballocation", (site,) if site else (), site)
    cause: Cause = "heap-block" if on_heap else "hidden"
    return Item(ItemClass.LEAK, cause, block_bytes * count, 0, origin, count, unconfirmed=True)


def _beyond_the_live_table(match: Match, hidden: Counter[int]) -> tuple[list[Item], list[Item]]:
    """Leaks that the tool lists and the live table cannot see; declared ones that neither has."""
    listed, unseen = [], Counter(hidden)
    for leak, count in match.unconfirmed.items():
        if leak.form != "module":
            site = next((place for place in leak.places if not place.startswith("nvtx")), None)
            listed.append(_hidden_item(leak.form == "heap", leak.bytes, count, site))
            unseen[leak.bytes] -= count
    return listed, [_hidden_item(False, block_bytes, count, None) for block_bytes, count in (+unseen).items()]


def _unreported(truth: GroundTruth, match: Match) -> tuple[int, list[Item]]:
    """Bytes of handles and retained memory that the tool did not list, with the unexplained."""
    credited: Counter[Item] = Counter()
    for entry in match.entries:
        credited[entry.block.item] += entry.credited
    modules = sum(leak.bytes * count for leak, count in match.unconfirmed.items() if leak.form == "module")
    total, items = max(truth.unexplained or 0, 0), []
    for item in truth.items:
        if item.item_class in (ItemClass.HANDLE, ItemClass.RETAINED):
            left = max(item.bytes - credited[item], 0)
            if item.cause in ("module", "library", "code"):
                left, modules = max(left - modules, 0), max(modules - left, 0)
            total += left
            if left:
                items.append(item)
    return total, items


def _unlisted_parts(truth: GroundTruth, match: Match) -> list[Item]:
    """Lost mappings and regions. The tool has listed one if it names its size, or the pool's block that holds it."""
    sizes = {leak.bytes for leak in match.unconfirmed}
    listed = [entry.block for entry in match.entries if entry.credited]
    pools, carved = {block.origin.owner for block in listed}, any(block.holding.carved for block in listed)
    parts = (part for part in truth.lost_parts if part.origin.pool and part.holding.bytes not in sizes)
    unlisted = (part for part in parts if not (carved if part.holding.kind == "region" else part.origin.pool in pools))
    return list(dict.fromkeys(part.item for part in unlisted))


def _rises_unseen(item: Item) -> bool:
    return item.item_class is ItemClass.GROWTH or item.still_rising


def _silent_on_growth(items: list[Item], reported: int) -> tuple[Reason, list[Item]]:
    return Why.SILENT_ON_GROWTH(reported=reported, first=items[0], bytes=sum(item.bytes for item in items)), items


def _blind_spot(trial: Trial, match: Match, reported: int) -> tuple[Reason, list[Item]] | None:
    if growth := [item for item in trial.truth.items if _rises_unseen(item)]:
        return _silent_on_growth(growth, reported)
    if parts := _unlisted_parts(trial.truth, match):
        return Why.SILENT_ON_PARTS(reported=reported, first=parts[0], bytes=sum(n.bytes for n in parts)), parts
    held, items = _unreported(trial.truth, match)
    if held <= trial.threshold:  # no tool looks at the host's heap, whoever it is that fills it
        on_heap = [item for item in trial.truth.items if item.cause == "host-heap"]
        return _silent_on_growth(on_heap, reported) if on_heap else None
    if items and 2 * items[0].bytes > held:
        return Why.SILENT_ON_HELD(reported=reported, held=held, most=items[0]), items
    return Why.SILENT_ON_UNEXPLAINED(reported=reported, held=held), items


def _detection(trial: Trial, match: Match, reported: int) -> Reason:
    if all(leak.form == "module" for leak in trial.answer.log.leaks):
        return Why.REPORTED_CODE(reported=reported)
    if match.overstated:
        return Why.OVERSTATED(reported=reported, leaked=reported - match.overstated)
    return Why.REPORTED_RIGHTLY(reported=reported)


def _only_under_the_tool(trial: Trial) -> list[Item]:
    """A program may leak differently each run. After an invalid access, though, every free fails."""
    if not trial.inside or trial.answer.log.accesses or trial.answer.run.failure:
        return []
    known = {item.origin.path for item in trial.truth.items if item.item_class is ItemClass.LEAK}
    return [item for item in trial.inside.items if item.item_class is ItemClass.LEAK and item.origin.path not in known]


def _excuse(trial: Trial, judgement: Judgement) -> Reason | None:
    """Why a tool that seems wrong may not be."""
    truth, second = trial.truth, trial.second
    if trial.silenced and judgement.finding is not Finding.FALSE_ALARM:
        return Why.TOOL_SILENCED(reason=judgement.reason)
    if any(item.origin.unsure for item in judgement.overlooked):
        return Why.ALL_OF(reasons=list(trial.warnings))
    if trial.answer.log.accesses and not trial.inside:
        return Why.FREES_FAILED()
    if trial.answer.log.warning or trial.inside:
        return trial.answer.log.warning
    if second and (second.problem or second.leak_sizes != truth.leak_sizes):
        return Why.NOT_REPEATED(how=second.problem or Why.LEAKED_TWO_WAYS(first=truth.leaked, second=second.leaked))
    return None


def _compare(trial: Trial) -> Judgement:
    truth, reported = trial.truth, trial.answer.log.reported_bytes or 0
    match = match_leaks(trial.inside or truth, trial.answer.log)
    listed, unseen = _beyond_the_live_table(match, trial.hidden)
    short = [entry for entry in match.leaks if entry.left]
    confirmed = sum(block * count for block, count in trial.hidden.items()) - sum(item.bytes for item in unseen)
    found = sum(entry.credited for entry in match.leaks) + confirmed
    leaked = found + sum(entry.left for entry in short) + sum(item.bytes for item in unseen)
    witnesses = {part.holding.bytes: part.item for part in truth.lost_parts}
    listed = [item for item in listed if item.bytes // item.count not in witnesses]
    unseen = [witnesses.get(item.bytes // item.count, item) for item in unseen]
    extra = [item for item in (*listed, *unseen) if item.unconfirmed] + _only_under_the_tool(trial)

    if found < leaked:
        why = Why.REPORTED_OTHER_BLOCKS if reported > found else Why.REPORTED_TOO_LITTLE
        reason = why(reported=reported, other=reported - found, leaked=leaked)
        overlooked = [*dict.fromkeys(entry.block.item for entry in short), *unseen]
        return Judgement(Finding.PARTIAL if found else Finding.MISSED, reason, extra, overlooked)
    if match.false:
        reason = Why.REPORTED_FREED(reported=reported, freed=total_of(match.false), blocks=match.false.total())
        return Judgement(Finding.FALSE_ALARM, reason, extra)
    # Blind spots are the meter's to show, and only the probe's own pass has that.
    if blind_spot := _blind_spot(trial, match_leaks(truth, trial.answer.log) if trial.inside else match, reported):
        return Judgement(Finding.BLIND_SPOT, blind_spot[0], extra, blind_spot[1])
    if not reported:
        return Judgement(Finding.CLEAN, Why.NOTHING_TO_REPORT())
    reason = _detection(trial, match, reported)
    return Judgement(Finding.DETECTED, Why.UNCONFIRMED(reason=reason) if listed else reason, extra)


def _without_live_table(trial: Trial, problem: Reason) -> Judgement:
    """The meter, read from outside, can show that memory is gone, but never that none is."""
    truth, reported = trial.truth, trial.answer.log.reported_bytes
    if truth.meter != "outside" or truth.measured is None or trial.answer.problem or trial.obstacle:
        return Judgement(Finding.INCONCLUSIVE, problem)
    gone = truth.measured - (reported or 0) > trial.threshold
    reason = Why.OUTSIDE_METER(reported=reported, measured=truth.measured, problem=problem)
    return Judgement(Finding.BLIND_SPOT if gone else Finding.INCONCLUSIVE, reason)


def _calls(truth: GroundTruth) -> int:
    captures = [process.capture for process in truth.processes]
    return sum(
        capture.end.launches + capture.end.copies + sum(each.allocated for each in capture.sites)
        for capture in captures
    )


def _other_work(truth: GroundTruth, under_tool: GroundTruth) -> Reason | None:
    """As when a job resumes from the checkpoint of its first run."""
    first, second = _calls(truth), _calls(under_tool)
    if max(first, second) > OTHER_WORK_FACTOR * min(first, second) + OTHER_WORK_CALLS:
        return Why.OTHER_WORK(first=first, second=second)
    leaks = [block.origin for block in truth.blocks if block.is_leak]
    if leaks and not any(block.is_leak for block in under_tool.blocks):
        return Why.LEAK_DID_NOT_RECUR(origin=leaks[0])
    return None


def _unlike(trial: Trial) -> Reason | None:
    """Why the two passes may not have done the same thing."""
    alone, under_tool = trial.truth.run.failure, trial.answer.run.failure
    if bool(alone) != bool(under_tool):
        return Why.PASSES_DIFFER(alone=alone or Why.SUCCEEDED(), under_tool=under_tool or Why.SUCCEEDED())
    is_comparable = trial.may_differ and not trial.answer.log.accesses
    return _other_work(trial.truth, trial.inside) if trial.inside and is_comparable else None


def judge_tool(trial: Trial) -> Judgement:
    truth = trial.truth
    if truth.problem:
        return _without_live_table(trial, truth.problem)
    if problem := trial.obstacle or trial.answer.problem or _unlike(trial):
        return Judgement(Finding.INCONCLUSIVE, problem)
    judgement = _compare(trial)
    if judgement.finding in TOOL_WRONG and (excuse := _excuse(trial, judgement)):
        return Judgement(Finding.INCONCLUSIVE, excuse)
    warning = {Sight.BLIND: Why.BLIND(), Sight.UNPROVEN: Why.UNPROVEN()}.get(trial.sight, trial.answer.log.warning)
    if judgement.finding in PASSING and (warning or truth.lacks_a_meter):
        return Judgement(Finding.INCONCLUSIVE, warning or Why.NO_METER(), judgement.extra)
    unrecorded = next((each for each in trial.warnings if each.why is Why.USE_UNRECORDED), None)
    has_leaks = any(item.item_class is ItemClass.LEAK for item in truth.items)
    if judgement.finding in PASSING and unrecorded and not has_leaks:
        return Judgement(Finding.INCONCLUSIVE, unrecorded)
    if trial.sight is Sight.BLIND:
        judgement.reason = Why.ALL_OF(reasons=[judgement.reason, Why.BLIND()])
    return judgement
