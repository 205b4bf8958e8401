"""On a GPU host: run a leakcov command, or anything that runs several, with CUPTI watching the stand-in.

    python tests/oracle/check.py leakcov run

It fails if any hooked driver call went round the stand-in. Tools' passes are not watched.
"""

import os
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[2]))
from harness.build.toolkit import find_toolkit


def build(target):
    toolkit = find_toolkit()
    includes = [f"-I{toolkit.include(name)}" for name in ("cuda.h", "cupti.h", "crt/host_defines.h")]
    source, cupti = Path(__file__).with_name("oracle.c"), toolkit.cupti
    linking = [cupti, f"-Wl,-rpath,{cupti.parent}", "-ldl"]
    subprocess.run(["cc", "-D_GNU_SOURCE", "-shared", "-fPIC", *includes, source, *linking, "-o", target], check=True)


def main(command):
    with tempfile.TemporaryDirectory() as folder:
        oracle, log = Path(folder, "oracle.so"), Path(folder, "log")
        build(oracle)
        log.touch()
        subprocess.run(command, env=os.environ | {"CUDA_INJECTION64_PATH": oracle, "ORACLE_LOG": log}, check=False)
        lines = [line.split(maxsplit=2) for line in log.read_text().splitlines()]
    words = Counter(word for word, _, _ in lines)
    calls = {call for word, call, _ in lines if word == "seen"}
    missed = Counter(f"{call} in {program}" for word, call, program in lines if word == "missed")
    print(f"{words['process']} processes made {len(calls)} different hooked calls; {words['unattached']} unwatched")
    print("".join(f"missed {what}, {count} times\n" for what, count in missed.most_common()) or "none was missed")
    return bool(missed) or not calls


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
