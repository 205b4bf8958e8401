"""Works out how one case is compiled and linked."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from ..model.cases import CUDA_LIBRARIES, Language, language_of
from ..model.errors import MissingError
from . import compilers, recipes
from .compilers import Choices, Family, family_of
from .recipes import Recipe
from .sources import Sources
from .toolkit import Toolkit, find_toolkit

_LINKS_FIRST = Language.CUDA_FORTRAN, Language.FORTRAN, Language.CXX, Language.C, Language.CUDA
"""Of a program's languages, the first of these links it, since that compiler knows its own runtime."""
_STATIC_RUNTIME = ["-lcudart_static", "-lstdc++", "-lrt", "-lpthread", "-ldl"]
_BODIES_FOR_INLINES = {
    Family.GCC: ["-fgnu89-inline"],
    Family.LLVM: ["-fgnu89-inline"],
    Family.NVCC: ["-Xcompiler=-fgnu89-inline"],
}


@dataclass(frozen=True)
class Step:
    recipe: Recipe
    sources: list[Path]
    makes: str = ""
    """An object file. The last step makes the program."""

    def portable(self, tree: Sources, objects: Sequence[str] = ()) -> list[str]:
        """The command for a stranger's machine, in the tree's root. The last step's output is left for them to name."""
        recipe, own = self.recipe, {file.name: file for file in tree.library_files}
        chosen = (setting for setting in recipe.environment.items() if setting[0].startswith(("OMPI_", "MPICH_")))
        settings = [f"{name}={Path(value).name}" for name, value in chosen]
        flags = [re.sub("^-ccbin=.*/", "-ccbin=", flag) for flag in recipe.flags]
        flags += [f"-I{tree.name_of(folder)}" for folder in tree.include_folders]
        start = [*(["env", *settings] if settings else []), Path(recipe.compiler).name, *flags]
        start += map(tree.name_of, self.sources)
        if self.makes:
            return [*start, "-o", self.makes]
        folders = dict.fromkeys(f"-L{tree.name_of(file.parent)}" for file in own.values())
        libraries = (
            word if word.removeprefix("-l:") in own else re.sub(r"^-l:lib(\w+)\.so.*", r"-l\1", word)
            for word in recipe.libraries
        )
        return [*start, *objects, *folders, *libraries]


def _uses_runtime(tree: Sources) -> bool:
    has_kernels = any(language_of(source) is Language.CUDA for source in tree.entry.sources)
    has_libraries = any(name in CUDA_LIBRARIES for name in (*tree.entry.case.needs, *map(str, tree.libraries)))
    return has_kernels or has_libraries or any(name.startswith("cuda_runtime") for name in tree.headers)


def _named(wanted: str, toolkit: Toolkit, choices: Choices, language: Language, has_kernels: bool) -> Recipe:
    compiler = str(toolkit.nvcc) if wanted == "nvcc" and toolkit.nvcc else next(compilers.installed(wanted), None)
    if compiler is None:
        raise MissingError(f"needs the compiler {wanted}, which is not on PATH")
    if family_of(compiler) is Family.NVCC:
        return recipes.nvcc(toolkit, choices, has_kernels, compiler)
    if language is Language.CUDA:
        return recipes.nvcc(toolkit, choices, has_kernels)
    return recipes.host(compilers.for_language(compiler, language), choices)


def _compiler(tree: Sources, toolkit: Toolkit, choices: Choices, language: Language) -> Recipe:
    """The case's own compiler comes before the command line's, since the case may be about that compiler."""
    case, languages = tree.entry.case, set(map(language_of, tree.entry.sources))
    wanted, has_kernels = case.build.compiler if case.build else None, Language.CUDA in languages
    if wanted and "/" in wanted:
        wanted = str(tree.entry.folder / wanted)
    if language is Language.CUDA_FORTRAN and "openacc" not in case.needs:
        return recipes.cuda_fortran(wanted, choices)
    if "openmp" in case.needs and language is not Language.CUDA:
        return recipes.openmp(wanted or choices.omp_compiler, toolkit, choices, language)
    if "openacc" in case.needs and language is not Language.CUDA:
        return recipes.openacc(wanted or choices.acc_compiler, choices, language)
    if need := next((need for need in case.needs if need in recipes.CPP_LIBRARIES), None):
        return recipes.cpp_library(need, toolkit, choices)
    if wanted:
        return _named(wanted, toolkit, choices, language, has_kernels)
    if language is Language.FORTRAN:
        return recipes.openacc(choices.acc_compiler, choices, language)
    if languages == {Language.C} and "cuda.h" in tree.headers and not _uses_runtime(tree):
        return recipes.host(compilers.c_compiler(), choices)
    return recipes.nvcc(toolkit, choices, has_kernels)


def _include_paths(tree: Sources, toolkit: Toolkit, family: Family) -> list[str]:
    folders = []
    if family is not Family.NVCC and (_uses_runtime(tree) or "cuda.h" in tree.headers):
        folders.append(toolkit.include("cuda.h"))
    if "nvtx" in tree.entry.case.needs:
        folders.append(toolkit.include("nvtx3/nvToolsExtMem.h"))
    header = toolkit.header("nvtx3/nvToolsExt.h")  # older programs name it without its folder
    if header and any("nvToolsExt" in name for name in tree.headers):
        folders += [header.parents[1], header.parent]
    folders += [toolkit.include_for(name) for name in library_names(tree) if name in CUDA_LIBRARIES]
    system = [
        word
        for folder in dict.fromkeys(folders)
        if folder != Path("/usr/include")
        for word in ("-isystem", str(folder))
    ]
    return [*(f"-I{folder}" for folder in tree.include_folders), *system]


def library_names(tree: Sources) -> list[str]:
    needed = (need for need in tree.entry.case.needs if need in CUDA_LIBRARIES)
    return list(dict.fromkeys([*needed, *(name for name in tree.libraries if isinstance(name, str))]))


def _with_libraries(recipe: Recipe, tree: Sources, toolkit: Toolkit, family: Family) -> Recipe:
    files = list(tree.library_files)
    plain = []
    for name in library_names(tree):
        if file := toolkit.shared_library(name):
            files.append(file)
        elif name != "nvToolsExt" or not toolkit.header("nvtx3/nvToolsExt.h"):  # NVTX 3 is all in its headers
            plain.append(f"-l{name}")
    folders = [file.parent for file in files]
    if "cuda.h" in tree.headers:
        plain.append("-lcuda")
    if family in (Family.GCC, Family.LLVM):
        if _uses_runtime(tree):
            runtime = toolkit.library("libcudart_static.a")
            if runtime:
                folders.append(runtime.parent)
            plain += _STATIC_RUNTIME
        if Language.CXX in map(language_of, tree.entry.sources):
            plain.append("-lstdc++")
        plain += ["-ldl"]
    libraries = dict.fromkeys([*recipe.libraries, *(f"-l:{file.name}" for file in files), *plain])
    return replace(recipe, libraries=list(libraries), paths=[*recipe.paths, *dict.fromkeys(f"-L{f}" for f in folders)])


def steps_for(tree: Sources, choices: Choices) -> list[Step]:
    """Sources in another language than the linking compiler's are made into objects first. nvcc takes all it knows."""
    toolkit, case, sources = find_toolkit(), tree.entry.case, tree.entry.sources
    if "green-contexts" in case.needs and toolkit.version < 12040:
        raise MissingError("needs CUDA 12.4 or later for green contexts")

    def recipe_for(language: Language, flags: Sequence[str]) -> tuple[Recipe, Family]:
        recipe = _compiler(tree, toolkit, choices, language)
        family = family_of(recipe.compiler)
        recipe = recipes.with_device_linking(recipe) if tree.links_on_the_device else recipe
        paths = [*recipe.paths, *_include_paths(tree, toolkit, family)]
        inline = _BODIES_FOR_INLINES.get(family, []) if tree.has_plain_inline_in_c else []
        compiles_c = language is Language.C or family is Family.NVCC
        recipe = replace(recipe, flags=[*recipe.flags, *(inline if compiles_c else []), *flags], paths=paths)
        return recipes.with_mpi(recipe, choices, language) if "mpi" in case.needs else recipe, family

    linking = min(filter(None, map(language_of, sources)), key=_LINKS_FIRST.index)
    recipe, family = recipe_for(linking, tree.flags)
    takes = {Language.C, Language.CXX, Language.CUDA} if family is Family.NVCC else {linking}
    if linking is Language.CUDA_FORTRAN:
        takes |= {Language.FORTRAN}
    for_any_compiler = [flag for flag in tree.flags if flag.startswith(("-D", "-U", "-I", "-O"))]
    steps = [
        Step(recipe_for(language, [*for_any_compiler, "-c"])[0], [source], f"part-{number}.o")
        for number, source in enumerate(sources, start=1)
        if (language := language_of(source)) and language not in takes
    ]
    last = [source for source in sources if language_of(source) in takes]
    return [*steps, Step(_with_libraries(recipe, tree, toolkit, family), last)]
