import argparse
from pathlib import Path

from ..model import places
from ..model.errors import Exit, InputError
from ..runner.evidence import write_evidence
from ..runner.requests import EvidenceRequest
from . import options


def configure(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s (RUN | --recorded) [CASE] [OPTION]..."
    parser.add_argument("words", nargs="*", metavar="RUN CASE", help="a run folder; a case's id, or part of one")
    parser.add_argument("--recorded", action="store_true", help="use the recording that ships with leakcov")
    parser.add_argument(
        "--also",
        action="append",
        default=[],
        type=Path,
        metavar="RUN",
        help="another run, to count how often findings repeat",
    )
    parser.add_argument(
        "--cases",
        action="append",
        default=[],
        type=Path,
        metavar="PATH",
        help="where your own cases are, if they have moved",
    )
    parser.add_argument("--all", action="store_true", help="also bundle cases that only a blind tool gets wrong")
    parser.add_argument("--each-case", action="store_true", help="a bundle for each case, not one for each bug")
    options.add_out(parser, "evidence")


def run(arguments: argparse.Namespace) -> Exit:
    words = [str(places.RECORDING), *arguments.words] if arguments.recorded else arguments.words
    if not 1 <= len(words) <= 2:
        raise InputError("name a run folder or give --recorded, and then at most one case")
    case = words[1] if len(words) > 1 else ""
    return write_evidence(
        EvidenceRequest(
            Path(words[0]), case, arguments.also, arguments.cases, arguments.all, arguments.each_case, arguments.out
        )
    )
