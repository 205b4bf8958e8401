include(GoogleTest)
add_executable(unit unit.cpp)
target_link_libraries(unit gtest_main gtest pthread)
gtest_discover_tests(unit)
