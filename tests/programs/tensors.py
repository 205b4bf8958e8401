"""PyTorch programs. Each warms the pool first, so that nothing shows in the pool's outer size."""

import functools
import gc
import sys
from collections import deque

import torch
from torch import nn

KEPT = []


def mlp(layers=2, width=1024):
    blocks = (part for _ in range(layers) for part in (nn.Linear(width, width, device="cuda"), nn.GELU()))
    return nn.Sequential(*blocks)


def batch(rows=256):
    return torch.randn(rows, 1024, device="cuda")


def cap(gib):
    torch.cuda.empty_cache()
    torch.cuda.set_per_process_memory_fraction(gib * 2**30 / torch.cuda.get_device_properties(0).total_memory)


def summed_losses():
    model = mlp()
    KEPT.append(0)
    for _ in range(60):
        KEPT[0] = KEPT[0] + model(batch()).mean()  # summed-losses


@functools.cache
def mask(length):
    return torch.ones(length, 1024, device="cuda")  # cached-masks


def cached_masks():
    model = mlp()
    for length in range(256, 356):
        model(batch(length) * mask(length)).mean().item()


def attempt():
    inputs = batch()  # stored-errors
    raise ValueError(inputs.sum().item())


def stored_errors():
    for _ in range(50):
        try:
            attempt()
        except ValueError as error:
            KEPT.append(error)


class Step:
    def __init__(self):
        self.itself, self.state = self, torch.zeros(1 << 18, device="cuda")  # cycles


def cycles():
    gc.disable()
    for _ in range(80):
        Step().state.sum().item()


def one_layer_of_many():
    model = mlp(layers=48)
    model[41].register_forward_hook(lambda module, inputs, output: KEPT.append(output.detach()))
    for _ in range(30):
        model(batch()).mean().backward()  # one-layer-of-many


def model_for_each_request():
    for _ in range(20):
        KEPT.append(mlp())  # model-for-each-request
        KEPT[-1](batch()).mean().item()


def local_list():
    model, outputs = mlp(), []
    with torch.no_grad():
        for _ in range(100):
            outputs.append(model(batch()))  # local-list


def compiled_gradients():
    model = mlp()
    fast = torch.compile(model)
    for _ in range(60):
        model.zero_grad()
        fast(batch()).mean().backward()  # compiled-gradients
        KEPT.append(model[0].weight.grad)


def too_deep():
    cap(1)
    mlp(layers=48)(batch(8192))  # too-deep


def in_pieces():
    cap(1)
    for _ in range(48):
        KEPT.extend([torch.empty(2 << 20, dtype=torch.uint8, device="cuda") for _ in range(10)])
    KEPT[:] = KEPT[::10]
    torch.empty(256 << 20, dtype=torch.uint8, device="cuda")  # in-pieces


def finds_its_batch_size():
    cap(1)
    model, rows = mlp(), 1 << 18
    for _ in range(30):
        try:
            model(batch(rows)).mean().backward()
        except torch.OutOfMemoryError:
            rows //= 2


def one_pass():
    KEPT.append(mlp(layers=24)(batch()))


def converted_copy():
    model = mlp(layers=24)
    KEPT.append({name: weight.half() for name, weight in model.state_dict().items()})
    train(model, steps=3)


def train(model, steps, rows=256):
    optimiser = torch.optim.AdamW(model.parameters())
    KEPT.append(optimiser)
    for _ in range(steps):
        optimiser.zero_grad()
        model(batch(rows)).mean().backward()
        optimiser.step()


def one_step():
    train(mlp(layers=24), steps=1)


def three_steps():
    train(mlp(layers=24), steps=3)


def accumulates_gradients():
    KEPT.append(mlp(layers=24))
    for _ in range(4):
        KEPT[0](batch()).mean().backward()


def checkpointed():
    from torch.utils.checkpoint import checkpoint_sequential

    model = mlp(layers=8)
    for step in range(40):
        checkpoint_sequential(model, 4, batch().requires_grad_(), use_reentrant=step % 2 == 0).mean().backward()


def recent_outputs():
    model = mlp()
    KEPT.append(deque(maxlen=32))
    with torch.no_grad():
        for _ in range(150):
            KEPT[0].append(model(batch()))


def many_streams():
    model = mlp()
    for _ in range(24):
        with torch.cuda.stream(torch.cuda.Stream()):
            model(batch()).mean().item()


def graph_trees():
    model = torch.compile(mlp(), mode="reduce-overhead")
    train(model, steps=40)


def longer_inputs():
    torch.cuda.empty_cache()
    model = mlp()
    with torch.no_grad():
        for rows in range(4096, 16384, 256):
            model(batch(rows)).mean().item()


def loader():
    data = torch.utils.data.DataLoader(torch.randn(8192, 1024), batch_size=128, num_workers=2, pin_memory=True)
    model = mlp()
    for inputs in data:
        model(inputs.cuda(non_blocking=True)).mean().backward()


torch.empty(2 << 30, dtype=torch.uint8, device="cuda")
globals()[sys.argv[1].replace("-", "_")]()
