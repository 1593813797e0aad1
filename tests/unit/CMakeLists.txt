find_package(GTest REQUIRED)
find_library(LIBRARY_rapidcheck rapidcheck REQUIRED)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_executable(unit-tests ${sources})
set_target_properties(unit-tests PROPERTIES UNITY_BUILD_BATCH_SIZE 32)
target_include_directories(unit-tests PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
# The code under test is optimised as configured; optimising the tests only slows the build.
target_compile_options(unit-tests PRIVATE -O0)
target_link_libraries(unit-tests PRIVATE
  shakedown_tool GTest::gmock GTest::gtest_main ${LIBRARY_rapidcheck})

add_test(NAME unit COMMAND unit-tests --gtest_brief=1)
set_tests_properties(unit PROPERTIES ENVIRONMENT "RC_PARAMS=seed=1")
