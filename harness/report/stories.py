"""For each kind of fault: who can mend it, and what a report tells them."""

from enum import StrEnum
from typing import NamedTuple

from ..model.results import FaultKind


class Party(StrEnum):
    TOOL = "tool"
    DRIVER = "driver"
    LIBRARY = "library"
    NOBODY = "nobody"
    """The driver and the tool behave as they are meant to."""


class Story(NamedTuple):
    party: Party
    title: str
    """`{}` stands for the fault's `where`."""
    expected: str
    """Where nobody is at fault, this says why."""
    impact: str = ""
    workaround: str = ""
    """Without one, the item's own remedy is given."""


_RUNS = "The program runs under the tool as it does alone."
_CANNOT_CHECK = "Such a program cannot be checked, and a CI job that runs it under the tool fails."
_PASSES = "A CI job that trusts the summary passes while the memory is gone."
_NONE_KNOWN = "None is known."
_FLAT = "{} hands the program nothing to destroy, so calling it in a loop takes a constant amount of memory."
_RUNS_OUT = "A process that keeps making this call runs out of memory, and nothing that it can free gives that back."

STORIES: dict[FaultKind, Story] = {
    "array-size": Story(
        Party.TOOL,
        "The leak check gives a CUDA array's size in elements, not in bytes",
        "A CUDA array that is never freed is reported with the bytes that it takes.",
        "A lost array is understated by the size of one element: 4 times for float, and 16 times for float4.",
        "Multiply the reported figure by the size of an element.",
    ),
    "vmm": Story(
        Party.TOOL,
        "The leak check misses an allocation from cuMemCreate that has no accessible mapping",
        "An allocation from cuMemCreate that is never released is reported, whether it is mapped or not.",
        f"An allocator that unmaps its pages and forgets cuMemRelease seems clean. {_PASSES}",
        "Count cuMemCreate against cuMemRelease in the program.",
    ),
    "abrupt-exit": Story(
        Party.TOOL,
        "The leak check reports 0 bytes when a process ends without its exit handlers",
        "The blocks that the process still holds are reported, or the log says that the leak check did not run.",
        f"Workers that end with _exit, as those of Python's multiprocessing do, seem clean. {_PASSES}",
        "End the process with exit while it is being checked.",
    ),
    "arena": Story(
        Party.TOOL,
        "The leak check misses a lost block of an arena, or the arena around one",
        "A lost arena is reported with its whole size, and a lost block of an arena is reported too.",
        f"The summary understates what a program with its own allocator loses. {_PASSES}",
        "Have the allocator pass each request on to cudaMalloc while it is being checked.",
    ),
    "missed": Story(
        Party.TOOL,
        "The leak check misses a block from {}",
        "A block that is never freed is reported with its size.",
        _PASSES,
        _NONE_KNOWN,
    ),
    "false-alarm": Story(
        Party.TOOL,
        "The leak check reports a block that the program freed",
        "A block whose free succeeded is not reported.",
        "A correct program fails its leak check, and a real leak is easily overlooked beside the false one.",
        "Suppress this report, or free the block with another call that is allowed for it.",
    ),
    "crash": Story(Party.TOOL, "A program that runs alone fails under the tool", _RUNS, _CANNOT_CHECK, _NONE_KNOWN),
    "tool-crash": Story(
        Party.TOOL,
        "The tool's own process crashes",
        _RUNS,
        "The program is left waiting for the tool, and has to be killed.",
        "Try again, since the crash may depend on timing.",
    ),
    "hang": Story(
        Party.TOOL,
        "A program that ends alone does not end in time under the tool",
        _RUNS,
        "Such a program cannot be checked, and a CI job that runs it under the tool waits until its time-out.",
        _NONE_KNOWN,
    ),
    "blind": Story(
        Party.TOOL,
        "The leak check reports 0 bytes for a plain leak on this GPU, and gives no warning",
        "The leak is reported, or the tool says that it does not support this GPU.",
        f"Every program seems clean. {_PASSES}",
        "Use a release of compute-sanitizer that supports this GPU.",
    ),
    "cycle": Story(
        Party.DRIVER,
        "Each {} loses GPU memory, although its object is destroyed",
        "Destroying an object gives back what creating it took, so a loop that has one at a time takes a constant"
        " amount of GPU memory.",
        "A process that creates these objects on demand runs out of GPU memory. No leak checker reports it.",
    ),
    "driver-growth": Story(Party.DRIVER, "Memory grows with each call of {}", _FLAT, _RUNS_OUT, _NONE_KNOWN),
    "library-growth": Story(Party.LIBRARY, "Memory grows with each call of {}", _FLAT, _RUNS_OUT, _NONE_KNOWN),
    "reserve": Story(
        Party.NOBODY,
        "The driver keeps a kernel's local memory and the device heap reserved",
        "The driver sets this memory aside for kernels, and keeps it so that later launches need not wait for it.",
    ),
    "inside-pool": Story(
        Party.NOBODY,
        "The program loses memory inside a pool, which the tool sees only as a whole",
        "The pool takes large blocks from the driver, and the tool knows only those. The loss is the program's.",
    ),
    "handles": Story(
        Party.NOBODY,
        "The program never destroys handles that hold GPU memory",
        "A handle is no allocation, though the driver takes memory for it. The loss is the program's.",
    ),
    "shared": Story(
        Party.NOBODY,
        "An export or an import keeps memory alive after its owner has freed it",
        "The driver gives memory back only when its last reference goes, in whichever process that is.",
    ),
    "cache": Story(
        Party.NOBODY,
        "Pools and the driver keep freed memory for reuse",
        "This memory is not lost: it serves later requests, and makes them faster.",
    ),
    "growth": Story(
        Party.NOBODY,
        "The program piles memory up while it runs, and nothing is left to report at exit",
        "The leak check looks only at the blocks that are left when a context ends. The pile is the program's.",
    ),
    "host-growth": Story(
        Party.NOBODY,
        "The program's host memory grows, which the tool does not look at",
        "The leak check does not follow the C heap. The program has not given back what it, or its calls, took there.",
    ),
    "unexplained": Story(
        Party.NOBODY,
        "GPU memory is gone that no call explains, so it is not known whose fault that is",
        "Another process on the GPU, or a call that leakcov does not know, may have taken it.",
        workaround="run it again on a GPU that nothing else is using",
    ),
}
"""The gravest come first."""
