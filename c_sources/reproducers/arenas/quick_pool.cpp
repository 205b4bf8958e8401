// Each step takes a buffer from an Umpire pool, and never gives it back.
#include <cuda_runtime_api.h>

#include <umpire/ResourceManager.hpp>
#include <umpire/strategy/QuickPool.hpp>

#include "../common.h"

int main(int argc, char **argv)
{
    start(argv);
    auto &manager = umpire::ResourceManager::getInstance();
    auto pool = manager.makeAllocator<umpire::strategy::QuickPool>("pool", manager.getAllocator("DEVICE"), 64 * MIB);
    for (int step = 0; step < 16; step++) {
        void *halo = pool.allocate(2 * MIB); // LEAK
        CHECK(cudaMemset(halo, step, 2 * MIB));
        if (given("fixed"))
            pool.deallocate(halo);
    }
    pool.release();
    return finish();
}
