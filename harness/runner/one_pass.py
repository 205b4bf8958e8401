"""`--pass`. Every rank does this at once, into a folder that they may or may not share."""

import os

from msgspec.structs import replace

from ..model.errors import InputError, LeakcovError
from ..model.manifest import PROBE, REPROBE, Manifest
from ..record.launching.launch import become_wrapper
from ..record.launching.ranks import Place, batch_job, place_from
from ..store.runs import RunFolder
from .audit_plan import as_stored, choose_tools, describe_machine, job_from, plan_canary, vouch
from .passes import Passes, Plan, probe_or_reason
from .publish import interruptible
from .requests import AuditRequest, build_folder_at


def run_one_pass(request: AuditRequest) -> None:
    """Returns only if it was interrupted before the pass began."""
    job = job_from(request)
    rank, world_size, *_ = place_from(os.environ) or Place(world_size=1)
    world_size = request.ranks or world_size
    if not world_size:
        raise InputError("this launcher does not say how many ranks there are; add --ranks N")
    job.world_size = world_size
    folder, build_folder = (
        RunFolder(request.outputs.folder.absolute()),
        build_folder_at(request.observation.build_folder),
    )
    tools = choose_tools(request)
    if len(tools) > 1:
        raise InputError("--pass tool takes one tool, since MPI can be initialised only once in a launch")
    tool = tools[0] if tools else None
    name = tool.key if tool else REPROBE if request.only == "reprobe" else PROBE
    folder.remove_reports()
    if folder.rank(job, name, rank).path.exists():
        folder.rank(job, name, rank).turn_away(batch_job(os.environ))
        raise InputError(f"{request.outputs.folder} already holds this pass of an earlier run; choose another --out")
    canary = plan_canary(build_folder) if tool else None
    jobs = [*([canary.job] if canary else []), as_stored(job)]
    # This may start the driver, but it cannot wait for the probe's record: nothing here runs after the pass.
    environment = describe_machine(folder, build_folder, job, rank)
    folder.write_manifest(
        Manifest(mode="audit", environment=environment, tools=tools, jobs=jobs, policy=request.gate.policy()), name
    )
    with interruptible() as launches:
        passes = Passes.asked_for(request.observation, folder, launches, probe_or_reason(build_folder))
        if tool and tool.problem:
            raise LeakcovError(tool.problem)
        if rank == 0:
            vouch(passes, canary, tools)
    if not launches.interrupted:
        become_wrapper(
            replace(
                passes.order(Plan(job, {"LEAKCOV_RUN": str(folder.path)}), name, tool),
                capture=False,
                duration=request.duration,
                grace=request.grace,
            )
        )
