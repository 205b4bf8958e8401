"""On a GPU host: build and audit each program of answers.toml, and pack the runs as one archive.

    python tests/programs/record.py tests/programs/runs.tar.xz [PROGRAM]...

It needs nvcc, pytest, PyTorch, torchvision, Lightning, transformers, JAX, Flax and CuPy.
cuDNN and NCCL are taken from PyTorch's wheels.
"""

import subprocess
import sys
import sysconfig
import tarfile
import tempfile
import tomllib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

HERE = Path(__file__).resolve().parent
LEAKCOV = [sys.executable, HERE.parents[1] / "harness/__main__.py"]
WHEELS = [Path(sysconfig.get_path("purelib"), "nvidia", name) for name in ("cudnn", "nccl", "cu13")]
LIBRARIES = ["libcublas.so.13", "libcudnn.so.9", "libcufft.so.12", "libcusolver.so.12", "libnccl.so.2"]


def build(work, name):
    if name == "suite":  # the shape's name follows, and pytest needs somewhere to put it
        return [
            sys.executable,
            "-m",
            "pytest",
            "-q",
            "-p",
            "no:cacheprovider",
            "-Wdefault",
            HERE / "suite.py",
            "--junit-prefix",
        ]
    if (HERE / f"{name}.py").exists():
        return [sys.executable, HERE / f"{name}.py"]
    if name == "libtorch":
        torch = Path(sysconfig.get_path("purelib"), "torch")
        paths = [f"-I{torch}/include", f"-L{torch}/lib", f"-Wl,-rpath,{torch}/lib", "-Wl,--no-as-needed"]
        libraries = ["-ltorch_cpu", "-ltorch_cuda", "-lc10"]
        subprocess.run(
            ["g++", "-gdwarf-4", "-std=c++20", HERE / "libtorch.cpp", "-o", work / name, *paths, *libraries], check=True
        )
        return [work / name]
    paths = [word for w in WHEELS for word in (f"-I{w}/include", f"-L{w}/lib", f"-Xlinker=-rpath={w}/lib")]
    more = [*paths, *(f"-l:{library}" for library in LIBRARIES)] if name == "libraries" else []
    flags = ["-g", "-Xcompiler=-gdwarf-4", "-arch=native", "-lcuda"]
    subprocess.run(["nvcc", HERE / f"{name}.cu", "-o", work / name, *flags, *more], check=True)
    return [work / name]


def audit(work, built, shape, answer):
    program = built.result()
    run, options = work / "runs" / shape, answer.get("options", ["--no-tool"])
    done = subprocess.run(
        [*LEAKCOV, "audit", "--out", run, *options, "--", *program, shape], capture_output=True, check=False
    )
    subprocess.run([*LEAKCOV, "report", run, "--out", run, "--pack", run / "packed"], capture_output=True, check=False)
    with tarfile.open(run / "packed") as packed:
        packed.extractall(work / "packed" / shape, filter="data")
    if done.returncode != answer["status"]:
        print(done.stderr.decode(errors="replace")[-1500:])
    print("right" if done.returncode == answer["status"] else "WRONG", shape, done.returncode, flush=True)


def main(target, *only):
    answers = tomllib.loads((HERE / "answers.toml").read_text())
    answers = {name: answers[name] for name in only or answers}
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(12) as pool:
        work = Path(folder)
        builds = {name: pool.submit(build, work, name) for name in answers}
        audits = [
            pool.submit(audit, work, builds[name], shape, answer)
            for name, shapes in sorted(answers.items(), key=lambda item: not (HERE / f"{item[0]}.py").exists())
            for shape, answer in shapes.items()
        ]
        for each in audits:
            each.result()
        with tarfile.open(target, "w:xz") as archive:
            archive.add(work / "packed", ".", filter=lambda member: member.replace(uname="", gname="", deep=False))


if __name__ == "__main__":
    main(*sys.argv[1:])
