import argparse
import json
import sys
from pathlib import Path

from ..judge.tool.toollog import ToolLog, parse_log, read_log
from ..model.errors import Exit
from ..model.manifest import Policy
from ..model.results import FLAGGED, Finding
from ..model.units import plural, size
from ..report.sentences import sentence
from ..report.text import visible
from . import options


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("log", metavar="LOG", help="a text or XML log, plain or gzipped, or - for standard input")
    parser.add_argument("--json", action="store_true", help="print reported_bytes, allocations and complete")
    parser.add_argument(
        "--lost", type=options.byte_count, metavar="SIZE", help="judge the log against this loss, such as 20GiB"
    )
    parser.add_argument(
        "--threshold",
        type=options.byte_count,
        default=Policy().threshold,
        metavar="SIZE",
        help="how far the two figures may differ; default: 16MiB",
    )


def _against(log: ToolLog, lost: int, threshold: int) -> Finding:
    """Reporting more than was lost is no false alarm: a meter does not see pinned memory or small blocks."""
    if not log.complete or log.warning or log.reported_bytes is None:
        return Finding.INCONCLUSIVE
    if lost and not log.reported_bytes:
        return Finding.MISSED
    if lost - log.reported_bytes > threshold:
        return Finding.PARTIAL
    return Finding.DETECTED if log.reported_bytes else Finding.CLEAN


def run(arguments: argparse.Namespace) -> Exit:
    if arguments.log == "-":
        log = parse_log(sys.stdin.buffer, "standard input", with_leaks=False)
    else:
        log = read_log(Path(arguments.log), with_leaks=False)
    finding = None if arguments.lost is None else _against(log, arguments.lost, arguments.threshold)
    problem, warning = (sentence(reason) if reason else None for reason in (log.problem, log.warning))
    if arguments.json:
        reading = {"reported_bytes": log.reported_bytes, "allocations": log.allocations, "complete": log.complete}
        judged = {"lost_bytes": arguments.lost, "finding": finding} if finding else {}
        print(
            json.dumps(
                reading
                | {"problem": problem or warning, "summaries": log.summaries, "listed_bytes": log.listed_bytes}
                | judged
            )
        )
    else:
        if log.allocations is not None:
            blocks = plural(log.allocations, "allocation")
            runs = f", summed over {log.summaries} summaries" if log.summaries > 1 else ""
            print(f"reported {size(log.reported_bytes)} ({log.reported_bytes} bytes) in {blocks}{runs}")
        if log.other_runs and log.summaries:
            print(f"{plural(log.other_runs, 'other run')} in it had no leak check")
        print(visible(f"incomplete: {problem}" if problem else f"complete, but {warning}" if warning else "complete"))
        if finding:
            print(f"{finding}: reported {size(log.reported_bytes)}, against {size(arguments.lost)} lost")
    return Exit.FAILED if finding in FLAGGED else Exit.OK if log.complete and not warning else Exit.UNCHECKED
