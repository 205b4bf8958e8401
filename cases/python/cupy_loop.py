"""A CuPy loop. With "keep" it stores each result; with "raw" it loses a block outside the pool.

With "thread" the loop runs on a second thread.
"""

import sys
import threading
import time

import cupy

RESULTS: list[object] = []


def main(words: list[str]) -> None:
    field = cupy.ones(1 << 20, dtype=cupy.float32)
    steps = next((int(word[7:]) for word in reversed(words) if word.startswith("rounds=")), 100)
    began = 0.0
    for step in range(steps + 1):
        if step == 1:
            began = time.perf_counter()
        result = field * 2  # LEAK
        if "keep" in words:
            RESULTS.append(result)
    if "raw" in words:
        cupy.cuda.runtime.malloc(64 << 20)  # LEAK
    cupy.cuda.Device().synchronize()
    print(f"seconds: {time.perf_counter() - began:f}")


if __name__ == "__main__":
    if "thread" in sys.argv:
        worker = threading.Thread(target=main, args=[sys.argv[1:]])
        worker.start()
        worker.join()
    else:
        main(sys.argv[1:])
