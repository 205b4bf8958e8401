"""The loop of jax_loop.py, for the benchmark: it runs in short stretches, and their times are added up.

Runs that name one file with turns=FILE take turns. Each stretch waits for the GPU before its turn ends.
"""

import io
import sys
from contextlib import redirect_stdout

from turns import Turns, sharing

STEPS_IN_A_TURN = 500


def seconds_of(steps: int) -> float:
    # Imported only now, since the other runs must wait for that too.
    import jax_loop

    with redirect_stdout(io.StringIO()) as printed:
        jax_loop.main([f"rounds={steps}"])
    return float(printed.getvalue().removeprefix("seconds: "))


def time_steps(steps: int, turns: Turns) -> float:
    seconds_of(1)  # JAX starts its threads now, or they would be bound to the shared core too
    seconds = 0.0
    with turns.timed():
        for done in range(0, steps, STEPS_IN_A_TURN):
            seconds += seconds_of(min(STEPS_IN_A_TURN, steps - done))
            turns.give_way()
    return seconds


def main(words: list[str]) -> None:
    settings = dict(word.split("=", 1) for word in words if "=" in word)
    with sharing(settings.get("turns")) as turns:
        print(f"seconds: {time_steps(int(settings.get('rounds', 100)), turns):f}")


if __name__ == "__main__":
    main(sys.argv[1:])
