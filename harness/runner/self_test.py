"""Tries what leakcov assumes of an OpenACC compiler's runtime, with cases of the catalogue."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from ..assets import load_catalogue
from ..build.compilers import Choices
from ..model.results import ItemClass, ProgramVerdict, Result
from ..pasted import Extras
from .catalogue import run_catalogue
from .requests import CatalogueRequest, Gate, Observation, Outputs

TIMEOUT_SECONDS = 40

ASSUMPTIONS = {
    "openacc/enter-data-fixed": "a correct program builds and runs, and what its runtime keeps is no leak",
    "openacc/alloc-in-copy": "the program's own block is seen inside a data region",
    "openacc/enter-data": "a forgotten `exit data` is seen, with its line",
    "openacc/warm-pool": "so is one that a pool serves from memory that it has already",
    "openacc/enter-twice-finalized": "the runtime's events for making and deleting a mapping pair up",
    "openacc/async-queue-fixed": "so do those of an async queue",
    "openacc/acc-malloc": "a block from acc_malloc that is lost is seen, with its line",
    "openacc/acc-malloc-fixed": "one that goes to acc_free is no leak, though a pool may keep it",
    "openacc/declare-fixed": "`declare` data is no leak",
    "openacc/fortran": "a forgotten `exit data` is seen in Fortran",
}


class Trial(NamedTuple):
    assumption: str
    holds: bool | None
    """None if it could not be tried."""
    seen: str


def _trial(result: Result, source: Path, should_leak: bool) -> Trial:
    assumption = ASSUMPTIONS[result.case]
    if result.leaked_bytes is None:
        return Trial(assumption, None, result.reason)
    if not should_leak:
        return Trial(assumption, result.program is ProgramVerdict.OK, result.program_reason)
    sites = [item.site or "" for item in result.items if item.item_class is ItemClass.LEAK]
    is_named = bool(sites) and all(site.startswith(f"{source.name}:") for site in sites)
    return Trial(assumption, result.program is ProgramVerdict.LEAKS and is_named, result.program_reason)


def self_test(compilers: Choices, build_folder: Path | None, out: Path) -> Iterator[Trial]:
    observation = Observation([], [], [], False, None, TIMEOUT_SECONDS, None, [], build_folder)
    request = CatalogueRequest(
        list(ASSUMPTIONS), [], [], Extras(), [], None, None, compilers, observation, Gate(), Outputs(out)
    )
    results, catalogue = {each.case: each for each in run_catalogue(request).report.results}, load_catalogue()
    for entry in map(catalogue.__getitem__, ASSUMPTIONS):
        yield _trial(results[entry.case.id], entry.source, should_leak=bool(entry.case.leaks))
