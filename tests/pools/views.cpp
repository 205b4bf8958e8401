// A program that loses two of its Views.
#include "../doubles/Kokkos_Core.hpp"

int main()
{
    Kokkos::start();
    Kokkos::allocate("density <b>", 32 << 20); /* density */
    Kokkos::allocate("pressure", 8 << 20);     /* pressure */
    cuMemFree(Kokkos::allocate("scratch", 64 << 20));
    return Kokkos::fences;
}
