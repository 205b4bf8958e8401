import argparse
from pathlib import Path

from ..conduct.catalogue import run_catalogue
from ..conduct.requests import CatalogueRequest
from ..model.errors import Exit
from . import options
from .showing import show

TIMEOUT = 120


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "files", nargs="*", type=Path, metavar="FILE", help="a reproducer of your own, or a case file; runs only these"
    )
    options.add_selection(parser)
    options.add_tools(parser, "every one found")
    options.add_out(parser, "run")
    parser.add_argument(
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
    options.add_verbose(parser)
    options.add_baseline(parser)
    options.add_compilers(parser)


def run(arguments: argparse.Namespace) -> Exit:
    request = CatalogueRequest(
        texts=arguments.k,
        case_files=arguments.cases,
        files=arguments.files,
        ranks=arguments.ranks or (),
        block_bytes=arguments.size,
        jobs=arguments.jobs,
        compilers=options.choices(arguments),
        observation=options.observation(arguments, TIMEOUT),
        gate=options.gate(arguments),
        outputs=options.outputs(arguments),
    )
    return show(run_catalogue(request), arguments.out, verbose=arguments.verbose)
