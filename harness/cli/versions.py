import argparse
import shlex

from ..build.releases import RELEASES, fetch
from ..conduct.messages import tell
from ..model.errors import Exit, InputError, LeakcovError
from ..observe.tools import identify
from . import options


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("names", nargs="*", metavar="RELEASE", help=f"default: {' '.join(r.name for r in RELEASES)}")
    options.add_build_folder(parser)


def run(arguments: argparse.Namespace) -> Exit:
    if unknown := set(arguments.names) - {release.name for release in RELEASES}:
        raise InputError(f"{min(unknown)} is not one of {', '.join(release.name for release in RELEASES)}")
    wanted = [release for release in RELEASES if not arguments.names or release.name in arguments.names]
    paths = []
    for release in wanted:
        try:
            tool = identify(str(fetch(release, options.build_folder(arguments) / "tools")))
        except LeakcovError as error:
            tell(str(error))
            continue
        print(tool.problem or f"{tool.label}: {tool.path}")
        paths += [] if tool.problem else [tool.path]
    if paths:
        print(f"To score them: leakcov run {shlex.join(word for path in paths for word in ('--tool', path))}")
    return Exit.OK if len(paths) == len(wanted) else Exit.UNCHECKED
