"""Builds the probe, and puts a copy of CUPTI beside it."""

import os
from dataclasses import dataclass
from pathlib import Path

from .. import assets
from ..model import places
from ..model.errors import MissingError
from ..store.files import copy_whole
from .cache import Stamp, compile_to, read_stamp, write_stamp
from .compilers import Choices, Recipe, c_compiler, version_of
from .toolkit import Toolkit, find_toolkit

SOURCES = places.C_SOURCES / "probe"


@dataclass(frozen=True)
class Probe:
    library: Path
    cupti: Path


def probe_recipe(toolkit: Toolkit, choices: Choices) -> Recipe:
    flags = ["-std=gnu11", "-D_GNU_SOURCE", "-O2", "-g", "-fPIC", "-shared", "-fvisibility=hidden", "-pthread"]
    flags += ["-flto", "-Wl,-z,nodelete"] + (["-Wall", "-Wextra", "-Werror"] if choices.strict else [])
    folders = dict.fromkeys(toolkit.include(name) for name in ("cuda.h", "cupti.h", "crt/host_defines.h"))
    paths = [word for folder in folders for word in ("-isystem", str(folder))]
    return Recipe(c_compiler(), flags, ["-ldl"], paths)


def build_probe(folder: Path, choices: Choices, verify: bool = False) -> Probe:
    """Use the probe in the folder if its sources match. With `verify`, its compiler must match too."""
    probe = Probe(folder / "probe/libleakcov.so", folder / "probe/libcupti.so")
    sources = assets.digest(sorted(SOURCES.rglob("*.[ch]")))
    stamp = read_stamp(probe.library, sources) if probe.cupti.exists() else None
    if stamp and not verify:
        return probe
    try:
        toolkit = find_toolkit()
        recipe, cupti = probe_recipe(toolkit, choices), toolkit.cupti
    except MissingError as error:
        if stamp:
            return probe
        raise MissingError(f"the probe {error}") from error
    wanted = Stamp(
        sources=sources,
        machine=os.uname().machine,
        compiler=version_of(recipe.compiler),
        command=recipe.flags,
        toolkit=toolkit.version,
    )
    if stamp != wanted:
        compile_to(probe.library, recipe, sorted(SOURCES.rglob("*.c")))
        copy_whole(cupti, probe.cupti)
        write_stamp(probe.library, wanted)
    return probe
