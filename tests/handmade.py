"""Hand-made records and logs. None of this is a measurement."""

from collections import Counter

from harness.judge.tool.answers import CANARY_BYTES
from harness.model.cases import CANARY, Case
from harness.model.machine import Environment, Gpu, ToolBuild
from harness.model.manifest import PROBE, Job, Manifest, Policy
from harness.model.records import CAPTURE_FORMAT, Capture, Device, Frame, Holding, Mark, Moment, PassRecord, Site
from harness.runner.judging import report_of
from harness.store.files import write_json
from harness.store.runs import RunFolder

TOOL = ToolBuild("compute-sanitizer", "2099.1.0")
ON_DEVICE = ("device", "array", "mipmap", "vmm")


def at(line, function="main", file="/src/app.c"):
    return Frame("/bin/app", 0x1000 + line, function, file, line)


def block(size, *stack, kind="device", count=1, freed=False, cause="", charged=0):
    return {
        "size": size,
        "stack": stack or (at(10),),
        "kind": kind,
        "count": count,
        "freed": freed,
        "cause": cause,
        "charged": charged,
    }


def process(*blocks, unexplained=0, **fields):
    frames = list(dict.fromkeys(frame for each in blocks for frame in each["stack"]))
    sites, holdings = [], []
    for b in blocks:
        kept = b["count"] * (not b["freed"])
        sites.append(
            Site(
                api="cuMemAlloc_v2",
                kind=b["kind"],
                cause=b["cause"],
                on_host=b["kind"] == "pinned",
                stack=[frames.index(f) for f in b["stack"]],
                allocated=b["count"],
                freed=b["count"] - kept,
                smallest=b["size"],
                largest=b["size"],
                most_at_once=b["count"],
                charged=(b["charged"],) * 2,
            )
        )
        if kept:
            holdings.append(Holding(len(sites) - 1, b["kind"], b["size"], kept, on_host=b["kind"] == "pinned"))
    held = sum(h.bytes * h.count for h in holdings if h.kind in ON_DEVICE)
    measured = held + unexplained + sum(each["charged"] for each in blocks)
    defaults = {"status": "attached", "readings": 2, "devices": [Device(0, "GPU-0", "Hand-made")]}
    defaults["marks"] = [Mark("exit", Moment())]
    return Capture(
        format=CAPTURE_FORMAT,
        pid=1,
        program="/bin/app",
        frames=frames,
        sites=sites,
        holdings=holdings,
        measured=(measured, measured),
        metered_live_bytes=held,
        **defaults | fields,
    )


def log(*leaks):
    """Each leak is a size, or a size with the rest of its line and the line of app.c that made it."""
    lines, total = ["COMPUTE-SANITIZER"], 0
    for leak in leaks:
        size, rest, line = leak if isinstance(leak, tuple) else (leak, "at 0x1", None)
        total += size
        lines.append(f"Leaked {size:,} bytes {rest}")
        if line:
            lines += [
                "    Saved host backtrace up to driver entry point at allocation time",
                f"        Host Frame: main in app.c:{line} [0x1] in app",
            ]
        lines.append("")
    lines += [f"LEAK SUMMARY: {total} bytes leaked in {len(leaks)} allocations", f"ERROR SUMMARY: {len(leaks)} errors"]
    return "".join(f"========= {line}\n" for line in lines)


def write_pass(folder, job, name, record=None, text=None, number=0):
    rank, seat = folder.rank(job, name, number), {"rank": number, "world_size": job.world_size, "host": "node"}
    write_json(rank.record, PassRecord(format=1, ending="exited", status=0, processes=int(record is not None), **seat))
    if record is not None:
        write_json(rank.process(0), record)
    if text is not None:
        rank.log.write_text(text)


def make_run(path, record, text, *, mode="run", canary=(CANARY_BYTES,), leaks=None, **policy):
    folder = RunFolder(path)
    job = Job(id="made/up", case=Case("made/up", "Hand-made.", "none.c", leaks=leaks) if mode == "run" else None)
    vouching = Job(id=CANARY, reported=False)
    environment = Environment(gpus=[Gpu("Hand-made", "GPU-0", "sm_90", 1 << 30)], driver="580.1")
    manifest = Manifest(mode=mode, environment=environment, tools=[TOOL], jobs=[vouching, job], policy=Policy(**policy))
    folder.write_manifest(manifest)
    write_pass(folder, vouching, TOOL.key, text=log(*canary))
    write_pass(folder, job, PROBE, record)
    write_pass(folder, job, TOOL.key, text=text)
    return folder, manifest


def make_audit(path, *ranks, **policy):
    """An audit with no tool, with one capture for each rank."""
    folder, job = RunFolder(path), Job(id="audit/app", world_size=len(ranks))
    manifest = Manifest(mode="audit", environment=Environment(), tools=[], jobs=[job], policy=Policy(**policy))
    folder.write_manifest(manifest)
    for rank, capture in enumerate(ranks):
        write_pass(folder, job, PROBE, capture, number=rank)
    return folder, manifest


def judged(path, record, text, **options):
    return report_of(*make_run(path, record, text, **options)).results[0]


def classes(result):
    totals = Counter()
    for item in result.items:
        totals[str(item.item_class)] += item.bytes
    return dict(totals)
