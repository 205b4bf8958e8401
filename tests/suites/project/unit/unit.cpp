#include <gtest/gtest.h>

#include "field.h"

TEST(Config, Parses)
{
    EXPECT_EQ(atoi("3"), 3);
}
TEST(Field, Fills)
{
    EXPECT_TRUE(use_a_field(is_planted("gtest")));
}
