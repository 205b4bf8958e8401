"""Builds the probe's three libraries. They need a C compiler, and nothing of CUDA's."""

import os
import tempfile
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from .. import assets
from ..model.errors import MissingError
from ..model.places import C_SOURCES, REDIRECTOR, STAND_IN, WITNESS
from .cache import Stamp, compile_to, read_stamp, write_stamp
from .compilers import Choices, c_compiler, version_of
from .recipes import Recipe

SOURCES = C_SOURCES / "probe"
REAL_DRIVER = "libleakcov-driver.so"

_REDIRECTOR_PARTS = "redirect", "agent", "children", "elsewhere", "gtest", "imports", "thread_storage"
_FLAGS = ["-std=gnu11", "-D_GNU_SOURCE", "-O2", "-fPIC", "-shared", "-fvisibility=hidden"]
_STAND_IN = ["-pthread", "-fexceptions", "-Wl,-z,nodelete", "-Wl,-soname,libcuda.so.1", "-Wl,-e,leakcov_bind"]
# Few pages for a busy call to touch: no jump table, and the small variables apart from the large tables.
_COMPACT = ["-fno-plt", "-fdata-sections", "-Wl,--sort-section=alignment"]
_FREESTANDING = ["-ffreestanding", "-nostdlib", "-fno-stack-protector", "-Wl,-z,defs"]


def compile_probe(folder: Path, compiler: str, common: Sequence[str], stand_in: Sequence[str]) -> None:
    """`common` are flags for all three libraries, and `stand_in` for that one alone."""
    flags, loader = [*_FLAGS, *common], SOURCES / "loader"
    redirector = [loader / f"{name}.c" for name in _REDIRECTOR_PARTS]
    witness = [loader / "witness.c", loader / "doorways.c", SOURCES / "core/beacon.c"]
    with tempfile.TemporaryDirectory(prefix="leakcov-") as work, ThreadPoolExecutor() as pool:
        small = (
            (REDIRECTOR, Recipe(compiler, [*flags, *_FREESTANDING]), redirector),
            (WITNESS, Recipe(compiler, [*flags, "-Wl,-z,nodelete"], ["-ldl"]), witness),
        )
        builds = [pool.submit(compile_to, folder / name, recipe, sources) for name, recipe, sources in small]
        placeholder = Recipe(compiler, [*flags, f"-Wl,-soname,{REAL_DRIVER}"])
        compile_to(Path(work, REAL_DRIVER), placeholder, [loader / "driver.c"])
        libraries = ["-ldl", "-Wl,--no-as-needed", f"-l:{REAL_DRIVER}"]
        sources = sorted(source for part in ("core", "sources") for source in (SOURCES / part).rglob("*.c"))
        recipe = Recipe(compiler, [*flags, *_STAND_IN, *_COMPACT, *stand_in], libraries, [f"-L{work}"])
        compile_to(folder / STAND_IN, recipe, sources)
        for build in builds:
            build.result()


def build_probe(build_folder: Path, choices: Choices, verify: bool = False) -> Path:
    """Return its folder. One that is there is used if its sources match; with `verify`, its compiler must too."""
    folder = build_folder / "probe"
    sources = assets.digest(sorted(path for path in SOURCES.rglob("*.*") if path.suffix in (".c", ".h", ".def")))
    is_whole = all((folder / name).exists() for name in (REDIRECTOR, WITNESS))
    stamp = read_stamp(folder / STAND_IN, sources) if is_whole else None
    if stamp and not verify:
        return folder
    try:
        compiler = c_compiler()
    except MissingError as error:
        if stamp:
            return folder
        raise MissingError(f"the probe {error}") from error
    warnings = ["-Wall", "-Wextra", "-Werror"] if choices.strict else []
    wanted = Stamp(sources=sources, machine=os.uname().machine, compiler=version_of(compiler), command=warnings)
    if stamp != wanted:
        compile_probe(folder, compiler, warnings, ["-flto"])
        write_stamp(folder / STAND_IN, wanted)
    return folder
