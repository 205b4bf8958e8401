"""`--pass`. Every rank does this at once, into a folder that they may or may not share."""

import argparse
import os

from msgspec.structs import replace

from harness.cli import options
from harness.cli.audits.planning import choose_tools, describe_machine, job_from, plan_canary, vouch
from harness.cli.passes import Passes, Plan, probe_or_reason
from harness.cli.publish import interruptible
from harness.model.errors import Exit, InputError, LeakcovError
from harness.model.manifest import PROBE, REPROBE, Manifest
from harness.observe import launchers
from harness.observe.launch import become_wrapper
from harness.store.runs import RunFolder


def run(arguments: argparse.Namespace) -> Exit:
    job = job_from(arguments)
    rank, world_size = launchers.rank_from(os.environ) or (0, 1)
    world_size = arguments.ranks or world_size
    if not world_size:
        raise InputError("this launcher does not say how many ranks there are; add --ranks N")
    job.world_size = world_size
    folder, build_folder = RunFolder(arguments.out.absolute()), options.build_folder(arguments)
    tools = choose_tools(arguments)
    if len(tools) > 1:
        raise InputError("--pass tool takes one tool, since MPI can be initialised only once in a launch")
    tool = tools[0] if tools else None
    name = tool.key if tool else REPROBE if arguments.only == "reprobe" else PROBE
    if folder.rank(job, name, rank).path.exists():
        raise InputError(f"{arguments.out} already holds this pass of an earlier run; choose another --out")
    folder.remove_reports()
    canary = plan_canary(build_folder) if tool else None
    jobs = [*([canary.job] if canary else []), job]
    # This may start the driver, but it cannot wait for the probe's record: nothing here runs after the pass.
    environment = describe_machine(folder, build_folder, job, rank)
    folder.write_manifest(
        Manifest(mode="audit", environment=environment, tools=tools, jobs=jobs, policy=options.policy(arguments)), name
    )
    with interruptible() as launches:
        passes = Passes(folder, launches, probe_or_reason(build_folder), arguments.timeout, arguments.disable_hook)
        if tool and tool.problem:
            raise LeakcovError(tool.problem)
        if rank == 0:
            vouch(passes, canary, tools)
    if not launches.interrupted:
        become_wrapper(replace(passes.order(Plan(job), name, tool), capture=False, duration=arguments.duration))
    return Exit.OK
