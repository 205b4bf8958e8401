/* 20,000 events are never destroyed. They are handles that hold no device memory. */
#include <cuda_runtime_api.h>

#include "../common.h"

int main(int argc, char **argv)
{
    start(argv);
    for (int i = 0; i < 20000; i++) {
        cudaEvent_t event;
        CHECK(cudaEventCreate(&event)); /* LEAK */
    }
    return finish();
}
