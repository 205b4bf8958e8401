include(GoogleTest)
add_executable(unit unit.cpp)
target_link_libraries(unit gtest_main gtest pthread)
gtest_discover_tests(unit)
add_test(cpu unit --gtest_filter=Config.*)  # in the old form, and with a name that the top folder has too
