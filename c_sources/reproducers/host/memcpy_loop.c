/* Does the driver lose host memory with each cudaMemcpy? With "leaky" the program itself loses four
 * bytes a call, which shows that growth of that size would be seen. */
#include <cuda_runtime_api.h>

#include "../common.h"

static void *volatile lost;

int main(int argc, char **argv)
{
    int value = 0;
    void *block;
    start(argv);
    bool leaky = given("leaky");
    CHECK(cudaMalloc(&block, sizeof value));
    for (int i = 0; i < 40000; i++) {
        CHECK(cudaMemcpy(block, &value, sizeof value, cudaMemcpyHostToDevice));
        if (leaky)
            lost = malloc(4); /* LEAK */
    }
    CHECK(cudaFree(block));
    return finish();
}
