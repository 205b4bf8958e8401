"""What each line of a statement is, and what to do about it."""

from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache

from ..model.records import ALLOCATIONS, LEVELS
from ..model.results import InvalidAccess, ItemClass
from ..model.statements import Line, Trend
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
    "contended": ("the driver kept this after calls that ran beside other threads, so it has no one line", ""),
    "first-use": ("code and buffers that are loaded once", ""),
    "granularity": ("the driver takes memory in pages of 2 MiB", ""),
    "managed-pages": ("pages and page tables of managed memory", ""),
    "returned": ("memory of the context's own that was given back", ""),
}  # fmt: skip

_FAULTS = {
    ItemClass.LEAK: "leaked",
    ItemClass.GROWTH: "of growth",
    ItemClass.ACCUMULATION: "of accumulation",
    ItemClass.HANDLE: "held by handles",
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


def _advice(line: Line) -> tuple[str, str]:
    if line.cause not in ("device", "pooled"):
        return _ADVICE.get(line.cause, ("", ""))
    if line.origin.library == "libgomp":  # the runtime of both
        return _ADVICE["omp-mapping" if (line.origin.call or "").startswith("omp") else "acc-mapping"]
    return _THROUGH_LIBRARY.get(line.origin.library or "", _ADVICE[line.cause])


def _is_pile(line: Line) -> bool:
    is_of_objects = line.cause not in ("host-growth", *LEVELS)
    return is_of_objects and line.trend is not None and line.item_class in (ItemClass.GROWTH, ItemClass.ACCUMULATION)


def _noun(line: Line) -> str:
    if line.cause == "tensor":
        return line.origin.api
    return "block" if line.cause in ALLOCATIONS else _NOUNS.get(line.cause, line.cause.replace("-", " "))


def _pile_cause(line: Line) -> str:
    """Such as "400 tensors, never used after the step that made them"."""
    assert line.trend
    is_one_for_each_step = line.trend == "abandoned" and line.rate and (line.generations or 0) >= line.rate.steps
    fate = "never used after the step that made them" if is_one_for_each_step else _TRENDS[line.trend]
    owner = f" of {line.origin.owner}'s" if line.origin.owner else ""
    owner += " in CUDA graphs' private pools" if line.cause == "private-pool" else ""
    shape = f" of {line.shape}" if line.shape else ""
    cause = f"{plural(line.count, _noun(line))}{shape}{owner}, {fate}"
    if line.view_bytes:
        cause += f"; each is a view of {size(line.view_bytes)} that keeps {size(line.bytes // line.count)} alive"
    if line.still_rising:
        return f"{cause}; the line's memory was still rising when the program was stopped or ran out"
    is_tidied_up = line.released and line.item_class is ItemClass.GROWTH
    return f"{cause}; they were given back only after the loop" if is_tidied_up else cause


def cause_of(line: Line) -> str:
    owner, cause = line.origin.owner, _advice(line)[0]
    if line.item_class is ItemClass.LIVE:
        return "this was live when its process was stopped on purpose"
    if _is_pile(line):
        return _pile_cause(line)
    if line.cause == "local-memory":
        unnamed = "a kernel" if "Launch" in line.origin.api else "the stack limit"
        who = f"kernel {line.label}" if line.label else unnamed
        return f"{cause}: {who} needs a stack of {size(line.stack_bytes)} a thread"
    if line.in_use is not None and line.item_class is ItemClass.RETAINED:
        return f"{owner}'s pool: {size(line.in_use)} of it is a working set, and the rest is kept for reuse"
    if line.item_class is ItemClass.RETAINED and owner and line.parts and line.cause != "code":
        return f"{owner} holds this for itself, as its {'cache, ' if line.cache_switch else ''}handles or workspaces"
    if line.cause == "tensor" and line.item_class is ItemClass.RETAINED:
        return f"{line.origin.pool} keeps this for itself"
    if line.cause == "tensor":
        cause = f"a test's {line.origin.api}s were still alive after its teardown and a collection"
    if line.trend == "abandoned":
        return f"lost at every step: {cause}"
    return f"{cause}; it was given back only after the test had ended" if line.released else cause


def remedy_of(line: Line) -> str:
    switch = f"{line.cache_switch} turns the cache off" if line.cache_switch else ""
    remedy = f"call {line.destroyer} for each" if line.destroyer else _advice(line)[1]
    if line.item_class is ItemClass.LIVE:
        return ""
    if line.holder and line.holder.through == "sum":
        return pile_remedy(line)
    if line.cause in LEVELS or (line.cause == "private-pool" and line.grows):
        return remedy
    if line.item_class is ItemClass.ACCUMULATION and not line.still_rising:
        return "" if line.trend == "bounded" else _COMPARE_RUNS
    if line.cause == "tensor":
        return "" if line.item_class is ItemClass.RETAINED else pile_remedy(line)
    if line.origin.owner and line.item_class is ItemClass.RETAINED and line.parts:
        return switch
    if line.origin.owner and _is_pile(line):
        return "; ".join(filter(None, ("drop the references that pile up at this line", switch)))
    if _is_pile(line) and line.cause != "cache":
        return f"{remedy} as soon as it is done with, or reuse one"
    return remedy


def rate_of(line: Line) -> str | None:
    """Handles that cost nothing on the GPU are counted."""
    if (rate := line.rate) is None:
        return None
    if line.trend and not rate.bytes:
        return f"{line.count / rate.steps:.3g} per {rate.unit}"
    if rate.unit in ("call", "second") and line.per_second:
        return f"{size(round(line.per_second * 3600))} per hour"
    unit = f"`{rate.range}`" if rate.range else "CUDA call" if rate.unit == "call" else rate.unit
    return _per(rate.bytes, rate.steps, unit)


def _source(line: Line) -> str:
    origin, holder = line.origin, held_by(line)
    source = f"{origin.pool}'s {origin.api}s" if line.cause == "tensor" else origin.called
    source = {"host-heap": "the program's own heap", "reach": "a block that is being carved up"}.get(line.cause, source)
    where = f" at {brief_path(origin.path)}" if origin.path else ""
    where += f" in {line.process}" if line.process else ""
    where += f" on GPU {origin.device}" if origin.among_gpus and origin.device is not None else ""
    where += f" in the range {line.range}" if line.range else ""
    where += f" ({rate_of(line)})" if line.rate and (line.trend or line.cause == "host-growth") else ""
    return f"{source}{where}" + (f", held by {holder}" if holder else "")


def _fault(line: Line, any_grows: bool) -> str:
    if line.still_rising:
        return "still rising"
    if line.trend == "abandoned" and not _is_pile(line):
        return "lost at every step"
    if line.destroyer and not line.bytes:
        return "never destroyed"
    if any_grows and line.item_class is ItemClass.LEAK and line.cause != "tensor":
        return "left at exit"
    return _FAULTS.get(line.item_class, line.item_class)


def _amount(lines: Sequence[Line]) -> str:
    total = sum(line.bytes for line in lines)
    return size(total) if total else plural(sum(line.count for line in lines), _noun(lines[0]))


def describe_faults(lines: Sequence[Line]) -> str:
    """The lines come with what grows first, and then the largest."""
    any_grows = any(line.trend for line in lines)
    kinds: dict[str, list[Line]] = defaultdict(list)
    for line in lines:
        kinds[_fault(line, any_grows) + (" on the host" if line.space == "host" else "")].append(line)
    first = lines[0]
    amounts = ", ".join(f"{_amount(theirs)} {words}" for words, theirs in kinds.items())
    is_largest = all(line.bytes <= first.bytes for line in lines)
    return f"{amounts}; {'most' if is_largest else 'the first'} from {_source(first)}"


def describe_accumulation(lines: Sequence[Line]) -> str:
    """The lines come largest first."""
    others = f", and {plural(len(lines) - 1, 'other line')} too" if len(lines) > 1 else ""
    where = " on the host" if lines[0].space == "host" else ""
    return f"{size(lines[0].bytes)} accumulates{where} from {_source(lines[0])}{others}"


def access_line(access: InvalidAccess) -> str:
    where = (
        f" {words} {place}" for words, place in (("at", access.site), ("launched at", access.launched_at)) if place
    )
    return f"{access.count:,} x {access.kind} in {access.kernel}{''.join(where)}"


def describe_accesses(accesses: Sequence[InvalidAccess]) -> str:
    """They come most frequent first."""
    others = sum(access.count for access in accesses[1:])
    return access_line(accesses[0]) + (f", and {others:,} more elsewhere" if others else "")
