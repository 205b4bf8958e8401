// A Kokkos View is made with `new` and never deleted, so its device memory outlives Kokkos::finalize.
#include <Kokkos_Core.hpp>
#include <cstring>

using Field = Kokkos::View<double *>;

int main(int argc, char **argv)
{
    bool fixed = argc > 1 && !strcmp(argv[1], "fixed");
    Kokkos::initialize();
    Field *density = new Field("density", 4 << 20); // LEAK
    Kokkos::deep_copy(*density, 1.0);
    Kokkos::fence();
    if (fixed)
        delete density;
    Kokkos::finalize();
}
