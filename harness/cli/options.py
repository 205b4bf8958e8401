"""Options that several commands share."""

import argparse
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import TypeVar

from ..build.compilers import Choices, parse_architectures
from ..model.manifest import FAIL_ON, MAY_FAIL_ON
from ..model.units import parse_seconds, parse_size
from ..record.system.tools import AUTO, VARIANTS
from ..runner.requests import Gate, Observation, Outputs, build_folder_at

T = TypeVar("T")
OUT = Path("leakcov-out")
FAILING = "what fails"
TIME = "limits of time"
RANKS = "MPI and batch jobs"
TOOLS = "checking a tool"
BUILDING = "building"
DEVELOPING = "for leakcov's own development"


@cache
def section(parser: argparse.ArgumentParser, title: str) -> argparse._ArgumentGroup:
    """--help shows the sections in the order in which they are first asked for."""
    return parser.add_argument_group(title)


def checked(convert: Callable[[str], T]) -> Callable[[str], T]:
    """Let argparse show a converter's own message."""

    def attempt(text: str) -> T:
        try:
            return convert(text)
        except ValueError as error:
            raise argparse.ArgumentTypeError(str(error)) from error

    return attempt


@checked
def positive(text: str) -> int:
    if not text.isdecimal() or not 0 < int(text) <= 1 << 20:
        raise ValueError(f"{text!r} is not a whole number from 1 to {1 << 20}")
    return int(text)


seconds = checked(parse_seconds)
byte_count = checked(parse_size)


@checked
def _fail_on(text: str) -> list[str]:
    words = [word.strip() for word in text.split(",")]
    if unknown := set(words) - {*MAY_FAIL_ON, "none"}:
        raise ValueError(f"{min(unknown)!r} is not one of {', '.join(MAY_FAIL_ON)}, none")
    return words


def add_out(parser: argparse.ArgumentParser, name: str) -> None:
    parser.add_argument("--out", type=Path, default=OUT / name, metavar="DIR", help="default: %(default)s")


def add_verbose(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--verbose", "-v", action="store_true", help="print every case under every tool, or all of an audit's items"
    )


def add_selection(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "-k", action="append", default=[], metavar="TEXT", help="the case with this id, or those that contain it"
    )
    parser.add_argument(
        "--cases", action="append", default=[], type=Path, metavar="PATH", help="a case file of your own, or a folder"
    )


def add_build_folder(parser: argparse.ArgumentParser) -> None:
    section(parser, BUILDING).add_argument(
        "--build-dir", type=Path, metavar="D", help="default: $LEAKCOV_BUILD_DIR, or ~/.cache/leakcov"
    )


def add_compilers(parser: argparse.ArgumentParser) -> None:
    group = section(parser, BUILDING)
    add_build_folder(parser)
    group.add_argument(
        "--arch",
        action="extend",
        default=[],
        metavar="A",
        help="a GPU architecture, such as sm_90",
        type=checked(lambda text: parse_architectures([text])),
    )
    group.add_argument("--acc-compiler", metavar="C", help="default: nvc, or else GCC with nvptx offload")
    group.add_argument("--omp-compiler", metavar="C", help="for OpenMP offload; default: clang, or else GCC or nvc")
    group.add_argument("--mpicc", metavar="C", help="the MPI compiler wrapper")


def add_tools(parser: argparse.ArgumentParser, default: str) -> None:
    group = section(parser, TOOLS)
    group.add_argument(
        "--tool",
        action="append",
        default=[],
        metavar="NAME|PATH",
        help=f"a leak checker, or {AUTO} for the first one found; default: {default}",
    )
    group.add_argument(
        "--variant", action="append", default=[], choices=VARIANTS, help="also score the newest tool with this check on"
    )
    group.add_argument(
        "--tool-option", action="append", default=[], metavar="OPTION", help="for the tool: --tool-option=--padding=32"
    )
    group.add_argument(
        "--tool-alone", action="store_true", help="keep the probe out of the tool's pass, and pair leaks by size"
    )


def add_observation(parser: argparse.ArgumentParser, default_timeout: str) -> None:
    section(parser, RANKS).add_argument(
        "--launcher", metavar="COMMAND", help='another MPI launcher, such as "srun -N2 -n8"'
    )
    section(parser, TIME).add_argument(
        "--timeout", type=seconds, metavar="TIME", help=f"for each pass; default: {default_timeout}"
    )


def add_development(parser: argparse.ArgumentParser) -> None:
    section(parser, DEVELOPING).add_argument(
        "--disable-hook",
        action="append",
        default=[],
        metavar="CALL",
        help="hide a driver call from the probe, to test the meter",
    )


def add_baseline(parser: argparse.ArgumentParser) -> None:
    group = section(parser, FAILING)
    group.add_argument(
        "--threshold",
        type=byte_count,
        metavar="SIZE",
        help="for blind spots, handles and unexplained memory; default: 16MiB",
    )
    group.add_argument("--baseline", type=Path, metavar="F", help="known misses, which then show as skipped")
    group.add_argument(
        "--write-baseline", type=Path, metavar="F", help="write this run's misses to a baseline, or update one"
    )


def add_gate(parser: argparse.ArgumentParser) -> None:
    group = section(parser, FAILING)
    group.add_argument(
        "--fail-on",
        action="extend",
        type=_fail_on,
        metavar="LIST",
        help=f"any of {', '.join(MAY_FAIL_ON)}, or none; default: {','.join(FAIL_ON)}",
    )
    group.add_argument(
        "--max-peak", type=byte_count, metavar="SIZE", help="fail if a rank ever holds more than this on one GPU"
    )
    group.add_argument("--suppressions", type=Path, metavar="F", help="rules that waive known items")
    group.add_argument("--write-suppressions", type=Path, metavar="F", help="draft rules for what fails now")


def build_folder(arguments: argparse.Namespace) -> Path:
    return build_folder_at(arguments.build_dir)


def choices(arguments: argparse.Namespace, strict: bool = False) -> Choices:
    architectures = tuple(sorted(set(arguments.arch)))
    return Choices(architectures, arguments.acc_compiler, arguments.mpicc, strict, arguments.omp_compiler)


def observation(arguments: argparse.Namespace, default_timeout: float) -> Observation:
    return Observation(
        tools=arguments.tool,
        variants=arguments.variant,
        tool_options=arguments.tool_option,
        tool_alone=arguments.tool_alone,
        launcher=arguments.launcher,
        timeout=arguments.timeout or default_timeout,
        typed_timeout=arguments.timeout,
        skip_hooks=arguments.disable_hook,
        build_folder=arguments.build_dir,
    )


def gate(arguments: argparse.Namespace) -> Gate:
    given = vars(arguments)
    return Gate(
        threshold=arguments.threshold,
        fail_on=given.get("fail_on") and tuple(word for word in given["fail_on"] if word != "none"),
        max_peak=given.get("max_peak"),
        baseline=arguments.baseline,
        suppressions=given.get("suppressions"),
    )


def outputs(arguments: argparse.Namespace) -> Outputs:
    given = vars(arguments)
    return Outputs(arguments.out, arguments.write_baseline, given.get("write_suppressions"), given.get("matrix"))
