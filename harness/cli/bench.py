import argparse
import shutil
import tempfile
from pathlib import Path

from ..bench import offline, on_gpu
from ..bench.request import BenchRequest
from ..bench.sites import sites
from ..bench.suite import suite
from ..model.errors import Exit, InputError, MissingError
from ..runner.messages import tell
from . import options

PARTS = {
    "workloads": on_gpu.workloads,
    "startup": on_gpu.startup,
    "memory": on_gpu.memory,
    "suite": suite,
    "catalogue": on_gpu.catalogue,
    "merge": offline.merge,
    "accounts": sites,
    "log": offline.log,
}
DEFAULT = ("workloads", "startup", "memory")


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"of {', '.join(PARTS)}; default: {' '.join(DEFAULT)}")
    parser.add_argument(
        "-k", action="append", default=[], metavar="TEXT", help="only workloads or cases that contain this"
    )
    parser.add_argument(
        "--repeats", type=options.positive, default=5, metavar="N", help="runs for each median; default: 5"
    )
    parser.add_argument(
        "--tool-repeats", type=options.positive, default=3, metavar="N", help="the same, under the tool; default: 3"
    )
    parser.add_argument("--tool", default="compute-sanitizer", metavar="NAME|PATH")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="keep the runs' raw records in this folder")
    options.add_build_folder(parser)


def run(arguments: argparse.Namespace) -> Exit:
    if unknown := set(arguments.parts) - set(PARTS):
        raise InputError(f"{min(unknown)} is not one of {', '.join(PARTS)}")
    request = BenchRequest(arguments.k, arguments.repeats, arguments.tool_repeats, arguments.tool, arguments.build_dir)
    status = Exit.OK
    for part in arguments.parts or DEFAULT:
        with tempfile.TemporaryDirectory(prefix="leakcov-") as work:
            try:
                print(PARTS[part](request, Path(work)), end="\n\n", flush=True)
            except MissingError as error:
                tell(f"{part}: {error}")
                status = Exit.UNCHECKED
            if arguments.keep:
                shutil.copytree(work, arguments.keep / part)
    return status
