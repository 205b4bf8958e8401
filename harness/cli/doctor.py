import argparse
import importlib.util
import json
import shutil
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass
from functools import partial

from ..build import compilers, recipes
from ..build.compilers import Choices
from ..build.programs import PACKAGES
from ..build.toolkit import find_toolkit
from ..model.cases import CUDA_LIBRARIES, Language
from ..model.errors import Exit, MissingError
from ..model.machine import SANITIZER, TOOL_NAMES
from ..record.launching import launchers
from ..record.system import machine, tools
from ..report.text import visible
from . import options


@dataclass(frozen=True)
class Part:
    name: str
    found: bool
    essential: bool
    detail: str


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print a list of objects")
    parser.add_argument(
        "--self-test", action="store_true", help="on a GPU, try what leakcov assumes of your OpenACC compiler"
    )
    options.add_compilers(parser)
    options.add_out(parser, "self-test")


def _part(name: str, essential: bool, look: Callable[[], object]) -> Part:
    try:
        return Part(name, True, essential, str(look()))
    except MissingError as error:
        return Part(name, False, essential, str(error))


def _need(value: object, message: str) -> object:
    if not value:
        raise MissingError(message)
    return value


def _compiler(path: str) -> str:
    return f"{compilers.version_of(path)} at {path}"


def _tool(name: str) -> str:
    tool = tools.identify(name)
    _need(tool.version, tool.problem or "")
    return f"{tool.version} at {tool.path}"


def _parts(choices: Choices) -> Iterator[Part]:
    environment, toolkit = machine.describe({}), find_toolkit()
    no_gpu = f"{environment.no_gpu}; `leakcov report --recorded` works without one"
    yield _part(
        "gpu", True, lambda: _need(environment.gpus, no_gpu) and f"{environment.summary}, {environment.architecture}"
    )
    yield _part(
        "nvml", False, lambda: _need(environment.driver, "needs the driver's libnvidia-ml to meter a shared GPU")
    )
    yield _part("driver-cuda", False, lambda: _need(environment.cuda, "NVML would say which CUDA the driver runs"))
    yield _part("c-compiler", True, lambda: _compiler(compilers.c_compiler()))
    yield _part("nvcc", False, lambda: _compiler(recipes.nvcc(toolkit, choices, has_kernels=False).compiler))
    yield _part("cupti", False, lambda: toolkit.include("cupti.h") and toolkit.cupti)
    yield _part(
        "addr2line", False, lambda: _need(shutil.which("addr2line"), "needed for source lines: apt install binutils")
    )
    for name in TOOL_NAMES:
        yield _part(name, name == SANITIZER, partial(_tool, name))
    yield _part(
        "openacc", False, lambda: _compiler(recipes.openacc(choices.acc_compiler, choices, Language.C).compiler)
    )
    yield _part(
        "openacc-fortran",
        False,
        lambda: _compiler(recipes.openacc(choices.acc_compiler, choices, Language.FORTRAN).compiler),
    )
    yield _part(
        "openmp", False, lambda: _compiler(recipes.openmp(choices.omp_compiler, toolkit, choices, Language.C).compiler)
    )
    yield _part("mpicc", False, lambda: compilers.mpi_wrapper(choices))
    yield _part(
        "mpirun",
        False,
        lambda: _need(launchers.find_mpirun() or compilers.find_program("mpirun"), compilers.INSTALL_MPI),
    )
    for library in CUDA_LIBRARIES:
        yield _part(library, False, partial(toolkit.include_for, library))
    for module, package in PACKAGES.values():
        found = importlib.util.find_spec(module)
        yield Part(module, bool(found), False, "installed" if found else f"needed by some cases: pip install {package}")


def _self_test(arguments: argparse.Namespace) -> Exit:
    from ..runner.self_test import self_test

    choices = options.choices(arguments)
    compiler = recipes.openacc(choices.acc_compiler, choices, Language.C).compiler
    trials = list(self_test(choices, arguments.build_dir, arguments.out))
    if arguments.json:
        print(json.dumps([trial._asdict() for trial in trials], indent=2))
    else:
        print(visible(f"What leakcov assumes of {_compiler(compiler)}:"))
        for trial in trials:
            state = {True: "holds", False: "FAILS", None: "untried"}[trial.holds]
            print(visible(f"{state:8}{trial.assumption}" + ("" if trial.holds else f"\n{'':8}{trial.seen}")))
        print(visible(f"The records are in {arguments.out}; `leakcov report --pack` makes one file of them."))
    answers = {trial.holds for trial in trials}
    return Exit.FAILED if False in answers else Exit.UNCHECKED if None in answers else Exit.OK


def run(arguments: argparse.Namespace) -> Exit:
    if arguments.self_test:
        return _self_test(arguments)
    parts = list(_parts(options.choices(arguments)))
    if arguments.json:
        print(json.dumps([asdict(part) for part in parts], indent=2))
    else:
        for part in parts:
            state = "ok" if part.found else "MISSING" if part.essential else "absent"
            print(visible(f"{state:8}{part.name:19}{part.detail}"))
    return Exit.OK if all(part.found for part in parts if part.essential) else Exit.UNCHECKED
