/* An array is put on the device with `target enter data`, and never taken off. With "small" it fits
 * in the runtime's own pool, which is freed whole at exit. With "alloc" it comes from omp_target_alloc. */
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static int given(char **argv, const char *word)
{
    while (*++argv)
        if (!strcmp(*argv, word))
            return 1;
    return 0;
}

int main(int argc, char **argv)
{
    int count = given(argv, "small") ? 1 << 9 : 1 << 21, device = omp_get_default_device();
    double *field = calloc(count, sizeof *field);
    if (given(argv, "alloc")) {
        void *block = omp_target_alloc(count * sizeof *field, device); /* LEAK */
        if (block && given(argv, "fixed"))
            omp_target_free(block, device);
        return !block;
    }
#pragma omp target enter data map(to : field[0 : count]) /* LEAK */
#pragma omp target teams distribute parallel for
    for (int i = 0; i < count; i++)
        field[i] += 1;
#pragma omp target update from(field[0 : count])
    if (given(argv, "fixed")) {
#pragma omp target exit data map(release : field[0 : count])
    }
    printf("the last element is %g\n", field[count - 1]);
    return field[count - 1] != 1;
}
