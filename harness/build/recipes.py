"""Each compiler's command line for each way of using the GPU."""

import os
import re
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from ..model.cases import Language
from ..model.errors import MissingError
from . import compilers
from .compilers import INSTALL_OPENACC, INSTALL_OPENMP, Choices, Family, family_of, for_language, gcc_file
from .toolkit import INSTALL, Toolkit

DEFAULT_ARCHITECTURES = ("75", "80", "90")

_MPI_VARIABLES = {Language.C: "CC", Language.CXX: "CXX", Language.FORTRAN: "FC"}
_NO_CUDA_13 = "LLVM 19's runtime cannot load CUDA 13's code"


@dataclass(frozen=True)
class Recipe:
    """A command line in two parts: one that any machine can use, and this machine's paths."""

    compiler: str
    flags: list[str]
    libraries: list[str] = field(default_factory=list)
    paths: list[str] = field(default_factory=list)
    environment: dict[str, str] = field(default_factory=dict)
    runtime: list[Path] = field(default_factory=list)
    """Shared libraries that must travel with the program."""

    @property
    def driver(self) -> str:
        """The compiler itself, where `compiler` is an MPI wrapper."""
        return next((value for name, value in self.environment.items() if name.startswith("OMPI_")), self.compiler)


def _warnings(choices: Choices) -> list[str]:
    return ["-Wall", "-Werror"] if choices.strict else []


def _architectures(choices: Choices) -> list[str]:
    return sorted(choices.architectures or DEFAULT_ARCHITECTURES, key=lambda target: int(target.rstrip("af")))


def host(compiler: str, choices: Choices) -> Recipe:
    """For code with no kernels. With DWARF 5, addr2line can give a header's first function the source file's name."""
    if family_of(compiler) is Family.NVHPC:
        return Recipe(compiler, ["-g", "-cuda"])
    is_flang = "flang" in Path(compiler).name
    return Recipe(compiler, ["-g"] if is_flang else ["-gdwarf-4", "-pthread", *_warnings(choices)])


def nvcc(toolkit: Toolkit, choices: Choices, has_kernels: bool, compiler: str | None = None) -> Recipe:
    if not (compiler or toolkit.nvcc):
        raise MissingError(f"needs nvcc: {INSTALL}")
    flags = ["-g"]
    if has_kernels:
        targets = _architectures(choices)
        flags += [f"-gencode=arch=compute_{target},code=sm_{target}" for target in targets]
        flags += [f"-gencode=arch=compute_{targets[-1]},code=compute_{targets[-1]}"]
    if choices.strict:
        flags += ["-Werror=all-warnings", "-Xcompiler=-Wall,-Werror"]
    runtime = toolkit.library("libcudart_static.a")
    return Recipe(compiler or str(toolkit.nvcc), flags, paths=[f"-L{runtime.parent}"] if runtime else [])


def _nvhpc(compiler: str, choices: Choices, *models: str) -> Recipe:
    """Its runtime stays a shared library, by whose name the probe and the judge know it."""
    targets = [f"cc{re.sub('[af]$', '', target)}" for target in _architectures(choices)]
    return Recipe(compiler, ["-g", *models, f"-gpu={','.join(targets)},nordc,debug", "-cuda"])


def with_device_linking(recipe: Recipe) -> Recipe:
    """nvc links the device's code by default. Under `nordc`, kernels cannot share data and routines."""
    return replace(recipe, flags=[flag.replace(",nordc,", ",") for flag in recipe.flags])


def _gcc(compiler: str, choices: Choices, language: Language, model: str) -> Recipe:
    """GCC emits PTX for the driver to finish. Its default, sm_35, is refused by CUDA 13."""
    lowest = min((int(target.rstrip("af")) for target in choices.architectures), default=80)
    isa = max((level for level in (70, 75, 80) if level <= lowest), default=53)
    flags = ["-g", model, "-foffload=nvptx-none", f"-foffload-options=nvptx-none=-misa=sm_{isa}", "-no-pie"]
    if language is Language.FORTRAN:
        flags.append("-static-libgfortran")
    runtime = [gcc_file(compiler, name) for name in ("libgomp.so.1", "libgomp-plugin-nvptx.so.1")]
    return Recipe(compiler, flags + _warnings(choices), runtime=list(filter(None, runtime)))


def _can_load(llvm_compiler: str, toolkit: Toolkit) -> bool:
    """Up to 19, LLVM builds with CUDA 13, but its runtime then fails at the program's start."""
    major = re.search(r"version (\d+)", compilers.version_of(llvm_compiler))
    return toolkit.version < 13000 or not major or int(major[1]) > 19


def _search_path_for_flang(flang: str, cuda: Path) -> str:
    search_path = f"{cuda / 'bin'}:{os.environ.get('PATH', '')}"
    taken = compilers.cuda_of_flang(flang, search_path)
    if taken and not taken.samefile(cuda) and not _can_load(flang, Toolkit((taken,), None)):
        raise MissingError(f"needs bin/ptxas and an include folder in {cuda}: flang takes {taken}, and {_NO_CUDA_13}")
    return search_path


def _llvm(compiler: str, toolkit: Toolkit, choices: Choices, language: Language) -> Recipe:
    """The runtime loads libomp.so by that name to reach its tool, so the program is told where that is."""
    cuda = next((root for root in toolkit.roots if (root / "nvvm/libdevice").is_dir()), None)
    if cuda is None:
        raise MissingError(f"needs nvcc: {INSTALL}")
    if not _can_load(compiler, toolkit):
        raise MissingError(f"needs CUDA_HOME set to a CUDA 12 toolkit: {_NO_CUDA_13}")
    runtime = compilers.llvm_runtime(compiler)
    flags = ["-fopenmp", *(f"--offload-arch=sm_{target}" for target in _architectures(choices))]
    paths = [f"-Wl,--disable-new-dtags,-rpath,{runtime}"]
    if language is Language.FORTRAN:  # flang has no option for either folder, and cannot give -g with -O1
        environment = {"PATH": _search_path_for_flang(compiler, cuda), "LIBRARY_PATH": str(runtime)}
        return Recipe(compiler, ["-g", *flags], paths=paths, environment=environment)
    paths += [f"--cuda-path={cuda}", f"--libomptarget-nvptx-bc-path={runtime}"]
    return Recipe(compiler, ["-gdwarf-4", "-O1", *flags, "-Wno-unknown-cuda-version", *_warnings(choices)], paths=paths)


def openacc(wanted: str | None, choices: Choices, language: Language) -> Recipe:
    found = compilers.openacc_compiler(wanted)
    try:
        compiler = for_language(found, language)
    except MissingError as error:
        raise MissingError(f"{error}: {INSTALL_OPENACC}") from error
    if family_of(compiler) is Family.NVHPC:
        return _nvhpc(compiler, choices, "-acc=gpu")
    return _gcc(compiler, choices, language, "-fopenacc")


def openmp(wanted: str | None, toolkit: Toolkit, choices: Choices, language: Language) -> Recipe:
    """LLVM comes first, since its runtime reports each mapping. The first compiler that can build it is taken."""
    names = [wanted] if wanted else ["clang", "gcc", "nvc"]
    troubles = []
    for found in filter(compilers.offloads, (each for name in names for each in compilers.installed(name))):
        try:
            compiler, family = for_language(found, language), family_of(found)
            if family is Family.LLVM:
                return _llvm(compiler, toolkit, choices, language)
        except MissingError as error:
            troubles.append(error)
            continue
        is_gcc = family is Family.GCC
        return _gcc(compiler, choices, language, "-fopenmp") if is_gcc else _nvhpc(compiler, choices, "-mp=gpu")
    install = INSTALL_OPENACC if wanted and wanted.startswith(("g", "nv")) else INSTALL_OPENMP
    raise next(iter(troubles), MissingError(f"needs {' or '.join(names)} with OpenMP offload: {install}"))


def cuda_fortran(wanted: str | None, choices: Choices) -> Recipe:
    compiler = next(compilers.installed(wanted or "nvfortran"), None)
    if compiler is None:
        raise MissingError(f"needs {wanted or 'nvfortran'}, from NVIDIA's HPC SDK")
    return _nvhpc(for_language(compiler, Language.CUDA_FORTRAN), choices)


class _CppLibrary(NamedTuple):
    name: str
    """As CMake spells it."""
    configuration: str
    cuda_macro: str
    flags: tuple[str, ...]
    libraries: tuple[str, ...]


_KERNELS_IN_LAMBDAS = "-x", "cu", "-std=c++20", "--extended-lambda"
CPP_LIBRARIES = {
    "kokkos": _CppLibrary(
        "Kokkos", "KokkosCore_config.h", "KOKKOS_ENABLE_CUDA", _KERNELS_IN_LAMBDAS, ("kokkoscore", "cuda", "dl")
    ),
    "amrex": _CppLibrary(
        "AMReX",
        "AMReX_Config*.H",
        "AMREX_USE_CUDA",
        (*_KERNELS_IN_LAMBDAS, "--expt-relaxed-constexpr"),
        ("amrex", "curand"),
    ),
    "umpire": _CppLibrary("Umpire", "umpire/config.hpp", "UMPIRE_ENABLE_CUDA", (), ("umpire", "camp", "fmt")),
}


def cpp_library(need: str, toolkit: Toolkit, choices: Choices) -> Recipe:
    library = CPP_LIBRARIES[need]
    variable = f"{library.name}_ROOT"
    root = Path(os.environ.get(variable, "/usr"))
    settings = "".join(path.read_text(errors="replace") for path in root.glob(f"include/{library.configuration}"))
    if not re.search(rf"^#define {library.cuda_macro}\b", settings, re.MULTILINE):
        raise MissingError(f"needs {library.name}, built for CUDA: set {variable} to where it is installed")
    recipe = nvcc(toolkit, choices, has_kernels=True)
    paths = [*recipe.paths, "-isystem", str(root / "include"), *(f"-L{folder}" for folder in root.glob("lib*"))]
    return Recipe(recipe.compiler, [*recipe.flags, *library.flags], [f"-l{name}" for name in library.libraries], paths)


def with_mpi(recipe: Recipe, choices: Choices, language: Language) -> Recipe:
    language = {Language.CUDA: Language.CXX, Language.CUDA_FORTRAN: Language.FORTRAN}.get(language, language)
    if Path(recipe.compiler).name.startswith("mpi"):
        return recipe
    wrapper = compilers.mpi_wrapper(choices, language)
    if family_of(recipe.compiler) is Family.NVCC:
        return replace(recipe, flags=[*recipe.flags, f"-ccbin={wrapper}"])
    chosen = {f"{mpi}_{_MPI_VARIABLES[language]}": recipe.compiler for mpi in ("OMPI", "MPICH")}
    return replace(recipe, compiler=wrapper, environment=recipe.environment | chosen)
