import argparse
from contextlib import suppress
from itertools import islice
from pathlib import Path

from rich.live import Live

from ..model.errors import Exit
from ..report.live import View
from ..report.terminal import make_console, say
from ..runner.watch import follow
from . import options


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, metavar="RUN", help="the --out of an audit that is running on this node")
    parser.add_argument("--sort", choices=("bytes", "rate"), default="bytes", help="default: %(default)s")
    parser.add_argument(
        "--top", type=options.positive, default=10, metavar="N", help="sites for each process; default: %(default)s"
    )
    parser.add_argument(
        "--interval", type=options.seconds, default=2, metavar="TIME", help="between two looks; default: %(default)s s"
    )
    parser.add_argument("--count", type=options.positive, metavar="N", help="stop after this many looks")


def run(arguments: argparse.Namespace) -> Exit:
    console, view = make_console(), View(arguments.sort, arguments.top)
    screens = map(view.render, islice(follow(arguments.folder, arguments.interval), arguments.count))
    with suppress(KeyboardInterrupt):
        if console.is_terminal:
            with Live(console=console, auto_refresh=False) as live:
                for screen in screens:
                    live.update(screen, refresh=True)
        else:
            for screen in screens:
                console.print(screen)
                say(console, "")
    return Exit.OK
