import argparse
import json

import msgspec

from ..assets import load_catalogue
from ..model.errors import Exit
from ..report.text import visible
from ..runner.messages import tell
from . import options


def configure(parser: argparse.ArgumentParser) -> None:
    options.add_selection(parser)
    parser.add_argument("--json", action="store_true", help="print each case's whole entry")


def run(arguments: argparse.Namespace) -> Exit:
    catalogue = load_catalogue(arguments.cases)
    cases = [entry.case for entry in catalogue.matching(arguments.k)]
    if arguments.json:
        print(json.dumps(msgspec.to_builtins(cases), indent=2))
    else:
        width = max(len(case.id) for case in cases)
        print("\n".join(visible(f"{case.id:{width}}  {case.claim}") for case in cases))
    for error in catalogue.errors:
        tell(error)
    return Exit.BAD_INPUT if catalogue.errors else Exit.OK
