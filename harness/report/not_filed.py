"""What to tell someone whose run gives no report to file."""

from collections.abc import Iterator, Sequence

from ..model.machine import MEMCHECK, SANITIZER, Environment
from ..model.manifest import Job
from ..model.results import Finding, Result
from ..model.units import first_and_more
from .advice import describe_accesses

MAX_NAMED = 5


def errors_in_the_way(results: Sequence[Result]) -> list[str]:
    errors = {result.case: result.memory_errors for result in results if result.memory_errors}
    return [
        f"{case}: the program has a memory error, so nobody else is blamed: {describe_accesses(theirs)}"
        for case, theirs in list(errors.items())[:MAX_NAMED]
    ]


def _not_tried(jobs: Sequence[Job], results: Sequence[Result]) -> Iterator[str]:
    tools = {result.tool for result in results}
    if SANITIZER not in tools:
        yield f"{SANITIZER}: add --tool {SANITIZER}"
    else:
        yield f"other releases of {SANITIZER}: `leakcov versions` fetches them"
    if MEMCHECK not in tools:
        yield f"{MEMCHECK}, which comes with CUDA 11 and earlier: add --tool PATH"
    for need, option in (("openacc", "--acc-compiler"), ("openmp", "--omp-compiler")):
        commands = (" ".join(job.compile_command) for job in jobs if job.case and need in job.case.needs)
        if any("-gpu=" not in command for command in commands):
            yield f"nvc, whose runtime keeps freed and lost mappings in a pool: add {option} nvc"
    yield "other GPUs and drivers"


def nothing_to_file(jobs: Sequence[Job], results: Sequence[Result], environment: Environment) -> list[str]:
    """A right answer here does not refute a report that was made with other tools."""
    unchecked = {r.case: r.reason for r in results if r.finding in (Finding.INCONCLUSIVE, Finding.SKIPPED)}
    tools = first_and_more(dict.fromkeys(result.tool_label for result in results))
    compilers = dict.fromkeys(filter(None, (job.compiler for job in jobs)))
    return [
        "no result is flagged, so there is nothing to file",
        *(f"{case} is unchecked: {reason}" for case, reason in list(unchecked.items())[:MAX_NAMED]),
        f"tried: {tools} on {environment.summary}" + (f", with {first_and_more(compilers)}" if compilers else ""),
        "this does not refute a report that was made with what was not tried:",
        *(f"  {line}" for line in dict.fromkeys(_not_tried(jobs, results))),
    ]
