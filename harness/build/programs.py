"""Turns cases into commands that can be run."""

import hashlib
import importlib.util
import os
import re
import sys
import tempfile
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from pathlib import Path

from .. import assets
from ..assets import Entry
from ..model import places
from ..model.errors import BuildError, LeakcovError, MissingError
from ..store.files import copy_whole
from . import compilers
from .cache import Stamp, compile_to, read_stamp, write_stamp
from .compilers import Choices, Recipe
from .toolkit import INSTALL_CUBLAS, find_toolkit

PACKAGES = {
    "mpi": ("mpi4py", "mpi4py"),
    "torch": ("torch", "torch"),
    "transformers": ("transformers", "transformers"),
    "cupy": ("cupy", "cupy-cuda13x"),
    "jax": ("jax_plugins", "'jax[cuda13]'"),
    "numba": ("numba", "numba-cuda"),
    "rmm": ("rmm", "rmm-cu13"),
}
"""For each need of a Python case, its module and the package that has it."""


@dataclass(frozen=True)
class Program:
    command: list[str]
    stamp: Stamp
    library_path: list[Path] = field(default_factory=list)
    environment: dict[str, str] = field(default_factory=dict)


def source_digest(source: Path) -> str:
    """Covers the files that it includes from its own tree."""
    files = [source]
    for file in files:
        names = re.findall(r'^\s*#\s*include\s+"(.+?)"', file.read_text(errors="replace"), re.MULTILINE)
        included = dict.fromkeys((file.parent / name).resolve() for name in names)
        files += [path for path in included if path.is_file() and path not in files]
    return assets.digest(files)


def _python_program(entry: Entry) -> Program:
    for module, package in (PACKAGES[need] for need in entry.case.needs if need in PACKAGES):
        if importlib.util.find_spec(module) is None:
            raise MissingError(f"needs {module}: pip install {package}")
    stamp = Stamp(
        sources=assets.digest([entry.source]), machine="", command=[], compiler=f"Python {sys.version.split()[0]}"
    )
    return Program([sys.executable, str(entry.source)], stamp)


class Builder:
    """With `verify`, a product is reused only if its compiler and flags match as well as its sources."""

    def __init__(self, folder: Path, choices: Choices, verify: bool, gpu: str | None = None) -> None:
        self._folder, self._verify, self._gpu = folder, verify or choices != Choices(), gpu
        self._choices = replace(choices, architectures=choices.architectures or ((gpu,) if gpu else ()))
        self._stub_lock = threading.Lock()

    def _stub_folder(self) -> Path:
        """A toolkit from wheels has no libcuda to link against, so one is made from the header."""
        header = find_toolkit().include("cuda.h") / "cuda.h"
        stub, sources = self._folder / "stubs/libcuda.so", assets.digest([header])
        with self._stub_lock:
            if not read_stamp(stub, sources):
                words = sorted(set(re.findall(r"\bcu[A-Z]\w+", header.read_text(errors="replace"))))
                names = [word + end for word in words for end in ("", "_ptsz", "_ptds")]
                recipe = Recipe(compilers.c_compiler(), ["-shared", "-fPIC", "-Wl,-soname,libcuda.so.1"])
                with tempfile.TemporaryDirectory(prefix="leakcov-") as folder:
                    source = Path(folder, "stub.c")
                    lines = (f'int {name}(void) __attribute__((alias("stub")));\n' for name in dict.fromkeys(names))
                    source.write_text("static int stub(void) { return 34; }\n" + "".join(lines))
                    compile_to(stub, recipe, [source])
                write_stamp(stub, Stamp(sources=sources, machine=os.uname().machine, compiler="", command=[]))
        return stub.parent

    def _recipe(self, entry: Entry) -> Recipe:
        toolkit, needs, suffix = find_toolkit(), entry.case.needs, entry.source.suffix
        text = entry.source.read_text(errors="replace")
        uses_driver = "<cuda.h>" in text
        if "green-contexts" in needs and toolkit.version < 12040:
            raise MissingError("needs CUDA 12.4 or later for green contexts")
        if "openacc" in needs or suffix == ".f90":
            recipe = compilers.openacc(toolkit, self._choices, fortran=suffix == ".f90")
        elif "openmp" in needs:
            recipe = compilers.openmp(toolkit, self._choices)
        elif "kokkos" in needs:
            recipe = compilers.kokkos(toolkit, self._choices)
        elif suffix == ".c" and uses_driver and "<cuda_runtime" not in text:
            recipe = compilers.plain_c(toolkit, self._choices)
        else:
            recipe = compilers.nvcc(toolkit, self._choices, has_kernels=suffix == ".cu")
            recipe.libraries.extend(["-lcuda"] if uses_driver else [])
        if "nvtx" in needs:
            recipe.paths.append(f"-I{toolkit.include('nvtx3/nvToolsExtMem.h')}")
        if "cublas" in needs:
            recipe.paths.append(f"-I{toolkit.include('cublas_v2.h', INSTALL_CUBLAS)}")
            library = toolkit.library("libcublas.so.[0-9][0-9]")
            if library is None:
                raise MissingError(f"needs cuBLAS: {INSTALL_CUBLAS}")
            recipe.paths.append(f"-L{library.parent}")
            recipe.libraries.append(f"-l:{library.name}")
        if "mpi" in needs and Path(recipe.compiler).name == "nvcc":
            return replace(recipe, flags=[*recipe.flags, f"-ccbin={compilers.mpi_wrapper(self._choices)}"])
        return compilers.with_mpi(recipe, self._choices) if "mpi" in needs else recipe

    def _runs_here(self, stamp: Stamp) -> bool:
        """Machine code runs within its generation, and PTX on anything newer."""
        targets = re.findall(r"code=(sm|compute)_(\d+)", " ".join(stamp.command))
        if not targets or not self._gpu:
            return True
        gpu = int(self._gpu)
        return any(int(n) <= gpu and (form == "compute" or int(n) // 10 == gpu // 10) for form, n in targets)

    def _compile(self, entry: Entry, product: Path, sources: str, old: Stamp | None) -> Stamp:
        recipe = self._recipe(entry)
        settings = [f"{name}={Path(value).name}" for name, value in recipe.environment.items()]
        command = [*(["env", *settings] if settings else []), Path(recipe.compiler).name, *recipe.flags]
        compiler = compilers.version_of(recipe.driver)
        if recipe.driver != recipe.compiler:
            linked = compilers.ask(recipe.compiler, "-show")
            compiler += f", with {' '.join(re.findall(r'(?<= )-l[a-z]+', linked))} {_short_hash(linked)}"
        stamp = Stamp(
            sources=sources,
            machine=os.uname().machine,
            compiler=compiler,
            toolkit=find_toolkit().version,
            command=[*command, entry.source.name, *recipe.libraries],
        )
        if stamp == old:
            return stamp
        stubs = [f"-L{self._stub_folder()}"] if "-lcuda" in recipe.libraries else []
        compile_to(product, recipe, [entry.source], stubs)
        if "plugin" in entry.case.needs:
            plugin = product.with_name(f"{product.name}.so")
            compile_to(plugin, recipe, [entry.source], [*stubs, "-DPLUGIN", "-shared", "-fPIC"])
        for library in recipe.runtime:
            copy_whole(library, self._folder / "openacc" / library.name)
        write_stamp(product, stamp)
        return stamp

    def _product(self, entry: Entry) -> Path:
        source = entry.source
        built_in = source.is_relative_to(places.C_SOURCES)
        # A user's sources may share a name, and may move together with the build folder.
        family = source.parent.name if built_in else source_digest(source)
        variant = [need for need in sorted(entry.case.needs) if need in ("mpi", "openacc", "plugin", "cublas")]
        return self._folder / "bin" / family / "-".join([source.name.replace(".", "-"), *variant])

    def program(self, entry: Entry) -> Program:
        if entry.source.suffix == ".py":
            return _python_program(entry)
        product, sources = self._product(entry), source_digest(entry.source)
        stamp = read_stamp(product, sources)
        if stamp and not self._runs_here(stamp):
            stamp = None
        try:
            if stamp is None or self._verify:
                stamp = self._compile(entry, product, sources, stamp)
        except MissingError:
            if stamp is None or self._choices.acc_compiler or self._choices.mpicc:
                raise
        program = Program([str(product)], stamp)
        if "openacc" in entry.case.needs:
            program.library_path.append(self._folder / "openacc")
            program.environment["ACC_DEVICE_TYPE"] = "nvidia"  # or GCC's runtime quietly uses the host
        if "openmp" in entry.case.needs:
            program.environment["OMP_TARGET_OFFLOAD"] = "MANDATORY"
        if "cublas" in entry.case.needs and (library := find_toolkit().library("libcublas.so.[0-9][0-9]")):
            program.library_path.append(library.parent)
        return program

    def build_all(self, entries: Sequence[Entry], advance: Callable[[int], None]) -> list[Program | LeakcovError]:
        """One outcome for each entry. Cases that share a program share its build."""
        groups: dict[tuple[Path, Path, object], list[Entry]] = {}
        for entry in entries:
            needs = entry.case.needs if entry.source.suffix == ".py" else None
            groups.setdefault((entry.source, self._product(entry), needs), []).append(entry)

        def attempt(group: list[Entry]) -> Program | LeakcovError:
            try:
                return self.program(group[0])
            except (MissingError, BuildError) as error:
                return error
            finally:
                advance(len(group))

        pool = ThreadPoolExecutor(len(os.sched_getaffinity(0)))
        try:
            built = zip(groups.values(), pool.map(attempt, groups.values()), strict=True)
            outcomes = {entry.case.id: outcome for group, outcome in built for entry in group}
        finally:
            pool.shutdown(cancel_futures=True)
        return [outcomes[entry.case.id] for entry in entries]


def _short_hash(text: str) -> str:
    return hashlib.sha256(os.fsencode(text)).hexdigest()[:8]
