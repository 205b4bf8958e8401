import argparse
from pathlib import Path

from ..model.errors import Exit
from ..model.results import Finding
from ..model.units import plural
from ..report.diff import differences, setting_changes
from ..report.text import visible
from ..runner.judging import report_at


def configure(parser: argparse.ArgumentParser) -> None:
    for name in ("before", "after"):
        parser.add_argument(
            name, type=Path, metavar="RUN", help=f"the run {name}: a folder, an archive or a report.json"
        )


def run(arguments: argparse.Namespace) -> Exit:
    before, after = report_at(arguments.before), report_at(arguments.after)
    lines = differences(before, after)
    for line in (*setting_changes(before, after), *lines):
        print(visible(line))
    if lines:
        print(plural(len(lines), "difference"))
        return Exit.FAILED
    if all(result.finding is Finding.SKIPPED for result in after.results):
        print("nothing ran in either run")
        return Exit.UNCHECKED
    print(f"no difference in {plural(len(after.results), 'result')}")
    return Exit.OK
