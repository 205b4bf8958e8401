"""What changed between two runs."""

from collections import Counter
from collections.abc import Iterator

from ..model.records import ALLOCATIONS
from ..model.results import ItemClass, ItemResult, Report, Result
from ..model.units import PAGE, size
from .paths import full_path

METER_NOISE = 2 * PAGE
"""What a figure from the meter may move by between two runs of one program."""
PEAK_NOISE = 0.02
SAMPLED_NOISE = 0.25
"""The share by which a figure that rests on samples or on timing may move."""
MAX_CHANGED_PATHS = 50

_COMPARED = (ItemClass.LEAK, ItemClass.HANDLE, ItemClass.GROWTH, ItemClass.RETAINED)
_PILES = (ItemClass.LEAK, ItemClass.GROWTH)
_SAMPLED = ("host-growth", "host-heap", "unexplained-growth", "contended")
_EXACT = ALLOCATIONS | {"cache", "ipc"}

_Key = tuple[str, int, int, str]


def _tools(report: Report) -> dict[str, tuple[str | None, str | None]]:
    return {result.tool_label: (result.tool, result.tool_variant) for result in report.results}


def _upgrades(before: Report, after: Report) -> dict[str, str]:
    """Where one version of a tool has gone and one has come, the two are compared."""
    old, new = _tools(before), _tools(after)
    gone = {label: kind for label, kind in old.items() if label not in new}
    come = {label: kind for label, kind in new.items() if label not in old}
    pairs = {}
    for kind in set(gone.values()):
        was, now = ([label for label in side if side[label] == kind] for side in (gone, come))
        if len(was) == len(now) == 1:
            pairs[was[0]] = now[0]
    return pairs


def _change(name: str, before: int | None, after: int | None) -> str:
    alike = size(before) == size(after)
    return f"{name} {before} B -> {after} B" if alike else f"{name} {size(before)} -> {size(after)}"


def _name(item: ItemResult, whole_path: bool) -> tuple[str, tuple[str, ...]]:
    """A sample locates only a loop, and a cache's line is whichever happened to fill it."""
    if item.kind in _SAMPLED or item.item_class is ItemClass.RETAINED:
        return " ".join(filter(None, (item.item_class, item.allocator, item.kind))), ()
    return f"{item.item_class} from {item.call or item.api}", item.path if whole_path else item.path[:1]


def _is_noise(item: ItemResult, before: int, after: int) -> bool:
    if item.kind in _SAMPLED:
        of_the_meter = METER_NOISE if item.kind == "contended" else 0
        return abs(after - before) <= SAMPLED_NOISE * max(before, after) + of_the_meter
    is_exact = item.item_class is ItemClass.LEAK or (item.kind in _EXACT and not item.allocator)
    return abs(after - before) <= (0 if is_exact else METER_NOISE)


def _lacks_callers(result: Result, other: Result) -> bool:
    """It has only innermost frames, and the other gives one of those a caller."""
    paths = {item.path for item in result.items}
    has_only_innermost = all(len(path) <= 1 for path in paths)
    return has_only_innermost and any(len(item.path) > 1 and item.path[:1] in paths for item in other.items)


def _item_changes(old: Result, new: Result) -> list[str]:
    whole_path = not _lacks_callers(old, new) and not _lacks_callers(new, old)
    examples, sizes, counts = {}, (Counter[object](), Counter[object]()), (Counter[object](), Counter[object]())
    for side, result in enumerate((old, new)):
        for item in (item for item in result.items if item.item_class in _COMPARED):
            key = _name(item, whole_path)
            examples[key] = item
            sizes[side][key] += item.bytes
            if item.item_class is ItemClass.HANDLE:
                counts[side][key] += item.count
    changes = []
    for key in sorted(examples, key=lambda key: -abs(sizes[1][key] - sizes[0][key])):
        name = f"{key[0]} at {full_path(key[1])}" if key[1] else key[0]
        if not _is_noise(examples[key], sizes[0][key], sizes[1][key]):
            changes.append(_change(f"{name}:", sizes[0][key], sizes[1][key]))
        elif counts[0][key] != counts[1][key]:
            changes.append(f"{name}: {counts[0][key]:,} -> {counts[1][key]:,} objects")
    return changes


def _own_peaks(result: Result) -> Counter[tuple[str, tuple[str, ...]]]:
    peaks: Counter[tuple[str, tuple[str, ...]]] = Counter()
    for share in result.site_peaks:
        peaks[share.call, share.path] += share.bytes
    return peaks


def _peak_changes(old: Result, new: Result) -> list[str]:
    """Each site's own peak, for the sites that both runs list. One that is bounded has the same in a longer run."""
    before, after = _own_peaks(old), _own_peaks(new)
    itemised = {item.path for item in (*old.items, *new.items) if item.item_class in _PILES}
    shared = (key for key in before if key in after and key[1] not in itemised)
    moved = (key for key in shared if abs(after[key] - before[key]) > max(PAGE, PEAK_NOISE * before[key]))
    rising = {item.path for item in (*old.items, *new.items) if item.item_class is ItemClass.ACCUMULATION}
    return [
        _change(
            f"{'accumulation from' if path in rising else 'peak of'} {call} at {full_path(path)}:",
            before[call, path],
            after[call, path],
        )
        for call, path in sorted(moved, key=lambda key: -abs(after[key] - before[key]))
    ]


def _site_changes(old: Result, new: Result) -> list[str]:
    changes = [*_item_changes(old, new), *_peak_changes(old, new)]
    more = len(changes) - MAX_CHANGED_PATHS
    return [*changes[:MAX_CHANGED_PATHS], f"and {more:,} more paths"] if more > 0 else changes


def _leaked(result: Result) -> int | None:
    """Without what a framework's cache never freed."""
    return None if result.leaked_bytes is None else result.total(ItemClass.LEAK)


def _changes(old: Result, new: Result) -> Iterator[str]:
    """Measured bytes are left out: they move by a page or two from run to run."""
    for name, was, now in (("finding", old.finding, new.finding), ("program", old.program, new.program)):
        if was != now:
            yield f"{name} {was} -> {now}"
    for name, before, after in (
        ("reported", old.reported_bytes, new.reported_bytes),
        ("leaked", _leaked(old), _leaked(new)),
    ):
        if before != after:
            yield _change(name, before, after)
    if old.peak_bytes is not None and new.peak_bytes is not None:
        noise = max(PAGE, PEAK_NOISE * old.peak_bytes)
        if abs(new.peak_bytes - old.peak_bytes) > noise:
            yield _change("peak", old.peak_bytes, new.peak_bytes)


def setting_changes(before: Report, after: Report) -> list[str]:
    lines = [f"tool: {was} -> {now}" for was, now in _upgrades(before, after).items()]
    was, now = before.environment.summary, after.environment.summary
    return lines + ([f"machine: {was} -> {now}"] if was != now else [])


def differences(before: Report, after: Report) -> list[str]:
    renamed = _upgrades(before, after)
    old: dict[_Key, Result] = {(*r.key[:3], renamed.get(r.tool_label, r.tool_label)): r for r in before.results}
    new: dict[_Key, Result] = {result.key: result for result in after.results}
    lines = []
    for key in sorted(old.keys() | new.keys()):
        case, world_size, rank, tool = key
        name = f"{case}{f' rank {rank} of {world_size}' if world_size > 1 else ''} [{tool}]"
        if key not in old or key not in new:
            result, side = (old[key], "first") if key in old else (new[key], "second")
            lines.append(f"{name}: only in the {side} run ({result.finding or result.program})")
            continue
        figures, paths = "; ".join(_changes(old[key], new[key])), _site_changes(old[key], new[key])
        if figures or paths:
            lines.append("\n  ".join([f"{name}: {figures}".rstrip(), *paths]))
    return lines
