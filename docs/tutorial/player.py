"""Plays 200 frames of video: each is decoded on the GPU, and copied to the screen."""

import time

from cuda.bindings import driver as cuda

FRAME_BYTES = 8 << 20


def checked(result):
    status, *values = result
    assert status == cuda.CUresult.CUDA_SUCCESS, status
    return values[0] if values else None


def decode(number):
    frame = checked(cuda.cuMemAlloc(FRAME_BYTES))
    checked(cuda.cuMemsetD8(frame, number, FRAME_BYTES))
    return frame


def play(screen):
    frames = []
    for number in range(200):
        frames.append(decode(number))
        checked(cuda.cuMemcpyDtoD(screen, frames[-1], FRAME_BYTES))
        time.sleep(0.01)
    for frame in frames:
        checked(cuda.cuMemFree(frame))


checked(cuda.cuInit(0))
checked(cuda.cuCtxSetCurrent(checked(cuda.cuDevicePrimaryCtxRetain(0))))
screen = checked(cuda.cuMemAlloc(FRAME_BYTES))
play(screen)
checked(cuda.cuMemFree(screen))
