/* Device memory from OpenACC's library routines is never given back. Unmapping data does not free
 * the block behind it, and neither does shutting the runtime down. */
#include <cuda.h>
#include <openacc.h>

#include "../common.h"

int main(int argc, char **argv)
{
    const size_t bytes = 64 * MIB;
    void *host = calloc(bytes, 1), *block;
    CHECK(!host);
    arguments = argv;
    acc_init(acc_device_nvidia);
    free_at_start = free_bytes();
    if (given("copyin"))
        block = acc_copyin(host, bytes); /* LEAK */
    else
        block = acc_malloc(bytes); /* LEAK */
    CHECK(!block);
    if (given("map")) {
        acc_map_data(host, block, bytes);
        acc_unmap_data(host);
    }
    if (given("fixed") && given("copyin"))
        acc_delete(host, bytes);
    else if (given("fixed"))
        acc_free(block);
    finish();
    if (given("shutdown"))
        acc_shutdown(acc_device_nvidia);
    return 0;
}
