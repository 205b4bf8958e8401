"""What each item of an analysis is, and what to do about it."""

from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache

from ..model.analysis import Item, Trend
from ..model.records import ALLOCATIONS, LEVELS
from ..model.results import InvalidAccess, ItemClass
from ..model.units import plural, size
from .paths import brief_path
from .pools import held_by, pile_remedy

_ADVICE: dict[str, tuple[str, str]] = {
    "device": ("a device block was never freed", "free it with cudaFree or cuMemFree"),
    "managed": ("a managed block was never freed", "free it with cudaFree or cuMemFree"),
    "pinned": ("pinned host memory was never freed", "free it with cudaFreeHost or cuMemFreeHost"),
    "registered": ("host memory was never unregistered", "call cudaHostUnregister or cuMemHostUnregister"),
    "pooled": ("a stream-ordered block was never freed", "free it with cudaFreeAsync or cuMemFreeAsync"),
    "graph": ("a graph's allocation was never freed", "add a free node, or call cudaFreeAsync after the launch"),
    "array": ("a CUDA array was never freed", "call cudaFreeArray or cuArrayDestroy"),
    "mipmap": ("a mipmapped array was never freed", "call cudaFreeMipmappedArray or cuMipmappedArrayDestroy"),
    "vmm": ("a VMM allocation still has a reference or a mapping",
            "cuMemUnmap each mapping, and cuMemRelease once for each create and each retain"),
    "acc-mapping": ("OpenACC data was never taken off the device",
                    "match each `enter data` with `exit data`, and acc_malloc with acc_free"),
    "omp-mapping": ("OpenMP data was never taken off the device",
                    "match each `target enter data` with `exit data`, and omp_target_alloc with omp_target_free"),
    "region": ("a region of an arena was never given back", "return it to the arena, or reset the arena"),
    "library-object": ("an object of a library was never destroyed", "call the library's matching destroy function"),
    "hidden": ("a block that no driver call shows was never freed", "free it where it was allocated"),
    "heap-block": ("a block from malloc in a kernel was never freed", "call free in a kernel"),
    "ipc": ("another process's block is still mapped", "call cudaIpcCloseMemHandle or cuIpcCloseMemHandle"),
    "imported": ("an imported allocation is still referenced", "call cuMemUnmap and cuMemRelease"),
    "exported": ("memory of a released allocation is still gone, as when its exported descriptor is open",
                 "close the file descriptor from cuMemExportToShareableHandle"),
    "external": ("external memory is still imported", "call cudaDestroyExternalMemory"),
    "stream": ("streams were never destroyed", "call cudaStreamDestroy, or reuse a few streams"),
    "event": ("events were never destroyed", "call cudaEventDestroy"),
    "texture": ("texture objects were never destroyed", "call cudaDestroyTextureObject"),
    "surface": ("surface objects were never destroyed", "call cudaDestroySurfaceObject"),
    "module": ("a module was never unloaded", "call cuModuleUnload"),
    "library": ("a library was never unloaded", "call cuLibraryUnload"),
    "graph-exec": ("graph executables were never destroyed", "call cudaGraphExecDestroy"),
    "context": ("a context was never destroyed", "call cuCtxDestroy, or share the primary context"),
    "green-context": ("green contexts were never destroyed", "call cuGreenCtxDestroy"),
    "pool": ("a memory pool was never destroyed", "call cudaMemPoolDestroy"),
    "pool-cache": ("a pool keeps freed blocks for reuse", "call cudaMemPoolTrimTo, or lower the release threshold"),
    "graph-cache": ("memory stays reserved for graph allocations", "call cudaDeviceGraphMemTrim"),
    "local-memory": ("local memory stays reserved for every thread that the GPU can hold",
                     "shrink the kernel's local arrays, or call cudaDeviceSetLimit(cudaLimitStackSize, 0) after it"),
    "device-heap": ("the arena for malloc in kernels stays reserved", "lower cudaLimitMallocHeapSize"),
    "driver-cache": ("the driver keeps memory from objects that were destroyed", "create fewer of them at a time"),
    "cycle": ("memory is lost each time that one is created and destroyed", "create one and reuse it"),
    "cache": ("", "bound the collection, or free blocks when done with them"),
    "private-pool": ("", "drop each CUDA graph when done with it, or let graphs share a pool; a failed capture keeps "
                         "its pool for good, so mend that"),
    "host-growth": ("CUDA's libraries take more and more host memory under this call",
                    "destroy what the call makes; if it makes nothing, the library is at fault"),
    "host-heap": ("the program's own host memory rises as it runs", "memray or heaptrack can say where"),
    "reach": ("a block is being carved up, as by an arena, and kernels reach further and further into it",
              "if it is an arena, look for parts that are never given back; NVTX's regions would show each"),
    "unexplained-growth": ("device memory rises with no call to explain it", "look at what the loop at this site does"),
    "code": ("a library has loaded more code than counts as overhead", ""),
    "contended": ("the driver kept this after calls that could not be measured singly, so it has no one line", ""),
    "first-use": ("code and buffers that are loaded once", ""),
    "granularity": ("the driver takes memory in pages of 2 MiB", ""),
    "managed-pages": ("pages and page tables of managed memory", ""),
    "returned": ("memory of the context's own that was given back", ""),
}  # fmt: skip

_FAULTS = {
    ItemClass.LEAK: "leaked",
    ItemClass.GROWTH: "of growth",
    ItemClass.ACCUMULATION: "of accumulation",
    ItemClass.HANDLE: "in handles",
}
_TRENDS: dict[Trend, str] = {
    "abandoned": "never used again once later ones were made",
    "bounded": "not used again, but within a bound",
    "used": "more and more, and still in use",
    "unknown": "more and more, whose use could not be seen",
    "unrecorded": "more and more, whose use was not recorded",
}
_NOUNS = {"cache": "block", "library-object": "object", "graph-exec": "graph executable", "library": "module"}
_NOUNS |= {"private-pool": "block", "code": "module"}
_COMPARE_RUNS = (
    "one run cannot tell this from a basis or a cache that has a limit; `leakcov diff` of a short and a long run can"
)


@lru_cache(maxsize=1 << 12)
def _per(amount: int, steps: float, unit: str) -> str:
    each = amount / steps
    return f"{size(round(each)) if each >= 10 else f'{each:.1f} B'} per {unit}"


_THROUGH_LIBRARY = {
    "LLVM OpenMP": _ADVICE["omp-mapping"],
    "Kokkos": ("a Kokkos View was never destroyed", "destroy the last View that refers to it, or call kokkos_free"),
}


def _advice(item: Item) -> tuple[str, str]:
    if item.cause not in ("device", "pooled"):
        return _ADVICE.get(item.cause, ("", ""))
    if item.origin.library == "libgomp":  # the runtime of both
        return _ADVICE["omp-mapping" if (item.origin.call or "").startswith("omp") else "acc-mapping"]
    return _THROUGH_LIBRARY.get(item.origin.library or "", _ADVICE[item.cause])


def _is_pile(item: Item) -> bool:
    is_of_objects = item.cause not in ("host-growth", *LEVELS)
    return is_of_objects and item.trend is not None and item.item_class in (ItemClass.GROWTH, ItemClass.ACCUMULATION)


def _noun(item: Item) -> str:
    if item.cause == "tensor":
        return item.origin.api
    return "block" if item.cause in ALLOCATIONS else _NOUNS.get(item.cause, item.cause.replace("-", " "))


def _pile_cause(item: Item) -> str:
    """Such as "400 tensors, never used after the step that made them"."""
    assert item.trend
    is_one_for_each_step = item.trend == "abandoned" and item.rate and (item.generations or 0) >= item.rate.steps
    fate = "never used after the step that made them" if is_one_for_each_step else _TRENDS[item.trend]
    owner = f" of {item.origin.owner}'s" if item.origin.owner else ""
    owner += " in CUDA graphs' private pools" if item.cause == "private-pool" else ""
    shape = f" of {item.shape}" if item.shape else ""
    cause = f"{plural(item.count, _noun(item))}{shape}{owner}, {fate}"
    if item.view_bytes:
        cause += f"; each is a view of {size(item.view_bytes)} that keeps {size(item.bytes // item.count)} alive"
    if item.still_rising:
        return f"{cause}; the line's memory was still rising when the program was stopped or ran out"
    is_tidied_up = item.released and item.item_class is ItemClass.GROWTH
    return f"{cause}; they were given back only after the loop" if is_tidied_up else cause


def cause_of(item: Item) -> str:
    owner, cause = item.origin.owner, _advice(item)[0]
    if item.item_class is ItemClass.LIVE:
        return "this was live when its process was stopped on purpose"
    if _is_pile(item):
        return _pile_cause(item)
    if item.cause == "local-memory":
        unnamed = "a kernel" if "Launch" in item.origin.api else "the stack limit"
        who = f"kernel {item.label}" if item.label else unnamed
        return f"{cause}: {who} needs a stack of {size(item.stack_bytes)} a thread"
    if item.in_use is not None and item.item_class is ItemClass.RETAINED:
        return f"{owner}'s pool: {size(item.in_use)} of it is a working set, and the rest is kept for reuse"
    if item.item_class is ItemClass.RETAINED and owner and item.parts and item.cause != "code":
        return f"{owner} holds this for itself, as its {'cache, ' if item.cache_switch else ''}handles or workspaces"
    if item.cause == "tensor" and item.item_class is ItemClass.RETAINED:
        return f"{item.origin.pool} keeps this for itself"
    if item.cause == "tensor":
        cause = f"a test's {item.origin.api}s were still alive after its teardown and a collection"
    if item.trend == "abandoned":
        return f"lost at every step: {cause}"
    return f"{cause}; it was given back only after the test had ended" if item.released else cause


def remedy_of(item: Item) -> str:
    switch = f"{item.cache_switch} turns the cache off" if item.cache_switch else ""
    remedy = f"call {item.destroyer} for each" if item.destroyer else _advice(item)[1]
    if item.item_class is ItemClass.LIVE:
        return ""
    if item.holder and item.holder.through == "sum":
        return pile_remedy(item)
    if item.cause in LEVELS or (item.cause == "private-pool" and item.grows):
        return remedy
    if item.item_class is ItemClass.ACCUMULATION and not item.still_rising:
        return "" if item.trend == "bounded" else _COMPARE_RUNS
    if item.cause == "tensor":
        return "" if item.item_class is ItemClass.RETAINED else pile_remedy(item)
    if item.origin.owner and item.item_class is ItemClass.RETAINED and item.parts:
        return switch
    if item.origin.owner and _is_pile(item):
        return "; ".join(filter(None, ("drop the references that pile up at this line", switch)))
    if _is_pile(item) and item.cause != "cache":
        return f"{remedy} as soon as it is done with, or reuse one"
    return remedy


def rate_of(item: Item) -> str | None:
    """Handles that cost nothing on the GPU are counted."""
    if (rate := item.rate) is None:
        return None
    if item.trend and not rate.bytes:
        return f"{item.count / rate.steps:.3g} per {rate.unit}"
    if rate.unit in ("call", "second") and item.per_second:
        return f"{size(round(item.per_second * 3600))} per hour"
    unit = f"`{rate.range}`" if rate.range else "CUDA call" if rate.unit == "call" else rate.unit
    return _per(rate.bytes, rate.steps, unit)


def _source(item: Item) -> str:
    origin, holder = item.origin, held_by(item)
    source = f"{origin.pool}'s {origin.api}s" if item.cause == "tensor" else origin.called
    source = {"host-heap": "the program's own heap", "reach": "a block that is being carved up"}.get(item.cause, source)
    where = f" at {brief_path(origin.path)}" if origin.path else ""
    where += f" in {item.process}" if item.process else ""
    where += f" on GPU {origin.device}" if origin.among_gpus and origin.device is not None else ""
    where += f" in the range {item.range}" if item.range else ""
    where += f" ({rate_of(item)})" if item.rate and (item.trend or item.cause == "host-growth") else ""
    return f"{source}{where}" + (f", held by {holder}" if holder else "")


def _fault(item: Item, any_grows: bool) -> str:
    if item.still_rising:
        return "still rising"
    if item.trend == "abandoned" and not _is_pile(item):
        return "lost at every step"
    if item.destroyer and not item.bytes:
        return "never destroyed"
    if any_grows and item.item_class is ItemClass.LEAK and item.cause != "tensor":
        return "left at exit"
    return _FAULTS.get(item.item_class, item.item_class)


def _amount(items: Sequence[Item]) -> str:
    total = sum(item.bytes for item in items)
    return size(total) if total else plural(sum(item.count for item in items), _noun(items[0]))


def describe_faults(items: Sequence[Item]) -> str:
    """The items come with what grows first, and then the largest."""
    any_grows = any(item.trend for item in items)
    kinds: dict[str, list[Item]] = defaultdict(list)
    for item in items:
        kinds[_fault(item, any_grows) + (" on the host" if item.space == "host" else "")].append(item)
    first = items[0]
    amounts = ", ".join(f"{_amount(theirs)} {words}" for words, theirs in kinds.items())
    is_largest = all(item.bytes <= first.bytes for item in items)
    return f"{amounts}; {'most' if is_largest else 'the first'} from {_source(first)}"


def describe_accumulation(items: Sequence[Item]) -> str:
    """The items come largest first."""
    others = f", and {plural(len(items) - 1, 'other line')} too" if len(items) > 1 else ""
    where = " on the host" if items[0].space == "host" else ""
    return f"{size(items[0].bytes)} accumulates{where} from {_source(items[0])}{others}"


def access_line(access: InvalidAccess) -> str:
    where = (
        f" {words} {place}" for words, place in (("at", access.site), ("launched at", access.launched_at)) if place
    )
    return f"{access.count:,} x {access.kind} in {access.kernel}{''.join(where)}"


def describe_accesses(accesses: Sequence[InvalidAccess]) -> str:
    """They come most frequent first."""
    others = sum(access.count for access in accesses[1:])
    return access_line(accesses[0]) + (f", and {others:,} more elsewhere" if others else "")
