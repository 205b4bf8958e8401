"""Finds a process that uses the GPU without the probe, as one under `env -i` does.

Such a process tells nobody, so it has to be caught alive. Starting CUDA takes longer than the time between two looks.
A look is cheap: it reads the memory map only of a process that has not yet been found with the probe in it.
"""

import os

from ...model.places import REDIRECTOR
from .procfs import head_of, maps_of, name_of, parent_of


class BypassDetector:
    def __init__(self) -> None:
        self._ours: set[int] = set()
        self._strangers = {0}
        self._newest_pid = b""
        self._probed: dict[int, bytes] = {}
        """For each process that has the probe, its auxiliary vector, which changes when it starts another program."""

    def _notice_new_processes(self) -> None:
        newest = head_of("/proc/loadavg").rpartition(b" ")[2].strip()
        if newest == self._newest_pid and newest.strip(b"0"):  # some sandboxes always say 0
            return
        self._newest_pid = newest
        alive = {0, *(int(name) for name in os.listdir("/proc") if name.isdecimal())}  # noqa: PTH208
        self._ours = self._ours & alive | {os.getpid()}
        self._strangers &= alive
        self._probed = {pid: vector for pid, vector in self._probed.items() if pid in alive}
        for pid in sorted(alive - self._ours - self._strangers):
            parent = parent_of(pid)
            if parent in self._ours:
                self._ours.add(pid)
            elif parent in self._strangers:
                self._strangers.add(pid)

    def _bypasses(self, pid: int) -> bool:
        vector = head_of(f"/proc/{pid}/auxv")
        if self._probed.get(pid) == vector:
            return False
        maps = maps_of(pid)
        if REDIRECTOR.encode() in maps:
            self._probed[pid] = vector
            return False
        return b"/dev/nvidia" in maps and b"/libcuda.so" in maps

    def look(self) -> str | None:
        self._notice_new_processes()
        for pid in filter(self._bypasses, self._ours - {os.getpid()}):
            return f"process {pid} ({name_of(pid)}) used the GPU without the probe: its environment had been cleared"
        return None
