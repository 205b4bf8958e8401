"""Code that frameworks load: for the program, without end, or once for themselves."""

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


globals()[sys.argv[1].replace("-", "_")]()
