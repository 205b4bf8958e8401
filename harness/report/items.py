"""Shows a result's items and its peak. Paths through one wrapper are shown together, and only here."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

from ..model.results import LOST, ItemClass, ItemResult, PeakShare, Result
from ..model.units import PAGE, duration, plural, size
from .paths import Branch, brief_path, caller_lines, full_path, shared_steps

MAX_NAMES = 3
MAX_CALLERS = 8
MAX_PATHS = 200

_UNCOUNTED = {"host-growth": "under", "reach": "in the blocks of"}
_UNCOUNTED |= dict.fromkeys(("unexplained-growth", "host-heap"), "in the loop around")


def _call(call: str | None, library: str | None) -> str:
    return f"{call} [{library}]" if library and call else call or library or ""


def _where(path: tuple[str, ...], process: str | None, gpu: int | None) -> str:
    places = ("at", full_path(path)), ("in", process), ("on GPU", "" if gpu is None else str(gpu))
    return "".join(f" {word} {text}" for word, text in places if text)


@dataclass(frozen=True)
class ItemGroup:
    """Items that differ only in who called their innermost frame."""

    items: list[ItemResult]

    @property
    def first(self) -> ItemResult:
        return self.items[0]

    @cached_property
    def bytes(self) -> int:
        return sum([item.bytes for item in self.items])

    @cached_property
    def _branches(self) -> list[Branch]:
        return [Branch(item.path, item.bytes, item.count, item.rate or "") for item in self.items]

    @cached_property
    def _wrapper(self) -> tuple[str, ...]:
        return shared_steps([branch.path for branch in self._branches])

    @property
    def advice(self) -> str:
        return "; ".join(filter(None, (self.first.cause, self.first.remedy)))

    @property
    def pace(self) -> str:
        """Such as "12 GiB an hour, which fills the GPU in 6 hours"."""
        hourly = sum(item.bytes_per_hour or 0 for item in self.items)
        timed = next((item for item in self.items if item.seconds_until_full and item.bytes_per_hour), None)
        if timed is None:
            is_said = all((item.rate or "").endswith("hour") for item in self.items)
            return f"{size(hourly)} an hour" if hourly and not is_said else ""
        seconds = (timed.seconds_until_full or 0) * (timed.bytes_per_hour or 0) / hourly
        return f"{size(hourly)} an hour, which would fill the GPU in {duration(seconds)}"

    @property
    def source(self) -> str:
        """A notebook's cell is named by its text already, and a shared helper's line says little."""
        return "" if (self.first.site or "").startswith("cell ") or self.fix[1] else self.first.source or ""

    @property
    def holders(self) -> list[str]:
        return list(dict.fromkeys(item.held_by for item in self.items if item.held_by))[:MAX_NAMES]

    @property
    def _labels(self) -> str:
        """A reserve's label is a kernel's name, which its cause gives."""
        labels = list(dict.fromkeys(item.label for item in self.items if item.label and item.kind != "local-memory"))
        return f"labelled {', '.join(labels[:MAX_NAMES])}" if labels else ""

    @property
    def headline(self) -> str:
        first = self.first
        notes = (
            self._labels,
            first.range and f"made in the range {first.range}",
            first.space != "device" and f"{first.space} memory",
            len(self.items) == 1 and first.rate,
            first.unconfirmed and "unconfirmed",
            first.waived and f"suppressed: {first.waived}",
        )
        extra = "; ".join(note for note in notes if note)
        call, count = _call(first.call or first.api, first.library), sum(item.count for item in self.items)
        number = f"at least {count:,}" if first.at_least else f"{count:,}"
        made = f" from {number} x {call}" if call else ""
        made = f" {_UNCOUNTED[first.kind]} {call}" if call and first.kind in _UNCOUNTED else made
        where = _where(self._wrapper, first.process, first.device if first.among_gpus else None)
        return f"{first.item_class} {size(self.bytes)}{made}{where}" + (f" ({extra})" if extra else "")

    @property
    def fix(self) -> tuple[list[tuple[str, int]], tuple[str, ...]]:
        """The lines to look at, with their bytes, and the helper that they share. A helper is seldom at fault."""
        depth, callers = len(self._wrapper), Counter[str]()
        for branch in self._branches:
            callers["".join(branch.path[depth : depth + 1])] += branch.bytes
        if len(callers) > 1 and "" not in callers:
            return callers.most_common(MAX_CALLERS), self._wrapper
        return [(step, self.bytes) for step in self._wrapper[:1]], ()

    def callers(self, most: int) -> list[str]:
        """Where the paths part, each with its bytes."""
        depth = len(self._wrapper)
        paths_part = any(len(branch.path) > depth for branch in self._branches)
        return list(caller_lines(self._branches, depth, most)) if paths_part else []


def _order(group: ItemGroup) -> tuple[int, ...]:
    first = group.first
    grows = first.rate is not None and (first.blamed or first.item_class in LOST)
    is_overhead, is_heap = first.item_class is ItemClass.OVERHEAD, first.kind in ("host-growth", "host-heap")
    return not first.blamed, not grows, is_overhead, is_heap, -group.bytes


def group_items(items: Iterable[ItemResult]) -> list[ItemGroup]:
    """What is blamed comes first, and of that what grows. Overhead comes last."""
    groups: dict[object, list[ItemResult]] = defaultdict(list)
    for item in items:
        what = item.item_class, item.kind, item.space, item.call or item.api, item.library, item.released, not item.rate
        groups[what, item.site, item.process, item.device, item.waived, item.range].append(item)
    return sorted(map(ItemGroup, groups.values()), key=_order)


def notable(result: Result) -> list[ItemResult]:
    return [item for item in result.items if item.item_class is not ItemClass.OVERHEAD]


def findings(result: Result) -> list[ItemResult]:
    """Without what a correct program has too."""
    shown = (ItemClass.LEAK, ItemClass.GROWTH, ItemClass.ACCUMULATION)
    return [item for item in result.items if item.blamed or item.waived or item.item_class in shown]


def item_lines(items: Iterable[ItemResult]) -> list[str]:
    groups, room = group_items(items), MAX_PATHS
    lines: list[str] = []
    for at, group in enumerate(groups):
        if room <= 0:
            return [*lines, f"and {plural(len(groups) - at, 'more item')} in report.json"]
        lines += [group.headline, *(f"    {line}" for line in group.callers(room))]
        lines += [f"  {name}: {text}" for name, text in (("line", group.source), ("pace", group.pace)) if text]
        lines += [*(f"  held by: {holder}" for holder in group.holders), f"  cause: {group.first.cause}"]
        if group.first.remedy:
            lines.append(f"  remedy: {group.first.remedy}")
        room -= len(group.items)
    return lines


def peak_lines(result: Result, most: int) -> Iterator[str]:
    shown = result.peak_paths[:most]
    for share in shown:
        call = _call(share.call, share.library)
        what = f"from {share.count:,} x {call}" if share.count else call
        role = f" of {share.role}" if share.count and share.role not in (None, "other tensors") else ""
        yield f"{size(share.bytes)}{role} {what}{_where(share.path, share.process, share.device)}"
    if len(result.peak_paths) > most:
        yield f"{size((result.peak_bytes or 0) - sum(share.bytes for share in shown))} from other paths"


def peak_summary(result: Result) -> str:
    """By role, or else the largest path."""
    roles = [f"{role} {size(amount)}" for role, amount in result.peak_roles.items() if amount >= PAGE // 2]
    return ", ".join(roles) or next(peak_lines(result, 1), "")


def unused_at_peak(result: Result) -> list[PeakShare]:
    return sorted((share for share in result.peak_paths if share.unused_bytes), key=lambda share: -share.unused_bytes)


def unused_lines(result: Result, most: int) -> list[str]:
    shares = unused_at_peak(result)[:most]
    return [
        f"{size(each.unused_bytes)} from {each.call}{_where(each.path, each.process, each.device)}" for each in shares
    ]


def avoidable(result: Result) -> str:
    """Nothing is said of less than a twentieth of the peak."""
    shares = unused_at_peak(result)
    total = sum(share.unused_bytes for share in shares)
    if total < max((result.peak_bytes or 0) / 20, PAGE):
        return ""
    return f"{size(total)} of it was never used again, most from {brief_path(shares[0].path) or shares[0].call}"
