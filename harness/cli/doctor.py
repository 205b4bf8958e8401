import argparse
import importlib.util
import json
import shutil
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass

from ..build import compilers
from ..build.compilers import Choices
from ..build.programs import PACKAGES
from ..build.toolkit import INSTALL_CUBLAS, find_toolkit
from ..model.errors import Exit, MissingError
from ..observe import launchers, machine, tools
from ..report.text import visible


@dataclass(frozen=True)
class Part:
    name: str
    found: bool
    essential: bool
    detail: str


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print a list of objects")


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
    _need(
        tool.version, tool.problem if name == tools.NAMES[0] and tool.problem else "it is part of CUDA 11 and earlier"
    )
    return f"{tool.version} at {tool.path}"


def _parts() -> Iterator[Part]:
    environment, toolkit, choices = machine.describe({}), find_toolkit(), Choices()
    no_gpu = f"{environment.no_gpu}; `leakcov report --recorded` works without one"
    yield _part(
        "gpu", True, lambda: _need(environment.gpus, no_gpu) and f"{environment.summary}, {environment.architecture}"
    )
    yield _part(
        "nvml", False, lambda: _need(environment.driver, "needs the driver's libnvidia-ml to meter a shared GPU")
    )
    yield _part("driver-cuda", False, lambda: _need(environment.cuda, "NVML would say which CUDA the driver runs"))
    yield _part("c-compiler", True, lambda: _compiler(compilers.c_compiler()))
    yield _part("nvcc", False, lambda: _compiler(compilers.nvcc(toolkit, choices, has_kernels=False).compiler))
    yield _part("cupti", False, lambda: toolkit.include("cupti.h") and toolkit.cupti)
    yield _part(
        "addr2line", False, lambda: _need(shutil.which("addr2line"), "needed for source lines: apt install binutils")
    )
    for name in tools.NAMES:
        yield _part(name, name == tools.NAMES[0], lambda name=name: _tool(name))  # type: ignore[misc]
    yield _part("openacc", False, lambda: _compiler(compilers.openacc_compiler(choices)))
    yield _part("openacc-fortran", False, lambda: _compiler(compilers.openacc_compiler(choices, fortran=True)))
    yield _part("mpicc", False, lambda: compilers.mpi_wrapper(choices))
    yield _part(
        "mpirun",
        False,
        lambda: _need(launchers.find_mpirun() or compilers.find_program("mpirun"), compilers.INSTALL_MPI),
    )
    yield _part("cublas", False, lambda: toolkit.include("cublas_v2.h", INSTALL_CUBLAS))
    for module, package in PACKAGES.values():
        found = importlib.util.find_spec(module)
        yield Part(module, bool(found), False, "installed" if found else f"needed by some cases: pip install {package}")


def run(arguments: argparse.Namespace) -> Exit:
    parts = list(_parts())
    if arguments.json:
        print(json.dumps([asdict(part) for part in parts], indent=2))
    else:
        for part in parts:
            state = "ok" if part.found else "MISSING" if part.essential else "absent"
            print(visible(f"{state:8}{part.name:19}{part.detail}"))
    return Exit.OK if all(part.found for part in parts if part.essential) else Exit.UNCHECKED
