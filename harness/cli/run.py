import argparse
import shlex
from pathlib import Path

from ..model.cases import language_of
from ..model.errors import Exit, InputError
from ..pasted import Extras
from ..runner.catalogue import run_catalogue
from ..runner.requests import CatalogueRequest
from . import options
from .showing import show

TIMEOUT = 120


def _add_extras(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("for sources with no case file")
    group.add_argument(
        "--flags",
        action="extend",
        default=[],
        type=options.checked(shlex.split),
        metavar="TEXT",
        help='for the compiler: --flags="-O2 -std=c++20"',
    )
    for letter, value in (("D", "NAME[=VALUE]"), ("I", "DIR"), ("L", "DIR"), ("O", "LEVEL")):
        flag = f"-{letter}"
        group.add_argument(flag, dest="flags", action="append", type=flag.__add__, metavar=value, help="as for cc")
    group.add_argument("--library", "-l", action="append", default=[], metavar="NAME|FILE", help="to link")
    group.add_argument("--compiler", metavar="C", help="default: by the language, and by what the sources use")
    group.add_argument(
        "--one-program", action="store_true", help="link all the sources, even if more than one seems to have a main"
    )


def _extras(arguments: argparse.Namespace) -> Extras:
    extras = Extras(
        tuple(arguments.flags),
        tuple(arguments.library),
        arguments.compiler,
        tuple(arguments.passed_on),
        arguments.one_program,
    )
    if extras != Extras() and not any(map(language_of, (*arguments.files, *arguments.cases))):
        raise InputError("flags, libraries and arguments are for sources on the command line; a case has its own")
    return extras


def configure(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s [OPTION]... [FILE]... [-- ARG...]"
    parser.add_argument(
        "files", nargs="*", type=Path, metavar="FILE", help="your own sources, or case files; runs only these"
    )
    options.add_selection(parser)
    options.add_out(parser, "run")
    options.add_verbose(parser)
    _add_extras(parser)
    options.add_tools(parser, "every one found")
    options.add_baseline(parser)
    options.section(parser, options.RANKS).add_argument(
        "--ranks",
        action="append",
        type=options.positive,
        metavar="N",
        help="run at this world size; without -k, only the MPI cases",
    )
    parser.add_argument(
        "--size", type=options.byte_count, help="of each block, in the cases that take one; such as 4GiB"
    )
    parser.add_argument(
        "--jobs",
        "-j",
        type=options.positive,
        metavar="N",
        help="programs at once; default: one for each core, up to 12",
    )
    options.add_observation(parser, f"{TIMEOUT} s")
    options.add_compilers(parser)
    options.add_development(parser)


def parse(parser: argparse.ArgumentParser, words: list[str]) -> argparse.Namespace:
    """Files and options may come in any order, as for a compiler. With no source before `--`, files follow it."""
    end = words.index("--") if "--" in words else len(words)
    arguments = parser.parse_intermixed_args(words[:end])
    arguments.passed_on = words[end + 1 :]
    if not arguments.files and not any(map(language_of, arguments.cases)):
        arguments.files, arguments.passed_on = list(map(Path, arguments.passed_on)), []
    return arguments


def run(arguments: argparse.Namespace) -> Exit:
    request = CatalogueRequest(
        texts=arguments.k,
        case_files=arguments.cases,
        files=arguments.files,
        extras=_extras(arguments),
        ranks=arguments.ranks or (),
        block_bytes=arguments.size,
        jobs=arguments.jobs,
        compilers=options.choices(arguments),
        observation=options.observation(arguments, TIMEOUT),
        gate=options.gate(arguments),
        outputs=options.outputs(arguments),
    )
    return show(run_catalogue(request), arguments.out, verbose=arguments.verbose)
