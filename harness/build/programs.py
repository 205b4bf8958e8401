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

import msgspec

from .. import assets
from ..assets import Entry
from ..model.cases import CUDA_LIBRARIES, Language, language_of
from ..model.errors import BuildError, LeakcovError, MissingError
from ..model.machine import glibc_version
from ..store.files import copy_whole
from . import compilers
from .cache import Stamp, compile_to, read_stamp, write_stamp
from .compilers import Choices
from .recipes import Recipe
from .sources import Sources
from .steps import library_names, steps_for
from .toolkit import find_toolkit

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
_CHANGE_THE_BUILD = {"mpi", "openacc", "openmp", "kokkos", "amrex", "umpire", "plugin", *CUDA_LIBRARIES}


@dataclass(frozen=True)
class Program:
    command: list[str]
    stamp: Stamp
    library_path: list[Path] = field(default_factory=list)
    environment: dict[str, str] = field(default_factory=dict)


def _python_program(tree: Sources) -> Program:
    entry = tree.entry
    for module, package in (PACKAGES[need] for need in entry.case.needs if need in PACKAGES):
        if importlib.util.find_spec(module) is None:
            raise MissingError(f"needs {module}: pip install {package}")
    stamp = Stamp(sources=tree.digest, machine="", command=[], compiler=f"Python {sys.version.split()[0]}")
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

    def _runs_here(self, stamp: Stamp) -> bool:
        """Machine code runs within its generation, and PTX on anything newer."""
        if stamp.glibc > glibc_version():
            return False
        targets = re.findall(r"code=(sm|compute)_(\d+)", " ".join(stamp.command))
        if not targets or not self._gpu:
            return True
        gpu = int(self._gpu)
        return any(int(n) <= gpu and (form == "compute" or int(n) // 10 == gpu // 10) for form, n in targets)

    def _compile(self, tree: Sources, product: Path, old: Stamp | None) -> Stamp:
        *earlier, last = steps_for(tree, self._choices)
        stamp = Stamp(
            sources=tree.digest,
            machine=os.uname().machine,
            compiler=_compiler_of(last.recipe),
            toolkit=find_toolkit().version,
            glibc=glibc_version(),
            command=last.portable(tree, [step.makes for step in earlier]),
            before=[step.portable(tree) for step in earlier],
        )
        if stamp == old:
            return stamp
        extra = [f"-L{self._stub_folder()}"] if "-lcuda" in last.recipe.libraries else []
        with tempfile.TemporaryDirectory(prefix="leakcov-") as objects:
            for step in earlier:
                compile_to(Path(objects, step.makes), step.recipe, step.sources)
                extra.append(str(Path(objects, step.makes)))
            compile_to(product, last.recipe, last.sources, extra)
        if "plugin" in tree.entry.case.needs:
            plugin = product.with_name(f"{product.name}.so")
            compile_to(plugin, last.recipe, last.sources, [*extra, "-DPLUGIN", "-shared", "-fPIC"])
        for library in last.recipe.runtime:
            copy_whole(library, self._folder / "openacc" / library.name)
        write_stamp(product, stamp)
        return stamp

    def _product(self, tree: Sources) -> Path:
        """A user's sources may share a name, and may move together with the build folder."""
        entry, case = tree.entry, tree.entry.case
        family = entry.source.parent.name if entry.is_built_in else tree.digest
        variant: list[str] = [need for need in sorted(case.needs) if need in _CHANGE_THE_BUILD]
        if case.build:
            variant.append(_short_hash(msgspec.json.encode(case.build).decode()))
        return self._folder / "bin" / family / "-".join([entry.source.name.replace(".", "-"), *variant])

    def _built(self, tree: Sources) -> Program:
        product = self._product(tree)
        stamp = read_stamp(product, tree.digest)
        if stamp and (not self._runs_here(stamp) or _is_older(product, tree.installed_files)):
            stamp = None
        try:
            if stamp is None or self._verify:
                stamp = self._compile(tree, product, stamp)
        except MissingError:
            if stamp is None or self._choices.names_a_compiler:
                raise
        in_toolkit = filter(None, map(find_toolkit().shared_library, library_names(tree)))
        folders = [library.parent for library in (*tree.library_files, *in_toolkit)]
        if "-foffload=nvptx-none" in stamp.command:
            folders.append(self._folder / "openacc")
        return Program([str(product)], stamp, list(dict.fromkeys(folders)))

    def program(self, entry: Entry) -> Program:
        tree = Sources(entry)
        if entry.case.program:
            program = Program([str(entry.source)], Stamp(sources=tree.digest, machine="", compiler="", command=[]))
        elif language_of(entry.source) is Language.PYTHON:
            program = _python_program(tree)
        else:
            program = self._built(tree)
        return replace(program, environment=entry.case.environment)

    def build_all(self, entries: Sequence[Entry], advance: Callable[[int], None]) -> list[Program | LeakcovError]:
        """One outcome for each entry. Cases that share a program share its build."""
        groups: dict[object, list[Entry]] = {}
        for entry in entries:
            needs = [need for need in sorted(entry.case.needs) if need in _CHANGE_THE_BUILD or need in PACKAGES]
            build = entry.case.build and (entry.case.build, entry.folder)  # its paths start at that folder
            groups.setdefault((*entry.sources, build, *needs), []).append(entry)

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


def _is_older(product: Path, inputs: Sequence[Path]) -> bool:
    return any(product.stat().st_mtime_ns < file.stat().st_mtime_ns for file in inputs)


def _compiler_of(recipe: Recipe) -> str:
    """With an MPI wrapper, also what that links, so that a change of MPI is noticed."""
    if recipe.driver == recipe.compiler:
        return compilers.version_of(recipe.compiler)
    linked = compilers.ask(recipe.compiler, "-show")
    libraries = " ".join(re.findall(r"(?<= )-l[a-z]+", linked))
    return f"{compilers.version_of(recipe.driver)}, with {libraries} {_short_hash(linked)}"


def _short_hash(text: str) -> str:
    return hashlib.sha256(os.fsencode(text)).hexdigest()[:8]
