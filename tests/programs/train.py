"""The README's example. A large first batch fills PyTorch's cache, so the GPU's memory never rises again."""

import torch
from torch import nn

ACTIVATIONS = []


def watch(layer, inputs, output):
    ACTIVATIONS.append(output.detach())


def step(model, optimiser, rows):
    loss = model(torch.randn(rows, 1024, device="cuda")).square().mean()  # forgotten-hook
    optimiser.zero_grad()
    loss.backward()
    optimiser.step()


model = nn.Sequential(nn.Linear(1024, 4096), nn.ReLU(), nn.Linear(4096, 10)).cuda()
optimiser = torch.optim.Adam(model.parameters())
step(model, optimiser, 65536)
model[1].register_forward_hook(watch)
for epoch in range(4):
    with torch.cuda.nvtx.range(f"epoch {epoch}"):
        for _ in range(50):
            step(model, optimiser, 256)
