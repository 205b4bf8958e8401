import argparse
import math

from ..model.errors import Exit
from ..record.launching.launch_lines import is_a_launcher, split_launch
from ..runner.audit import audit
from ..runner.audit_plan import GRACE_SECONDS
from ..runner.messages import tell
from ..runner.one_pass import run_one_pass
from ..runner.requests import AuditRequest
from . import options
from .showing import show


def configure(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s [OPTION]... -- PROGRAM [ARG]..."
    options.add_out(parser, "audit")
    parser.add_argument("--name", metavar="TEXT", help="in the reports; default: the program's file name")
    options.add_verbose(parser)
    options.add_gate(parser)
    options.add_baseline(parser)
    options.section(parser, options.FAILING).add_argument(
        "--as-test",
        action="store_true",
        help="for test runners: ok if the program uses no GPU, and exit with its own status unless that is 0",
    )
    time, ranks = options.section(parser, options.TIME), options.section(parser, options.RANKS)
    time.add_argument("--duration", type=options.seconds, metavar="TIME", help="stop a server after this long")
    options.add_observation(parser, "none")
    time.add_argument(
        "--grace",
        type=options.seconds,
        default=GRACE_SECONDS,
        metavar="TIME",
        help="from SIGTERM to SIGKILL, once --duration or --timeout is up; default: %(default)s s",
    )
    ranks.add_argument("--ranks", type=options.positive, metavar="N", help="start the program with the mpirun on PATH")
    ranks.add_argument(
        "--pass",
        dest="only",
        choices=("probe", "tool", "reprobe"),
        help="run one pass as one rank, after your own launcher; `leakcov report` then merges",
    )
    options.add_tools(parser, "none. With one, the program runs again under it")
    tools = options.section(parser, options.TOOLS)
    tools.add_argument(
        "--between", metavar="COMMAND", help="run this between passes, to restore files; no shell reads it"
    )
    tools.add_argument(
        "--no-tool", action="store_true", help="run the program once, with the probe alone, as by default"
    )
    options.add_build_folder(parser)
    options.add_development(parser)
    parser.add_argument("program", nargs=argparse.REMAINDER, help=argparse.SUPPRESS)


def request_from(arguments: argparse.Namespace) -> AuditRequest:
    typed = arguments.program[1:] if arguments.program[:1] == ["--"] else arguments.program
    has_its_launcher = arguments.launcher or arguments.ranks or arguments.only
    launched_by, command = (None if has_its_launcher else split_launch(typed)) or ([], typed)
    if not has_its_launcher and not launched_by and is_a_launcher(typed):
        tell("the launcher's line cannot be split, so all its ranks are one result; name it with --launcher")
    return AuditRequest(
        command=command,
        launched_by=launched_by,
        name=arguments.name,
        is_test=arguments.as_test,
        no_tool=arguments.no_tool,
        duration=arguments.duration,
        grace=arguments.grace,
        between=arguments.between,
        ranks=arguments.ranks,
        only=arguments.only,
        observation=options.observation(arguments, math.inf),
        gate=options.gate(arguments),
        outputs=options.outputs(arguments),
    )


def run(arguments: argparse.Namespace) -> int:
    request = request_from(arguments)
    if request.only:
        run_one_pass(request)
        return Exit.OK
    published = audit(request)
    # The program has the standard output to itself.
    status = show(published, arguments.out, on_stderr=True, verbose=arguments.verbose)
    own = published.own_status if request.is_test else 0
    return 128 - own if own < 0 else own or status
