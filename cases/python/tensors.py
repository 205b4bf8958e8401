"""PyTorch under each of its allocators. One large tensor warms the pool, so that the pool never grows again.

With "keep" each step's result is stored. With "graph" each step captures a CUDA graph of its own.
"""

import os
import sys

SETTINGS = {
    "expandable": {"PYTORCH_CUDA_ALLOC_CONF": "expandable_segments:True"},
    "async": {"PYTORCH_CUDA_ALLOC_CONF": "backend:cudaMallocAsync"},
    "uncached": {"PYTORCH_NO_CUDA_MEMORY_CACHING": "1"},
}
RESULTS: list[object] = []


def main(words: list[str]) -> None:
    for word in words:
        os.environ.update(SETTINGS.get(word, {}))
    import torch

    torch.ones(256 << 20, dtype=torch.uint8, device="cuda")
    field = torch.ones(1 << 20, device="cuda")
    for _ in range(32):
        if "graph" in words:
            graph = torch.cuda.CUDAGraph()
            with torch.cuda.graph(graph):
                result = field * 2  # LEAK
            graph.replay()
        else:
            result = field * 2  # LEAK
        torch.cuda.synchronize()
        if "keep" in words:
            RESULTS.append(result)
    print(f"PyTorch counts {torch.cuda.memory_allocated()} bytes")


if __name__ == "__main__":
    main(sys.argv[1:])
