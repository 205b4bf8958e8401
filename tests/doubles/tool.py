"""A hand-made stand-in for compute-sanitizer. It runs the program and writes a scripted log.

Its first argument is its behaviour. `honest` reports the sizes listed in TOOL_REPORTS, the
lines that the program wrote to the file `told`, and the canary's leak. `blind` reports nothing.
`deserts` crashes and leaves the program running. `floods` prints one kernel's errors for ever.
 The others fail in the way that their names say.
"""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

behaviour, *words = sys.argv[1:]
if words in (["--version"], ["--help"]):
    sys.exit(print("Version 2099.1.0.0"))
at = words.index("--log-file")
log, command = Path(words[at + 1].replace("%%", "%")), words[at + 2 :]
is_canary = "plain_leak" in command[0]
if behaviour == "silent":
    sys.exit(0)
log.write_text("========= COMPUTE-SANITIZER\n")
if behaviour == "hangs":
    time.sleep(600)
if behaviour == "floods" and not is_canary:
    error = "Invalid __local__ read of size 4 bytes", "    at shift(int)+0x70", "    by thread (0,0,0) in block (0,0,0)"
    with log.open("a", buffering=1) as file:
        while True:
            file.writelines(f"========= {line}\n" for line in error)
            time.sleep(0.0005)
first_attempt = "attempt" not in str(log)
first_canary = is_canary and first_attempt
if behaviour == "crashes" or (behaviour == "flaky" and first_canary) or (behaviour == "fragile" and not is_canary):
    os.kill(os.getpid(), signal.SIGSEGV)
if (behaviour == "deserts" and not is_canary) or (behaviour == "deserts-once" and first_attempt and not is_canary):
    subprocess.Popen(["sh", "-c", "while :; do :; done"])  # the program, spinning on its lost tool
    os.kill(os.getpid(), signal.SIGSEGV)
status = subprocess.call(command, close_fds=False)
sizes = [3 << 20] if is_canary else [int(word) for word in os.environ.get("TOOL_REPORTS", "").split()]
sizes = [] if behaviour == "blind" else sizes
lines = [f"Leaked {size:,} bytes at 0x7f0000000000" for size in sizes]
told = Path("told").read_text().splitlines() if Path("told").exists() and not is_canary else []
sizes += [int(line.split()[1]) for line in told if line.startswith("Leaked")]
lines += told
lines += ["Error: process didn't terminate successfully"] if status < 0 else []
lines += [f"LEAK SUMMARY: {sum(sizes)} bytes leaked in {len(sizes)} allocations", f"ERROR SUMMARY: {len(sizes)} errors"]
with log.open("a") as file:
    file.writelines(f"========= {line}\n" for line in lines)
sys.exit(abs(status))
