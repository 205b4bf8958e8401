"""Runs passes side by side, within the GPU's free memory."""

import os
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass

MOST_SLOTS_BY_DEFAULT = 12
"""Beyond this, programs only wait longer for the driver."""


def default_slots() -> int:
    return min(len(os.sched_getaffinity(0)), MOST_SLOTS_BY_DEFAULT)


@dataclass(frozen=True)
class Task:
    run: Callable[[], None]
    memory_bytes: int
    processes: int = 1
    alone: bool = False
    starts_slowly: bool = False
    """It spends seconds on imports before it uses the GPU."""


def _rank_in_queue(task: Task) -> tuple[int, ...]:
    """What takes long, or is hard to fit, goes first. What needs the whole GPU goes last."""
    return task.alone, not task.starts_slowly, -task.processes, -task.memory_bytes


class _Pool:
    def __init__(self, tasks: Sequence[Task], slots: int, memory_bytes: int) -> None:
        self.waiting = sorted(tasks, key=_rank_in_queue)
        self.running: list[Task] = []
        self.errors: list[BaseException] = []
        self.changed = threading.Condition()
        self._slots, self._memory = slots, memory_bytes

    def _fits(self, task: Task) -> bool:
        together = [*self.running, task]
        return not self.running or (
            not any(each.alone for each in together)
            and sum(each.processes for each in together) <= self._slots
            and sum(each.memory_bytes for each in together) <= self._memory
        )

    def _next_to_start(self) -> int | None:
        """The driver makes one context at a time, which bounds the whole run. So that it never stands idle,
        slow starters get only half of the slots while other tasks wait."""
        has_its_share = 2 * sum(task.processes for task in self.running if task.starts_slowly) >= self._slots
        places = sorted(range(len(self.waiting)), key=lambda i: has_its_share and self.waiting[i].starts_slowly)
        return next((i for i in places if self._fits(self.waiting[i])), None)

    def _take(self) -> Task | None:
        with self.changed:
            while self.waiting and not self.errors:
                if (index := self._next_to_start()) is not None:
                    self.running.append(self.waiting.pop(index))
                    return self.running[-1]
                self.changed.wait()
        return None

    def work(self) -> None:
        while task := self._take():
            try:
                task.run()
            except BaseException as error:
                self.errors.append(error)
            with self.changed:
                self.running.remove(task)
                self.changed.notify_all()


def run_all(tasks: Sequence[Task], slots: int, memory_bytes: int) -> None:
    """A task too large to share the GPU runs alone. The first error is raised once the rest have ended."""
    pool = _Pool(tasks, slots, memory_bytes)
    workers = [threading.Thread(target=pool.work) for _ in range(min(slots, len(tasks)))]
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join()
    if pool.errors:
        raise pool.errors[0]
