#include <mpi.h>
#include <stdio.h>

#include "field.h"

static int on_ranks(void)
{
    int rank;
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    int worked = use_a_field(rank == 1 && is_planted("mpi"));
    MPI_Finalize();
    return !worked;
}

int main(int count, char **words)
{
    const char *mode = words[1];
    if (!strcmp(mode, "arguments"))
        return count != 5 || *words[2] || strcmp(words[3], "a;b") || strcmp(words[4], "$x \"]]");
    if (!strcmp(mode, "pattern"))
        return use_a_field(is_planted("pattern")) && puts("done") >= 0 ? 0 : 1;
    if (!strcmp(mode, "excluded"))
        return getenv("LEAKCOV_SCRATCH") != NULL;
    if (!strcmp(mode, "mpi"))
        return on_ranks();
    return !strcmp(mode, "skips") ? 77 : !strcmp(mode, "fails");
}
