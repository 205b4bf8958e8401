"""The findings table: one finding for one tool on one rank."""

from collections import Counter
from dataclasses import dataclass, field

from harness.judge.advice import advise
from harness.judge.answers import Answer, Sight
from harness.judge.matching import Match, match_leaks
from harness.judge.toollog import total_of
from harness.judge.truth import Truth
from harness.model.results import PASSING, TOOL_WRONG, Finding, Item, ItemClass
from harness.model.units import plural, size

BLIND = "the tool is blind on this GPU: it reported nothing for the canary's plain leak"
UNPROVEN = "the tool never completed the canary, so its silence proves nothing"
NO_METER = "no meter can be trusted: the GPU is shared or unreadable, and NVML gives no figure for this process"


@dataclass
class Judgement:
    finding: Finding
    reason: str
    extra: list[Item] = field(default_factory=list)
    """Leaks that only the tool or the declaration knows of."""
    overlooked: list[Item] = field(default_factory=list)
    """The items that the finding is about."""


@dataclass(frozen=True)
class Trial:
    truth: Truth
    answer: Answer
    sight: Sight
    threshold: int
    hidden: Counter[int] = field(default_factory=Counter)
    obstacle: str | None = None
    """Why the program's run cannot be used to judge a tool."""
    second: Truth | None = None


def _hidden_item(kind: str, block_bytes: int, count: int, site: str | None) -> Item:
    api = "malloc" if kind == "heap-block" else "suballocation"
    return advise(
        Item(
            item_class=ItemClass.LEAK,
            api=api,
            bytes=block_bytes * count,
            count=count,
            site=site,
            kind=kind,
            unconfirmed=True,
        )
    )


def _beyond_the_ledger(match: Match, hidden: Counter[int]) -> tuple[list[Item], list[Item]]:
    """Leaks that the tool lists and the ledger cannot see; declared ones that neither has."""
    listed, unseen = [], Counter(hidden)
    for leak, count in match.unconfirmed.items():
        if leak.form != "module":
            kind = "heap-block" if leak.form == "heap" else "hidden"
            listed.append(
                _hidden_item(
                    kind,
                    leak.bytes,
                    count,
                    next((place for place in leak.places if not place.startswith("nvtx")), None),
                )
            )
            unseen[leak.bytes] -= count
    return listed, [_hidden_item("hidden", block_bytes, count, None) for block_bytes, count in (+unseen).items()]


def _unreported(truth: Truth, match: Match) -> tuple[int, list[Item]]:
    """Bytes of handles and retained memory that the tool did not list, with the unexplained."""
    credited: Counter[int] = Counter()
    for entry in match.entries:
        credited[id(entry.block.item)] += entry.credited
    modules = sum(leak.bytes * count for leak, count in match.unconfirmed.items() if leak.form == "module")
    total, items = max(truth.unexplained or 0, 0), []
    for item in truth.items:
        if item.item_class in (ItemClass.HANDLE, ItemClass.RETAINED):
            left = max(item.bytes - credited[id(item)], 0)
            if item.kind in ("module", "library"):
                left, modules = max(left - modules, 0), max(modules - left, 0)
            total += left
            items += [item] if left else []
    return total, items


def _compare(trial: Trial) -> Judgement:
    truth, reported = trial.truth, trial.answer.log.reported_bytes or 0
    match = match_leaks(truth, trial.answer.log.leaks)
    listed, unseen = _beyond_the_ledger(match, trial.hidden)
    short = [entry for entry in match.leaks if entry.left]
    confirmed = sum(block * count for block, count in trial.hidden.items()) - sum(item.bytes for item in unseen)
    found = sum(entry.credited for entry in match.leaks) + confirmed
    leaked = found + sum(entry.left for entry in short) + sum(item.bytes for item in unseen)
    extra, said = listed + unseen, f"reported {size(reported)}"

    if found < leaked:
        items = list({id(entry.block.item): entry.block.item for entry in short if entry.block.item}.values())
        other = f", {size(reported - found)} of it for other blocks," if reported > found else ""
        finding = Finding.PARTIAL if found else Finding.MISSED
        return Judgement(finding, f"{said}{other} but {size(leaked)} leaked", extra, items + unseen)
    if match.false:
        blocks = plural(match.false.total(), "block")
        return Judgement(
            Finding.FALSE_ALARM, f"{said}, but {size(total_of(match.false))} in {blocks} had been freed", extra
        )
    growth = [item for item in truth.items if item.item_class is ItemClass.GROWTH]
    held, items = _unreported(truth, match)
    if growth:
        what = f"{'host' if growth[0].space == 'host' else 'device'} memory grows by {growth[0].rate}"
        return Judgement(
            Finding.BLIND_SPOT, f"{said}, but {what}, {size(sum(i.bytes for i in growth))} in all", extra, growth
        )
    if held > trial.threshold:
        why = items[0].cause.partition(":")[0] if items and 2 * items[0].bytes > held else "no call explains it"
        return Judgement(Finding.BLIND_SPOT, f"{said}, but {size(held)} more is gone: {why}", extra, items)
    if not reported:
        return Judgement(Finding.CLEAN, "reported 0 B, and nothing leaked")
    reason = f"{said}, which was never freed"
    if all(leak.form == "module" for leak in trial.answer.log.leaks):
        reason = f"{said} of code in modules that were never unloaded, as a runtime's own are not"
    elif match.overstated:
        reason = f"{said}, which overstates the {size(reported - match.overstated)} that was never freed"
    return Judgement(Finding.DETECTED, reason + ("; the ledger cannot confirm it" if listed else ""), extra)


def _without_ledger(trial: Trial) -> Judgement:
    """The meter, read from outside, can show that memory is gone, but never that none is."""
    truth, log = trial.truth, trial.answer.log
    reason = truth.problem or ""
    if truth.meter != "outside" or truth.measured is None or trial.answer.problem or trial.obstacle:
        return Judgement(Finding.INCONCLUSIVE, reason)
    figures = f"reported {size(log.reported_bytes)}, and the meter outside the program showed {size(truth.measured)}"
    gone = truth.measured - (log.reported_bytes or 0) > trial.threshold
    return Judgement(Finding.BLIND_SPOT if gone else Finding.INCONCLUSIVE, f"{figures}; {reason}")


def _unlike(trial: Trial) -> str | None:
    """Why the two passes may not have done the same thing."""
    alone, under_tool = trial.truth.run.failure, trial.answer.run.failure
    if bool(alone) != bool(under_tool):
        return f"the program {alone or 'succeeded'} alone, but {under_tool or 'succeeded'} under the tool"
    return None


def judge_tool(trial: Trial) -> Judgement:
    truth = trial.truth
    if truth.problem:
        return _without_ledger(trial)
    if problem := trial.obstacle or trial.answer.problem or _unlike(trial):
        return Judgement(Finding.INCONCLUSIVE, problem)
    judgement = _compare(trial)
    second = trial.second
    if judgement.finding in TOOL_WRONG and second and (second.problem or second.leak_sizes != truth.leak_sizes):
        how = second.problem or f"it leaked {size(truth.leaked)} and then {size(second.leaked)}"
        return Judgement(Finding.INCONCLUSIVE, f"the program does not leak the same way twice: {how}")
    doubt = {Sight.BLIND: BLIND, Sight.UNPROVEN: UNPROVEN}.get(trial.sight)
    if judgement.finding in PASSING and (doubt or truth.meter is None):
        return Judgement(Finding.INCONCLUSIVE, doubt or NO_METER, judgement.extra)
    if trial.sight is Sight.BLIND:
        judgement.reason += f"; {BLIND}"
    return judgement
