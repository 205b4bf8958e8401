# find_package(leakcov), and then, anywhere in the project:
#
#   leakcov_cover_tests([OUT folder] [EXCLUDE regex] [OPTIONS option...])
#
# Every test then runs under `leakcov audit`, and ctest ends with one report on them all.
# OUT defaults to leakcov-out/ctest in the build folder. Tests whose names match EXCLUDE are left alone.
# OPTIONS are those of `leakcov audit`.
if(CMAKE_VERSION VERSION_LESS 3.19)
  message(FATAL_ERROR "leakcov needs CMake 3.19 or later")
endif()

find_program(LEAKCOV_EXECUTABLE leakcov REQUIRED HINTS "${CMAKE_CURRENT_LIST_DIR}/../../../bin")

function(leakcov_cover_tests)
  cmake_parse_arguments(PARSE_ARGV 0 LEAKCOV "" "OUT;EXCLUDE" "OPTIONS")
  if(LEAKCOV_UNPARSED_ARGUMENTS)
    message(FATAL_ERROR "leakcov_cover_tests: ${LEAKCOV_UNPARSED_ARGUMENTS} is not OUT, EXCLUDE or OPTIONS")
  endif()
  if(NOT LEAKCOV_OUT)
    set(LEAKCOV_OUT leakcov-out/ctest)
  endif()
  list(TRANSFORM LEAKCOV_OPTIONS PREPEND --option=)
  get_filename_component(LEAKCOV_OUT "${LEAKCOV_OUT}" ABSOLUTE BASE_DIR "${CMAKE_BINARY_DIR}")

  # ctest reads this before any add_test, also before those that gtest_discover_tests writes.
  set(wrapper "${CMAKE_BINARY_DIR}/leakcov-tests.cmake")
  configure_file("${CMAKE_CURRENT_FUNCTION_LIST_DIR}/wrap-tests.cmake.in" "${wrapper}" @ONLY)
  get_property(included DIRECTORY "${CMAKE_SOURCE_DIR}" PROPERTY TEST_INCLUDE_FILES)
  set_property(DIRECTORY "${CMAKE_SOURCE_DIR}" PROPERTY TEST_INCLUDE_FILES "${wrapper}" ${included})

  configure_file("${CMAKE_CURRENT_FUNCTION_LIST_DIR}/report.cmake.in" "${CMAKE_BINARY_DIR}/leakcov-report.cmake" @ONLY)
  cmake_language(DEFER DIRECTORY "${CMAKE_SOURCE_DIR}" CALL _leakcov_add_report)
endfunction()

# This comes last, since the project may write the same file. ctest reads only the first of the two that exists.
function(_leakcov_add_report)
  set(custom "${CMAKE_BINARY_DIR}/CTestCustom.cmake")
  if(NOT EXISTS "${custom}" AND EXISTS "${CMAKE_BINARY_DIR}/CTestCustom.ctest")
    set(custom "${CMAKE_BINARY_DIR}/CTestCustom.ctest")
  endif()
  set(text "")
  if(EXISTS "${custom}")
    file(READ "${custom}" text)
  endif()
  if(NOT text MATCHES "leakcov-report")
    file(APPEND "${custom}" "\ninclude(\"\${CMAKE_CURRENT_LIST_DIR}/leakcov-report.cmake\" OPTIONAL)\n")
  endif()
endfunction()
