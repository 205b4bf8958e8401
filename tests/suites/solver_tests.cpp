// GoogleTest tests for the driver double. With LEAK set, two of them leak.
#include <cstdlib>
#include <cuda.h>
#include <gtest/gtest.h>

#ifdef TAKES_ADDRESSES
#include <sys/socket.h>
void *address_of(bool which)
{
    return which ? (void *)connect : (void *)getenv;
}
#endif

static CUdeviceptr make_field(size_t mib)
{
    CUcontext context;
    CUdeviceptr field = 0;
    cuInit(0), cuDevicePrimaryCtxRetain(&context, 0), cuCtxSetCurrent(context);
    EXPECT_EQ(cuMemAlloc(&field, mib << 20), CUDA_SUCCESS);
    return field;
}

struct Owned {
    CUdeviceptr field;
    ~Owned() { cuMemFree(field); }
};

TEST(Config, Parses)
{
    EXPECT_EQ(atoi("3"), 3);
}

struct Sizes : testing::TestWithParam<int> {};

TEST_P(Sizes, Converges)
{
    CUdeviceptr field = make_field(GetParam() + 1); /* converges */
    if (!getenv("LEAK") || GetParam() != 2)
        cuMemFree(field);
}

INSTANTIATE_TEST_SUITE_P(Solver, Sizes, testing::Range(0, 4));

struct Halo : testing::Test {
    static inline CUdeviceptr shared;
    static void SetUpTestSuite() { shared = make_field(32); }
    static void TearDownTestSuite() { cuMemFree(shared); }
};

TEST_F(Halo, UsesAStaticWorkspace)
{
    cuMemFree(make_field(1));
    static Owned workspace{make_field(2)};
}

TEST_F(Halo, Periodic)
{
    CUdeviceptr field = make_field(4); /* periodic */
    SUCCEED() << std::string(2000, 'x');
    if (!getenv("LEAK"))
        cuMemFree(field);
}

TEST(ChecksDeathTest, Aborts)
{
    EXPECT_DEATH((make_field(8), abort()), "");
}
TEST(ChecksDeathTest, Exits)
{
    EXPECT_EXIT((make_field(8), exit(0)), testing::ExitedWithCode(0), "");
}
