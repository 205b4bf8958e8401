"""A numba loop, whose last frees are still queued when it ends. With "keep" it stores each copy."""

import sys

from numba import cuda

COPIES: list[object] = []


def main(words: list[str]) -> None:
    field = cuda.device_array(1 << 20, "float32")
    for _ in range(50):
        copy = cuda.device_array_like(field)  # LEAK
        copy.copy_to_device(field)
        if "keep" in words:
            COPIES.append(copy)
    cuda.synchronize()


if __name__ == "__main__":
    main(sys.argv[1:])
