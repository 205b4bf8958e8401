"""Each request's input is pinned, and uploaded. With "keep" it is never dropped; otherwise the last few are kept."""

import sys
from collections import deque

import torch


def main(words: list[str]) -> None:
    requests: deque[torch.Tensor] = deque(maxlen=None if "keep" in words else 4)
    for number in range(64):
        pixels = torch.zeros((1 + number % 5) << 17).pin_memory()  # LEAK
        requests.append(pixels)
        pixels.to("cuda", non_blocking=True).sum().item()


if __name__ == "__main__":
    main(sys.argv[1:])
