import argparse
from pathlib import Path

from ..model import places
from ..model.errors import Exit, InputError
from ..runner.rejudge import rejudge
from . import options
from .showing import show


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("runs", nargs="*", type=Path, metavar="RUN", help="run folders, or archives from --pack")
    parser.add_argument("--recorded", action="store_true", help="use the recording that ships with leakcov")
    options.add_out(parser, "report")
    parser.add_argument(
        "--pack", type=Path, metavar="F", help="also write the records, without private names, as a .tar.xz recording"
    )
    options.add_verbose(parser)
    options.add_gate(parser)
    options.add_baseline(parser)
    options.section(parser, options.DEVELOPING).add_argument(
        "--matrix", type=Path, metavar="F", help="also write the whole matrix as Markdown"
    )


def run(arguments: argparse.Namespace) -> Exit:
    if bool(arguments.runs) == arguments.recorded:
        raise InputError("name one or more run folders, or give --recorded")
    runs = arguments.runs or [places.RECORDING]
    published = rejudge(runs, options.gate(arguments), options.outputs(arguments), arguments.pack)
    return show(published, arguments.out, verbose=arguments.verbose)
