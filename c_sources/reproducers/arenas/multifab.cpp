// Each step makes an AMReX MultiFab with `new`, and never deletes it. All of them lie in the one block of its arena.
#include <AMReX.H>
#include <AMReX_MultiFab.H>
#include <AMReX_ParmParse.H>
#include <cstring>

static void keep_the_arena_small()
{
    amrex::ParmParse("amrex").add("the_arena_init_size", 128 << 20);
}

static void advance(bool fixed)
{
    amrex::BoxArray boxes(amrex::Box(amrex::IntVect(0), amrex::IntVect(63)));
    amrex::DistributionMapping ranks(boxes);
    int components = (2 << 20) / (boxes.numPts() * sizeof(amrex::Real));
    for (int step = 0; step < 16; step++) {
        auto *flux = new amrex::MultiFab(boxes, ranks, components, 0); // LEAK
        flux->setVal(step);
        if (fixed)
            delete flux;
    }
}

int main(int argc, char **argv)
{
    bool fixed = argc > 1 && !strcmp(argv[1], "fixed");
    argc = 1;
    amrex::Initialize(argc, argv, true, MPI_COMM_WORLD, keep_the_arena_small);
    advance(fixed);
    amrex::Finalize();
}
