// A structure is copied to the device together with the array that it points to. Taking the structure off
// leaves the array. With "attach" the two are joined by hand, and `detach` is mistaken for a release.
#include <cuda.h>
#include <mpi.h>
#include <openacc.h>
#include <vector>

#include "../common.h"

struct Field {
    float *values;
    size_t count;
};

int main(int argc, char **argv)
{
    CHECK(MPI_Init(&argc, &argv));
    start(argv);
    acc_init(acc_device_nvidia);
    std::vector<float> storage(16 * MIB);
    Field field{storage.data(), storage.size()};
    acc_copyin(&field, sizeof field);
    if (given("attach")) {
        acc_copyin(field.values, field.count * sizeof(float)); // LEAK
        acc_attach((void **)&field.values);
        acc_detach((void **)&field.values);
    } else {
#pragma acc enter data copyin(field.values[0 : field.count]) // LEAK
    }
    if (given("fixed"))
        acc_delete(field.values, field.count * sizeof(float));
    acc_delete_finalize(&field, sizeof field);
    finish();
    return MPI_Finalize();
}
