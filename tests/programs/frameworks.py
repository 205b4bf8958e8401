"""Code that frameworks load, and the ends of CuPy's and JAX's pools."""

import os
import sys


def compiled_modules():
    import cupy

    kept = []
    for number in range(12):
        source = (
            f'__device__ char table[64 << 20];extern "C" __global__ void touch(int at) {{ table[at] += {number + 1}; }}'
        )
        kept.append(cupy.RawModule(code=source))
        kept[-1].get_function("touch")((1,), (1,), (number,))  # compiled-modules
        cupy.cuda.Device().synchronize()


def convolutions():
    import torch
    import torchvision

    model = torchvision.models.resnet18().cuda()
    optimiser = torch.optim.AdamW(model.parameters())
    for step in range(40):
        optimiser.zero_grad()
        with torch.autocast("cuda", enabled=step % 2 == 0):
            loss = model(torch.randn(16, 3, 128, 128, device="cuda")).square().mean()
        loss.backward()
        optimiser.step()
    weights = model.fc.weight.detach()
    print(torch.fft.fft2(weights).abs().max().item(), torch.linalg.svdvals(weights).max().item())


def cupy_runs_out():
    import cupy

    cupy.get_default_memory_pool().set_limit(256 << 20)
    frames = []
    while True:
        frames.append(cupy.ones(1 << 20, "f"))  # cupy-runs-out


def cupy_transforms():
    import cupy

    cupy.cuda.set_allocator(cupy.cuda.MemoryPool().malloc)
    for _ in range(50):
        field = cupy.random.rand(512, 512)
        print(abs(cupy.fft.fft2(field @ field)).max(), cupy.sort(field)[0, 0])


def jax_runs_out():
    os.environ["XLA_PYTHON_CLIENT_MEM_FRACTION"] = "0.01"
    import jax

    field, frames = jax.numpy.ones(1 << 22), []
    while True:
        frames.append((field * 2).block_until_ready())  # jax-runs-out


globals()[sys.argv[1].replace("-", "_")]()
