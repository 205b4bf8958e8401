"""Chooses the command, and turns every error into a message and an exit status."""

import argparse
import gc
import importlib
import os
import signal
import sys
from collections.abc import Sequence
from typing import cast

from .. import __version__
from ..model.errors import Exit, LeakcovError
from ..record.wrapper.inheritance import settle_in
from ..runner.messages import tell
from .streams import prepare_streams

COMMANDS = {
    "audit": "find where a program's GPU memory went",
    "run": "run cases under the leak checkers, and judge what they report",
    "watch": "show what a running audit holds, site by site",
    "evidence": "write bug reports for the flagged results of a run",
    "report": "merge, judge and render runs again; needs no GPU",
    "diff": "show what changed between two runs",
    "parse": "read a log of compute-sanitizer or cuda-memcheck",
    "doctor": "say what is here, what is missing, and how to get it",
    "list": "list the cases",
    "ctest": "find the CMake module, with which one line audits every test of a project",
    "build": "build the probe and the cases into a folder that can be moved",
    "versions": "fetch the releases of compute-sanitizer",
    "bench": "time workloads alone, under the probe and under the tool",
}
COLLECT_AFTER = 1_000_000
"""A large capture becomes millions of objects with no cycles, which frequent collections would only walk."""
_EPILOG = "Exit status: 2 for bad input; else 1 if anything fails; else 3 if anything could not be checked; else 0."


def _parse(words: Sequence[str]) -> argparse.Namespace:
    """Only the chosen command's module is imported, which keeps start-up short."""
    parser = argparse.ArgumentParser(
        prog="leakcov",
        epilog=_EPILOG,
        allow_abbrev=False,
        description="Finds GPU memory leaks, and checks the leak checkers against what the GPU really lost.",
    )
    parser.add_argument("--version", action="version", version=f"leakcov {__version__}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, summary in COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=summary, epilog=_EPILOG, allow_abbrev=False)
        if name in words[:1]:
            module = importlib.import_module(f".{name}", __package__)
            module.configure(command)
            command.set_defaults(run=module.run)
            if own_way := getattr(module, "parse", None):
                return cast(argparse.Namespace, own_way(command, list(words[1:])))
    return parser.parse_args(words)


def main(words: Sequence[str] | None = None) -> int:
    gc.set_threshold(COLLECT_AFTER)
    settle_in()
    prepare_streams()
    previous = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        arguments = _parse(sys.argv[1:] if words is None else words)
        status: int = arguments.run(arguments)
        sys.stdout.flush()
    except LeakcovError as error:
        tell(str(error))
        return error.status
    except KeyboardInterrupt:
        tell("interrupted")
    except OSError as error:
        tell(f"{error.filename}: {error.strerror}" if error.filename else str(error))
    except Exception as error:
        if os.environ.get("LEAKCOV_DEBUG"):
            raise
        tell(f"internal fault: {error!r}; LEAKCOV_DEBUG=1 shows where")
    else:
        return int(status)
    finally:
        signal.signal(signal.SIGTERM, previous)
    return Exit.UNCHECKED
