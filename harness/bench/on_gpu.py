"""The probe's cost, beside the plain run and the tool."""

import itertools
import os
import re
import shlex
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from statistics import median
from typing import NamedTuple

from .. import assets
from ..build.compilers import Choices, find_program
from ..build.probe import build_probe
from ..build.programs import Builder
from ..model import places
from ..model.cases import Case, Need
from ..model.errors import LeakcovError, MissingError
from ..model.machine import ToolBuild
from ..model.records import Capture
from ..model.results import Report
from ..model.units import size
from ..record.launching import launchers
from ..record.launching.launch import Launches
from ..record.system import machine
from ..record.system.tools import identify, tool_command
from ..record.wrapper.attach import probe_environment
from ..report.markdown import table
from ..runner.messages import tell
from ..runner.passes import Passes, Plan, plan_case
from ..runner.publish import interruptible
from ..runner.requests import build_folder_at
from ..store.files import read_json
from ..store.merge import read_run
from ..store.runs import RankFolder, RunFolder
from .request import BenchRequest
from .timing import leakcov, timed


class Workload(NamedTuple):
    words: str
    script: str | None = None
    """In cases/python. The others are modes of one CUDA program."""
    needs: tuple[Need, ...] = ()
    thinned: int = 1
    """Under the tool it is so slow that one round in this many is run, and the time scaled."""
    takes_turns: bool = False
    """The runs that are compared start together, and share a core by cases/python/turns.py."""


WORKLOADS = {
    "Long kernels": Workload("kernels rounds=2000"),
    "A PyTorch training loop": Workload("torch rounds=3000", "training.py", ("torch",), 150),
    "Text generation": Workload("generate rounds=32", "generate.py", ("torch", "transformers"), 32, True),
    "A JAX training loop": Workload("jax rounds=20000", "stretches.py", ("jax",), 200, True),
    "A CuPy loop": Workload("cupy rounds=150000", "stretches.py", ("cupy",), 100, True),
    "200,000 empty launches": Workload("launches rounds=200000"),
    "3,000 `cudaMalloc`/`cudaFree` pairs": Workload("malloc rounds=3000"),
    "200,000 async pairs, 1 thread": Workload("async rounds=200000"),
    "200,000 async pairs, 8 threads": Workload("async rounds=200000 threads=8"),
}
FOOTPRINTS = {
    "1 million async pairs": Workload("async rounds=1000000"),
    "10 million async pairs": Workload("async rounds=10000000"),
    "10,000 steps in CuPy's pool": Workload("cupy rounds=10000", "cupy_loop.py", ("cupy",)),
    "1 million steps in CuPy's pool": Workload("cupy rounds=1000000", "cupy_loop.py", ("cupy",)),
    "100,000 blocks live": Workload("live rounds=100000"),
    "1 million blocks live": Workload("live rounds=1000000"),
}


def _sees_a_pool(capture: Capture) -> bool:
    return any(pool.warning == "none" and pool.counter is not None for pool in capture.pools)


class _Bench:
    def __init__(self, request: BenchRequest, work: Path, launches: Launches) -> None:
        self.environment = machine.describe({})
        if self.environment.no_gpu:
            raise MissingError(f"needs a GPU: {self.environment.no_gpu}")
        self.build = build_folder_at(request.build_folder)
        self.builder = Builder(self.build, Choices(), False, self.environment.architecture.removeprefix("sm_"))
        self.passes = Passes(RunFolder(work), launches, build_probe(self.build, Choices()), timeout=600)
        self.tool = identify(request.tool)
        self._numbers = itertools.count()

    def plan(self, workload: Workload, *more: str) -> Plan:
        script = workload.script
        source = places.CASES / "python" / script if script else places.REPRODUCERS / "bench/workloads.cu"
        entry = assets.Entry(
            Case("bench", "", source.name, (*workload.words.split(), *more), needs=workload.needs), source
        )
        return plan_case(entry, self.builder.program(entry))

    def once(self, plan: Plan, how: str, tool: ToolBuild | None = None) -> RankFolder:
        name = f"{how}-{next(self._numbers)}"
        order = self.passes.order(plan, name, tool)
        order.probe = None if how in ("plain", "tool") else order.probe
        order.environment = order.environment | ({"LEAKCOV_IDLE": "1"} if how == "idle" else {})
        self.passes.launches.run(order, None)
        if self.passes.launches.interrupted:
            raise KeyboardInterrupt
        folder = self.passes.folder.rank(plan.job, name, 0)
        record = folder.read()
        # A tool that crashes in its leak check, after the loop has been timed, still gave a time.
        if record is None or not (record.succeeded or (tool and "seconds: " in folder.output.read_text())):
            raise LeakcovError(f"{shlex.join(plan.job.command)} failed in its {how} run")
        if how == "probe" and not any(p.status == "attached" and p.sites for p in folder.read_processes(record)):
            raise LeakcovError("the probe did not attach, so there is nothing to time")
        is_python = plan.job.case and plan.job.case.needs
        if how == "probe" and is_python and not any(map(_sees_a_pool, folder.read_processes(record))):
            raise LeakcovError("the probe did not see into the framework's pool, so its hooks were not timed")
        return folder

    def seconds(self, plan: Plan, how: str, tool: ToolBuild | None = None) -> float:
        return float(re.findall(r"seconds: ([\d.]+)", self.once(plan, how, tool).output.read_text())[-1])


def _under_tool(bench: _Bench, workload: Workload, repeats: int, plain: float) -> str:
    """A workload that fails under the tool still has its other figures."""
    if bench.tool.problem:
        return "not found"
    rounds = int(workload.words.split("rounds=")[1].split()[0]) // workload.thinned
    plan = bench.plan(workload, f"rounds={rounds}")
    try:
        seconds = workload.thinned * median(bench.seconds(plan, "tool", bench.tool) for _ in range(repeats))
    except LeakcovError:
        return "failed"
    return f"{seconds / plain:.2f}x"


def _one_round(bench: _Bench, workload: Workload, runs: dict[str, tuple[Plan, str]]) -> dict[str, float]:
    """Its times are told at once, so that a benchmark that is cut short still gives what it had."""
    with ThreadPoolExecutor(len(runs) if workload.takes_turns else 1) as pool:
        times = dict(zip(runs, pool.map(lambda run: bench.seconds(*run), runs.values()), strict=True))
    tell(f"{workload.words}: {', '.join(f'{name} {seconds:.3f} s' for name, seconds in times.items())}")
    return times


def _cells(bench: _Bench, workload: Workload, request: BenchRequest) -> list[str]:
    turns = [f"turns={bench.passes.folder.path / 'turns'}"] if workload.takes_turns else []
    plan = bench.plan(workload, *turns)
    runs = {"plain": (plan, "plain"), "probe": (plan, "probe")}
    if not workload.script:
        runs["idle"] = plan, "idle"
    if "torch" in workload.needs:
        runs["recorder"] = bench.plan(workload, "history", *turns), "plain"
    # Interleaved, so that a drift in the machine's speed falls on all alike.
    rounds = [_one_round(bench, workload, runs) for _ in range(request.repeats)]
    medians = {name: median(times[name] / times["plain"] for times in rounds) for name in runs}
    plain = median(times["plain"] for times in rounds)
    alone = sorted(times["plain"] / plain for times in rounds)
    ratios = [f"{medians[name]:.2f}x" if name in medians else "" for name in ("idle", "probe", "recorder")]
    under_tool = _under_tool(bench, workload, request.tool_repeats, plain)
    return [f"{plain:.3f} s", f"{alone[0]:.2f}x to {alone[-1]:.2f}x", *ratios, under_tool]


def _chosen(workloads: dict[str, Workload], request: BenchRequest) -> dict[str, Workload]:
    texts = request.texts or [""]
    return {name: each for name, each in workloads.items() if any(text in f"{name} {each.words}" for text in texts)}


@contextmanager
def _interruptible_bench(request: BenchRequest, work: Path) -> Iterator[_Bench]:
    with interruptible() as launches:
        yield _Bench(request, work, launches)


def workloads(request: BenchRequest, work: Path) -> str:
    rows = []
    with _interruptible_bench(request, work) as bench:
        header = ["Workload", "Plain", "Its range", "Idle stand-in", "Probe", "PyTorch's recorder", bench.tool.label]
        for name, workload in _chosen(WORKLOADS, request).items():
            try:
                rows.append([name, *_cells(bench, workload, request)])
            except MissingError as error:
                rows.append([name, str(error), *[""] * (len(header) - 2)])
    return f"{bench.environment.summary}\n\n{table(header, rows)}"


def startup(request: BenchRequest, work: Path) -> str:
    bench = _Bench(request, work, Launches())
    program = bench.plan(Workload("launches rounds=1")).job.command
    commands = {
        "Plain": program,
        "`leakcov audit`": leakcov("audit", "--build-dir", bench.build, "--out", work / "out", "--", *program),
    }
    if not bench.tool.problem:
        commands[bench.tool.label] = tool_command(bench.tool, work / "log", program)
    rounds = [[timed(command) for command in commands.values()] for _ in range(request.repeats)]
    if any(usage.status for usages in rounds for usage in usages):
        raise LeakcovError("a start-up run failed")
    times = [median(usage.seconds for usage in usages) for usages in zip(*rounds, strict=True)]
    rows = ([name, f"{taken:.2f} s", f"{taken - times[0]:+.2f} s"] for name, taken in zip(commands, times, strict=True))
    return table(["A minimal program", "Whole command", "Added"], rows)


def memory(request: BenchRequest, work: Path) -> str:
    rows = []
    with _interruptible_bench(request, work) as bench:
        for name, workload in _chosen(FOOTPRINTS, request).items():
            try:
                folder = bench.once(bench.plan(workload), "probe")
            except MissingError as error:
                rows.append([name, str(error), ""])
                continue
            record = folder.read()
            assert record is not None
            rows.append([name, size(folder.read_processes(record)[0].scratch_bytes), f"{record.seconds:.1f} s"])
    return table(["Workload", "The probe's memory", "Whole program"], rows)


def _serial_script(bench: _Bench, run: RunFolder, work: Path) -> list[str]:
    """The programs' own commands, once with the probe and once under the tool, with no wrapper and no judging."""
    entries = assets.load_catalogue()
    lines = []
    for job in read_run(run).jobs:
        if not job.case or job.skipped or job.error:
            continue
        plan = plan_case(entries[job.id], bench.builder.program(entries[job.id]))
        mpirun = launchers.mpirun(find_program("mpirun"), job.world_size) if "mpi" in job.case.needs else None
        probed = probe_environment(bench.passes.order(plan, "", None), Path(bench.passes.probe), work, {})
        for extra, command in ((probed, job.command), ({}, tool_command(bench.tool, work / "log", job.command))):
            settings = plan.environment | extra | (mpirun.environment if mpirun else {})
            lines.append(
                shlex.join(["env", *map("=".join, settings.items()), *(mpirun.prefix if mpirun else []), *command])
            )
    return lines


def catalogue(request: BenchRequest, work: Path) -> str:
    bench = _Bench(request, work, Launches())
    if bench.tool.problem:
        raise MissingError(bench.tool.problem)
    selection = [word for text in request.texts for word in ("-k", text)]
    bench.builder.build_all(assets.load_catalogue().matching(request.texts), lambda _: None)
    parallel = timed(
        leakcov("run", *selection, "--tool", bench.tool.path, "--build-dir", bench.build, "--out", work / "out")
    )
    results = read_json(work / "out/report.json", Report).results
    lines = _serial_script(bench, RunFolder(work / "out"), work)
    (work / "serial.sh").write_text("\n".join(lines) + "\n")
    serial = timed(["sh", str(work / "serial.sh")])
    rows = [
        [f"A shell loop over its {len(lines)} commands", f"{serial.seconds:.0f} s", "1"],
        [
            f"`leakcov run` on {len(os.sched_getaffinity(0))} cores, with its reports",
            f"{parallel.seconds:.0f} s",
            f"{parallel.seconds / serial.seconds:.2f}",
        ],
    ]
    return table([f"The catalogue, {len(results)} results", "Time", "Ratio"], rows)
