"""A loop inside an RMM pool that never has to grow, or with "arena" an arena. With "keep" it stores each buffer."""

import sys

import rmm

BUFFERS: list[object] = []


def main(words: list[str]) -> None:
    resource = rmm.mr.ArenaMemoryResource if "arena" in words else rmm.mr.PoolMemoryResource
    rmm.mr.set_current_device_resource(resource(rmm.mr.CudaMemoryResource(), 256 << 20))
    data = bytes(2 << 20)
    for _ in range(50):
        buffer = rmm.DeviceBuffer.to_device(data)  # LEAK
        if "keep" in words:
            BUFFERS.append(buffer)


if __name__ == "__main__":
    main(sys.argv[1:])
