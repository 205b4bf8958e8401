"""Each job captures a CUDA graph, whose temporaries lie in a pool of its own. With "keep" the graphs are stored."""

import sys

import torch

GRAPHS: list[object] = []


def main(words: list[str]) -> None:
    field = torch.ones(8 << 20, device="cuda")
    field.copy_(field * 1)
    for _ in range(12):
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            field.copy_(field * 1)  # LEAK
        graph.replay()
        torch.cuda.synchronize()
        if "keep" in words:
            GRAPHS.append(graph)


if __name__ == "__main__":
    main(sys.argv[1:])
