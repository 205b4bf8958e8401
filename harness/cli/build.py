import argparse

from ..assets import load_catalogue
from ..build.probe import build_probe
from ..build.programs import Builder
from ..model.cases import CANARY
from ..model.errors import BuildError, Exit, LeakcovError, MissingError
from ..model.units import first_and_more, plural
from ..report.terminal import make_console, progress, say
from ..runner.messages import tell
from . import options


def configure(parser: argparse.ArgumentParser) -> None:
    options.add_selection(parser)
    options.add_compilers(parser)
    options.section(parser, options.DEVELOPING).add_argument(
        "--strict", action="store_true", help="treat warnings as errors"
    )


def run(arguments: argparse.Namespace) -> Exit:
    catalogue = load_catalogue(arguments.cases)
    entries = list({entry.case.id: entry for entry in (catalogue[CANARY], *catalogue.matching(arguments.k))}.values())
    folder, choices, console = (
        options.build_folder(arguments),
        options.choices(arguments, arguments.strict),
        make_console(),
    )
    problems: dict[tuple[bool, str], list[str]] = {}
    try:
        build_probe(folder, choices, verify=True)
    except (MissingError, BuildError) as error:
        problems[isinstance(error, BuildError), str(error)] = ["probe"]
    no_probe = bool(problems)
    with progress("building", len(entries)) as advance:
        outcomes = Builder(folder, choices, verify=True).build_all(entries, advance)
    for entry, outcome in zip(entries, outcomes, strict=True):
        if isinstance(outcome, LeakcovError):
            problems.setdefault((isinstance(outcome, BuildError), str(outcome)), []).append(entry.case.id)
    for (failed, message), names in problems.items():
        which = first_and_more(names)
        say(console, f"{'FAIL' if failed else 'skipped'} {which}: {message}", "red" if failed else "")
    built = sum(not isinstance(outcome, LeakcovError) for outcome in outcomes)
    say(
        console,
        f"{built} of {plural(len(entries), 'case')} {'' if no_probe else 'and the probe '}are ready in {folder}",
    )
    for message in catalogue.errors:
        tell(message)
    if catalogue.errors:
        return Exit.BAD_INPUT
    if any(failed for failed, _ in problems):
        return Exit.FAILED
    return Exit.UNCHECKED if no_probe or (built <= 1 and problems) else Exit.OK
