"""Words for what is particular to pools: who holds a pile, and why memory ran out."""

from pathlib import PurePosixPath

from ..model.analysis import Item, Opacity, OutOfMemory, OutOfMemoryCause, PoolState, Share
from ..model.records import Holder
from ..model.results import ItemClass
from ..model.units import plural, size
from .paths import brief_path

MAX_HOLDERS = 3

_THROUGH = {
    "graph": ", through an autograd graph",
    "sum": ", through an autograd graph",
    "exception": ", through a stored exception",
    "closure": ", through a closure",
    "cache": ", through its cache",
}
_RELEASES = {
    "graph": "store .item() or .detach() in {name}, so that the graph can go",
    "sum": "`{name} += loss` keeps every step's autograd graph, so add loss.item() or loss.detach()",
    "exception": "store the exception's message in {name}, since its traceback keeps every frame's variables",
    "cache": "bound the cache of {name}",
    "cycle": "break the cycle, or call gc.collect() in the loop",
}
_OPACITIES: dict[Opacity, str] = {
    "unhooked": "",
    "counter": ": its own counter disagrees with the hook",
    "events": ": the hook missed some of its calls",
    "hook": ": this version is not as the hook expects",
    "bypassed": ": it took memory that the hook did not hear of",
}
_CAUSES: dict[OutOfMemoryCause, str] = {
    "leak": "The cause is a leak: stop what piles up",
    "working-set": "The working set is too large: use smaller batches or narrower types, or hold less at once",
    "fragmentation": "The cause is fragmentation: {defragment}",
    "neighbour": "The cause is a neighbour: other processes had {neighbours}, so use a GPU that is free",
}


def _name(holder: Holder) -> str:
    scope = f" in {holder.function}()" if holder.function else ""
    file = PurePosixPath(holder.file)
    place = f"{file.parent.name}/{file.name}" if file.stem == "__init__" else file.name
    return f"{holder.name}{scope}" + (f" in {place}" if place else "")


def held_by(item: Item) -> str | None:
    """Such as "ACTIVATIONS in train.py (list, 400 tensors)"."""
    if (holder := item.holder) is None:
        return None
    if item.cause == "host-heap":
        return f"{_name(holder)}, whose += keeps every step's autograd graph"
    objects = plural(holder.objects, item.origin.api) + (" when last looked at" if holder.is_early else "")
    if holder.through == "cycle":
        return f"cycles of references that only the collector frees ({holder.container}, {objects})"
    return f"{_name(holder)}{_THROUGH.get(holder.through, '')} ({holder.container}, {objects})"


def pile_remedy(item: Item) -> str:
    if item.view_bytes:
        return "keep a copy of each view, as .clone() makes, so that the rest of its block can go"
    if (holder := item.holder) is None:
        return f"drop the references to each {item.origin.api} when done with it, or keep a copy on the host"
    left_by_a_test = item.item_class is ItemClass.LEAK
    plain = "clear {name} in the teardown" if left_by_a_test else "bound or clear {name}, or keep copies on the host"
    return _RELEASES.get(holder.through, plain).format(name=holder.name)


def describe_opaque(pool: PoolState) -> str:
    which = "pool of pinned memory" if pool.on_host else "pool"
    why = _OPACITIES[pool.opacity or "unhooked"]
    return f"{pool.name}'s {which} holds {size(pool.reserved)}, and leakcov cannot see into it{why}"


def opaque_remedy(pool: PoolState) -> str:
    ways = ["start Python without -S"] if pool.opacity == "unhooked" and pool.needs_agent else []
    if pool.cache_switch:
        ways.append(f"turn the pool off with {pool.cache_switch}")
    return ", or ".join([*ways, f'accept it with a suppression of library = "{pool.name}" and class = "retained"'])


def describe_fragmentation(pool: PoolState) -> str:
    return (
        f"fragmentation: {pool.name}'s reserve rose by {size(pool.fragmented)} to {size(pool.reserved)}, "
        f"though at most {size(pool.most_used)} was in use; {pool.defragment}"
    )


def _share(share: Share) -> str:
    role = f" of {share.role}" if share.role not in (None, "other tensors") else ""
    return f"{size(share.bytes)}{role} at {brief_path(share.origin.path) or share.origin.called}"


def describe_limit(oom: OutOfMemory) -> str:
    room = oom.room
    if oom.cap is not None and oom.origin:
        setting = f", by {oom.cap_setting}" if oom.cap_setting else ""
        return f"{oom.origin.pool}'s pool is capped at about {size(oom.cap)}{setting}"
    if oom.on_host:
        return "the host could pin no more"
    origin = oom.origin
    gpu = f"GPU {origin.device}" if origin and origin.among_gpus and origin.device is not None else "the GPU"
    return f"{gpu} has {size(room.device_total)}" if room and room.device_total else "the driver refused"


def _state(oom: OutOfMemory) -> str:
    largest = oom.largest[:MAX_HOLDERS]
    holders = ", ".join(map(_share, largest))
    parts = [f"{size(oom.in_use)} was in use" + (f" ({holders})" if holders else "")]
    if oom.spare is not None:
        parts.append(f"{size(oom.spare)} was free in the pool but in pieces")
    if oom.room and oom.room.device_total and oom.cap is None:
        parts.append(f"{size(oom.room.device_free)} was free on the GPU")
    return ", ".join(parts)


def describe_out_of_memory(oom: OutOfMemory) -> str:
    origin = oom.origin
    call = "the driver" if origin is None else f"{origin.pool}'s pool" if origin.pool else origin.called
    where = f" at {brief_path(origin.path)}" if origin and origin.path else ""
    asked = f", asking for {size(oom.asked)}" if oom.asked else ""
    afterwards = ", and went on" if oom.got_over_it else ""
    failure = f"the program ran out of memory in {call}{where}{asked}{afterwards}"
    if oom.cause is None or oom.room is None:
        return failure
    cause = _CAUSES[oom.cause].format(defragment=oom.defragment, neighbours=size(oom.room.neighbours))
    return f"{failure}; {describe_limit(oom)}. {_state(oom)}. {cause}"
