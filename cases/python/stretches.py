"""Runs one of the catalogue's loops for the benchmark, in short stretches whose times are added up.

Usage: stretches.py jax|cupy rounds=N [turns=FILE]

Runs that name one file take turns. Each stretch waits for the GPU before its turn ends.
"""

import importlib
import io
import sys
from contextlib import redirect_stdout

from turns import Turns, sharing

STEPS_IN_A_TURN = {"jax": 500, "cupy": 2500}
"""About 30 ms of each loop."""


def seconds_of(framework: str, steps: int) -> float:
    # Imported only now, since the other runs must wait for that too.
    loop = importlib.import_module(f"{framework}_loop")
    with redirect_stdout(io.StringIO()) as printed:
        loop.main([f"rounds={steps}"])
    return float(printed.getvalue().removeprefix("seconds: "))


def time_steps(framework: str, steps: int, turns: Turns) -> float:
    seconds_of(framework, 1)  # the framework starts its threads now, or they would be bound to the shared core too
    seconds, stretch = 0.0, STEPS_IN_A_TURN[framework]
    with turns.timed():
        for done in range(0, steps, stretch):
            seconds += seconds_of(framework, min(stretch, steps - done))
            turns.give_way()
    return seconds


def main(framework: str, *words: str) -> None:
    settings = dict(word.split("=", 1) for word in words)
    with sharing(settings.get("turns")) as turns:
        print(f"seconds: {time_steps(framework, int(settings['rounds']), turns):f}")


if __name__ == "__main__":
    main(*sys.argv[1:])
