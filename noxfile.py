"""Sessions over the leakcov command. Arguments after `--` go to that command."""

import argparse
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import nox

nox.options.sessions = ["tests", "lint"]
nox.options.reuse_venv = "yes"  # a compute node has no network to build an environment with

ROOT = Path(__file__).resolve().parent
PROJECT = nox.project.load_toml(ROOT / "pyproject.toml")["project"]
EXTRAS = PROJECT["optional-dependencies"]
QUICK_TESTS = "tests/memory", "tests/judge", "tests/growth"
CLANG_FORMAT = "clang-format-19"
SUPPLIES = {"toolkit": {"nvcc"}, "sanitizer": {"compute-sanitizer"}, "mpi": {"mpicc", "mpirun"}}


def python(session: nox.Session) -> str:
    return sys.executable if session.venv_backend == "none" else str(Path(session.bin, "python"))


def install(session: nox.Session, *requirements: str) -> None:
    """Once for each environment, so that later runs need no network."""
    if session.venv_backend == "none":
        return
    listing = Path(session.virtualenv.location, "installed.txt")
    done = listing.read_text().splitlines() if listing.exists() else []
    if missing := [requirement for requirement in requirements if requirement not in done]:
        session.install(*missing)
        listing.write_text("\n".join([*done, *missing]))


def environment() -> dict[str, str]:
    """The caller's own, without the session's folder on PATH."""
    return {"LEAKCOV_BUILD_DIR": str(ROOT / "build"), **os.environ}


def command(session: nox.Session, *words: str) -> list[str]:
    return [python(session), str(ROOT / "harness/__main__.py"), *words]


def toolkit_for(driver_cuda: str | None) -> list[str]:
    """The pinned toolkit, unless the driver is too old for it. Then the newest that the driver runs."""
    major, minor = map(int, (driver_cuda or "13.0").split("."))
    pinned: list[str] = EXTRAS["toolkit"]
    return pinned if major >= 13 else [f"cuda-toolkit[nvcc,cudart,cccl,nvtx]>={major},<{major}.{minor + 1}"]


def prepare(session: nox.Session, *extras: str) -> set[str]:
    """Install from PyPI what the system lacks, and return the parts that it was missing."""
    install(session, *PROJECT["dependencies"])
    said = subprocess.run(command(session, "doctor", "--json"), capture_output=True, text=True, check=False)
    if not said.stdout:
        session.error(f"leakcov cannot start: {said.stderr.strip()}")
    parts = {part["name"]: part for part in json.loads(said.stdout)}
    missing = {name for name, part in parts.items() if not part["found"]}
    wanted = EXTRAS | {"toolkit": toolkit_for(None if "driver-cuda" in missing else parts["driver-cuda"]["detail"])}
    for extra in extras:
        prebuilt = extra == "toolkit" and session.name != "build" and (ROOT / "build/probe").exists()
        if SUPPLIES[extra] & missing and not prebuilt:
            try:
                install(session, *wanted[extra])
            except nox.command.CommandFailed:
                session.warn(f"could not install the {extra}; what needs it will say so")
    return missing


def leakcov(session: nox.Session, *words: str) -> int:
    """Run in the caller's folder, and return the status, which nox itself would flatten to 1."""
    session.log(f"leakcov {' '.join(words)}")
    with subprocess.Popen(command(session, *words), cwd=session.invoked_from, env=environment()) as process:
        while process.returncode is None:
            try:
                process.wait()
            except KeyboardInterrupt:
                continue  # leakcov has had the signal too, and is writing its reports
    return process.returncode


def conclude(session: nox.Session, status: int) -> None:
    if status:
        meanings = {1: "a check failed", 2: "bad usage or input", 3: "something could not be checked"}
        session.error(f"leakcov exited with {status}: {meanings.get(status, 'it was killed')}")


def has_build_errors(session: nox.Session, words: list[str]) -> bool:
    """With no GPU, a case that compiles is skipped, and only one that does not is inconclusive."""
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    parser.add_argument("--out", default=f"leakcov-out/{session.name}")
    report = Path(session.invoked_from, parser.parse_known_args(words)[0].out, "report.json")
    return any(result["finding"] == "inconclusive" for result in json.loads(report.read_bytes())["results"])


def run_cases(session: nox.Session, *defaults: str) -> None:
    words = [word for word in session.posargs if word != "--require-gpu"]
    no_gpu = "gpu" in prepare(session, "toolkit", "sanitizer", "mpi")
    status = leakcov(session, "run", "--out", f"leakcov-out/{session.name}", *defaults, *words)
    if not no_gpu or status == 2:
        conclude(session, status)
        return
    if has_build_errors(session, words):
        session.error("a reproducer does not compile")
    session.warn("There is no GPU, so nothing ran. What follows is the shipped recording, judged afresh.")
    leakcov(session, "report", "--recorded", "--out", "leakcov-out/recording")
    if "--require-gpu" in session.posargs or os.environ.get("CI", "").lower() not in ("", "0", "false"):
        session.error("no GPU, and one is required (CI is set, or --require-gpu was given)")
    session.skip("no GPU: nothing was checked on this machine")


@nox.session
def sanitizer(session: nox.Session) -> None:
    """Run the cases under every leak checker found, and flag the misses."""
    run_cases(session)


@nox.session
def mpi(session: nox.Session) -> None:
    """Run the MPI cases, at 2 and 4 ranks unless told otherwise."""
    chosen = any(word.startswith(("--ranks", "--launcher")) for word in session.posargs)
    run_cases(session, *([] if chosen else ["--ranks", "2", "--ranks", "4"]))


@nox.session
def audit(session: nox.Session) -> None:
    """Audit a program: nox -s audit -- [OPTION... --] ./app ARG..."""
    own = session.posargs[: session.posargs.index("--")] if "--" in session.posargs else []
    wants_a_tool = any(word.startswith(("--tool", "--variant", "--between", "--pass")) for word in own)
    prepare(session, *(["toolkit", "sanitizer"] if wants_a_tool else []))
    conclude(session, leakcov(session, "audit", *session.posargs))


@nox.session
def build(session: nox.Session) -> None:
    """Build everything into build/, for a machine that may have no network and no compiler."""
    prepare(session, "toolkit", "sanitizer", "mpi")
    if session.venv_backend != "none":
        here = Path(session.virtualenv.location)
        for name in ("sanitizer", "mpi", "audit", "evidence", "bench"):  # they can then reuse this environment
            if not os.path.lexists(here.with_name(name)):
                here.with_name(name).symlink_to(here.name)
    conclude(session, leakcov(session, "build", *session.posargs))


@nox.session
def versions(session: nox.Session) -> None:
    """Fetch every release of compute-sanitizer that conda-forge and PyPI have into build/tools."""
    prepare(session)
    conclude(session, leakcov(session, "versions", *session.posargs))


@nox.session
def evidence(session: nox.Session) -> None:
    """Write bug reports from the last `sanitizer` run, or from the recording if nothing has run here."""
    prepare(session)
    last = Path(session.invoked_from, "leakcov-out/sanitizer")
    default = [str(last)] if (last / "records").exists() else ["--recorded"]
    conclude(session, leakcov(session, "evidence", *(session.posargs or default)))


@nox.session
def bench(session: nox.Session) -> None:
    """Time workloads alone, under the probe and under compute-sanitizer."""
    prepare(session, "toolkit", "sanitizer")
    conclude(session, leakcov(session, "bench", *session.posargs))


@nox.session
def quick(session: nox.Session) -> None:
    """Run the tests of the judge and of the probe's rules, in under a minute."""
    install(session, *PROJECT["dependencies"], "hypothesis", "pytest", "pytest-xdist")
    prepare(session, "toolkit")
    session.run(python(session), "-m", "pytest", "-n", "auto", *QUICK_TESTS, *session.posargs, external=True)


@nox.session
def tests(session: nox.Session) -> None:
    """Run all the tests, which need no GPU."""
    install(session, *EXTRAS["test"], "build")
    prepare(session, "toolkit", "mpi")
    workers = min(2 * len(os.sched_getaffinity(0)), 8)  # many tests only wait, for Slurm or for a time-out
    session.run(
        python(session), "-m", "pytest", "-n", str(workers), "--dist", "worksteal", *session.posargs, external=True
    )


@nox.session
def upstream(session: nox.Session) -> None:
    """Hold the probe's hooks against the oldest and newest PyTorch, and the newest cuda.h. It downloads 3 GB."""
    install(session, *PROJECT["dependencies"], *EXTRAS["toolkit"], "hypothesis", "pytest")
    session.run(python(session), "-m", "pytest", "tests/upstream", *session.posargs, external=True)


@nox.session
def lint(session: nox.Session) -> None:
    """Run ruff on all Python, mypy on the source, import-linter on the layers, and clang-format on C and CUDA."""
    install(session, *PROJECT["dependencies"], *EXTRAS["lint"])
    for words in (("ruff", "check", "."), ("ruff", "format", "--check", "."), ("mypy",)):
        session.run(python(session), "-m", *words, external=True)
    session.run(str(Path(python(session)).with_name("lint-imports")), "--no-cache", external=True)
    if not shutil.which(CLANG_FORMAT):
        session.error(f"needs {CLANG_FORMAT}, from apt or from conda-forge")
    files = (path for folder in ("c_sources", "tests") for path in (ROOT / folder).rglob("*"))
    sources = sorted(
        str(path.relative_to(ROOT)) for path in files if path.suffix in (".c", ".h", ".cu", ".cpp", ".hpp")
    )
    session.run(CLANG_FORMAT, "--dry-run", "--Werror", *sources, external=True, log=False)
