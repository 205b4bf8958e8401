"""A PyTorch training loop. With "keep" it stores each step's output, and so grows without end.

With "history" it runs PyTorch's own recorder of allocations, for the benchmark.
"""

import sys
import time

import torch


def main(words: list[str]) -> None:
    if "history" in words:
        torch.cuda.memory._record_memory_history(max_entries=100_000)
    layers = [torch.nn.Linear(1024, 2048), torch.nn.ReLU(), torch.nn.Linear(2048, 1024)]
    model = torch.nn.Sequential(*layers).cuda()
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
    batch = torch.randn(2048, 1024, device="cuda")
    outputs = []
    steps = next((int(word[7:]) for word in reversed(words) if word.startswith("rounds=")), 100)
    began = 0.0
    for step in range(steps + 5):
        if step == 5:
            torch.cuda.synchronize()
            began = time.perf_counter()
        output = model(batch)  # LEAK
        loss = output.square().mean()
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        if "keep" in words:
            outputs.append(output)
    torch.cuda.synchronize()
    print(f"seconds: {time.perf_counter() - began:f}")


if __name__ == "__main__":
    main(sys.argv[1:])
