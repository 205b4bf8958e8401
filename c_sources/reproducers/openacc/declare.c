/* `declare` keeps a table on the device for the life of the program, which is no leak. A work array
 * that is entered beside it does not share that lifetime, and is never taken off. */
#include <cuda.h>
#include <openacc.h>

#include "../common.h"

enum { ENTRIES = 1 << 20 };

float table[ENTRIES];
#pragma acc declare create(table)

int main(int argc, char **argv)
{
    const size_t count = 16 * MIB;
    float *work = calloc(count, sizeof *work);
    CHECK(!work);
    start(argv);
    acc_init(acc_device_nvidia);
#pragma acc enter data create(work[0:count]) /* LEAK */
#pragma acc parallel loop present(work[0:count])
    for (size_t i = 0; i < ENTRIES; i++)
        work[i] = table[i] = i;
    if (given("fixed")) {
#pragma acc exit data delete(work[0:count])
    }
    return finish();
}
