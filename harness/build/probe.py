"""Builds the probe's three libraries. They need a C compiler, and nothing of CUDA's."""

import os
import tempfile
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from .. import assets
from ..model.errors import MissingError
from ..model.places import BYPASS_DETECTOR, C_SOURCES, REDIRECTOR, STAND_IN
from .cache import Stamp, compile_to, read_stamp, write_stamp
from .compilers import Choices, c_compiler, version_of
from .recipes import Recipe

SOURCES = C_SOURCES / "probe"
REAL_DRIVER = "libleakcov-driver.so"

_REDIRECTOR_PARTS = "redirect", "agent", "children", "early_malloc", "elsewhere", "gtest", "imports", "thread_storage"
_FLAGS = ["-std=gnu11", "-D_GNU_SOURCE", "-O2", "-fPIC", "-shared", "-fvisibility=hidden"]
_STAND_IN = ["-pthread", "-fexceptions", "-Wl,-soname,libcuda.so.1", "-Wl,-e,leakcov_bind"]
_GLIBC = "libdl.so.2", "libpthread.so.0", "libc.so.6"
"""The probe is linked against placeholders of these, so it asks for no version of any symbol. One build then loads
under any glibc, as in a container, or on another node with the same home folder."""
_STATIC_HELPERS = "-lc_nonshared", "-lgcc"
_FREESTANDING = ["-ffreestanding", "-nostdlib", "-fno-stack-protector", "-Wl,-z,defs"]


def _placeholders(folder: Path, compiler: str, flags: Sequence[str], pool: ThreadPoolExecutor) -> None:
    def compile_one(name: str) -> None:
        recipe = Recipe(compiler, [*flags, "-nostdlib", f"-Wl,-soname,{name}"])
        compile_to(folder / name, recipe, [SOURCES / "loader/placeholder.c"])

    list(pool.map(compile_one, (REAL_DRIVER, *_GLIBC)))


def compile_probe(folder: Path, compiler: str, common: Sequence[str], stand_in: Sequence[str]) -> None:
    """`common` are flags for all three libraries, and `stand_in` for that one alone."""
    flags, loader = [*_FLAGS, *common], SOURCES / "loader"
    redirector = [loader / f"{name}.c" for name in _REDIRECTOR_PARTS]
    detector = [loader / "bypass_detector.c", loader / "tool_entry_points.c", SOURCES / "core/beacon.c"]
    sources = sorted(source for part in ("core", "sources") for source in (SOURCES / part).rglob("*.c"))
    with tempfile.TemporaryDirectory(prefix="leakcov-") as work, ThreadPoolExecutor() as pool:
        _placeholders(Path(work), compiler, flags, pool)

        def linked(more: Sequence[str], *names: str) -> Recipe:
            libraries = ["-Wl,--no-as-needed", *(f"-l:{name}" for name in (*names, *_GLIBC)), *_STATIC_HELPERS]
            return Recipe(compiler, [*flags, "-nodefaultlibs", "-Wl,-z,nodelete", *more], libraries, [f"-L{work}"])

        builds = (
            (REDIRECTOR, Recipe(compiler, [*flags, *_FREESTANDING]), redirector),
            (BYPASS_DETECTOR, linked([]), detector),
            (STAND_IN, linked([*_STAND_IN, *stand_in], REAL_DRIVER, "libgcc_s.so.1"), sources),
        )
        for build in [pool.submit(compile_to, folder / name, recipe, files) for name, recipe, files in builds]:
            build.result()


def build_probe(build_folder: Path, choices: Choices, verify: bool = False) -> Path:
    """Return its folder. One that is there is used if its sources match; with `verify`, its compiler must too."""
    folder = build_folder / "probe"
    sources = assets.digest(sorted(path for path in SOURCES.rglob("*.*") if path.suffix in (".c", ".h", ".def")))
    is_whole = all((folder / name).exists() for name in (REDIRECTOR, BYPASS_DETECTOR))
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
