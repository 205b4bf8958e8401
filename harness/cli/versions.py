import argparse
import shlex

from ..build.releases import RELEASES, fetch, package_version
from ..model.errors import Exit, LeakcovError
from ..record.system.tools import identify
from ..runner.messages import tell
from . import options


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "names", nargs="*", metavar="RELEASE", help=f"or a package's version; default: {' '.join(RELEASES)}"
    )
    options.add_build_folder(parser)


def run(arguments: argparse.Namespace) -> Exit:
    wanted = list(dict.fromkeys(arguments.names or RELEASES))
    for name in wanted:
        package_version(name)  # so that a wrong name is refused before anything is fetched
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
