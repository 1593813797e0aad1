cmake_minimum_required(VERSION 3.25)
project(shakedown VERSION 0.1.0 LANGUAGES C CXX
  DESCRIPTION "The acceptance test for rented GPU training capacity")

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/bin)

set(CMAKE_UNITY_BUILD ON CACHE BOOL "Compile many files at once, which is several times quicker")
if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()

option(SHAKEDOWN_TESTS "Build the unit tests" OFF)
option(SHAKEDOWN_WERROR "Turn on the compiler's warnings, as errors" OFF)
option(SHAKEDOWN_STATIC "Link libraries statically, so that the binary can be copied to hosts" ON)
option(SHAKEDOWN_FUZZ "Build the libFuzzer harness (needs clang)" OFF)
set(SHAKEDOWN_MPI auto CACHE STRING "The folder of the site's Open MPI; or auto, or OFF")
set(SHAKEDOWN_SANITIZE "" CACHE STRING "Sanitizers, such as address,undefined or thread")

include(cmake/Dependencies.cmake)
include(cmake/Units.cmake)
include(cmake/Embed.cmake)

# Loops over bytes and searches get -O2, code that runs for every line, call or host -O1, and the
# rest -Og, which compiles in half the time. On two cores the third unit follows the first and the
# fourth the second, and they are cut so that both pairs take as long.
shakedown_unit(measuring -O2 text/byte_source text/csv text/encoding text/json_text text/text_source
  formats/nccl/nccl_line formats/nccl/nccl_log_reader formats/nccl/nccl_process
  formats/trace/trace_reader formats/trace/trace_tally formats/log_line formats/rank_lines
  topology/search/ topology/arrange topology/traffic stages/burn/host/cpu_device lab/relay
  lab/zone_link diagnose/pickle core/histogram stages/net/zone_tally)
shakedown_unit(running -O1 core/ os/ collective/ records/ fleet/agent/ fleet/connection fleet/fleet
  fleet/gang fleet/held_job job/last_words job/output job/step_clock/ formats/steps/ topology/
  diagnose/recorder stages/net/plan stages/net/run "stages/(net|burn|storage|monitor)/host/"
  models/faults)
# So that shakedown-mpi can leave out the functions that need the other units.
target_compile_options(measuring PRIVATE -ffunction-sections -fdata-sections)
target_compile_options(running PRIVATE -ffunction-sections -fdata-sections)
target_link_options(shakedown_common INTERFACE -Wl,--gc-sections)
shakedown_unit(stages -Og text/ formats/ fleet/ job/ lab/ document/ options/ stage/ stages/
  checkpoints/ supervise/)
shakedown_unit(commands -Og ".")
shakedown_embed(commands examples/lab/*.toml examples/lab/*.py examples/tariffs/*.toml src/document/*.css
  src/stages/burn/host/*.ptx src/accept/*.toml
  src/job/step_clock/*.py src/pilot/supervised/*.sh)

add_executable(shakedown src/main.cpp)
target_link_libraries(shakedown PRIVATE shakedown_tool)
# A shared RE2 brings the shared C++ library with it.
if(SHAKEDOWN_STATIC AND NOT re2_FOUND)
  target_link_options(shakedown PRIVATE -static-libstdc++ -static-libgcc)
endif()

add_custom_target(programs DEPENDS shakedown)

file(GLOB mpi_sources CONFIGURE_DEPENDS src/collective/mpi/*.cpp)
if(MPI_C_FOUND AND mpi_sources)
  set(worker_units measuring running)
  # A sanitizer keeps every table, and so every function that one names.
  if(SHAKEDOWN_SANITIZE)
    set(worker_units shakedown_tool)
  endif()
  add_executable(shakedown-mpi ${mpi_sources})
  shakedown_optimise(shakedown-mpi -O1)
  target_compile_definitions(shakedown-mpi PRIVATE OMPI_SKIP_MPICXX MPICH_SKIP_MPICXX)
  target_link_libraries(shakedown-mpi PRIVATE ${worker_units} shakedown_common MPI::MPI_C)
  # Exported, so that MPI's libraries find the worker's own sched_yield.
  target_link_options(shakedown-mpi PRIVATE -Wl,--export-dynamic-symbol=sched_yield)
  add_dependencies(programs shakedown-mpi)

  add_executable(beside-bare-mpi EXCLUDE_FROM_ALL bench/collectives/beside_bare_mpi.cpp
    src/collective/mpi/machine.cpp src/collective/mpi/mpi_communicator.cpp)
  shakedown_optimise(beside-bare-mpi -O1)
  target_compile_definitions(beside-bare-mpi PRIVATE OMPI_SKIP_MPICXX MPICH_SKIP_MPICXX)
  target_link_libraries(beside-bare-mpi PRIVATE ${worker_units} shakedown_common MPI::MPI_C)
else()
  message(STATUS "No MPI: collectives and step replay will need NCCL")
endif()

include(cmake/Install.cmake)

add_executable(accept-rule EXCLUDE_FROM_ALL bench/accept_rule.cpp src/stage/yardstick.cpp)
target_include_directories(accept-rule PRIVATE tests/unit)
target_link_libraries(accept-rule PRIVATE shakedown_common)

add_executable(net-scale EXCLUDE_FROM_ALL bench/net_scale.cpp)
target_include_directories(net-scale PRIVATE tests/unit)
target_link_libraries(net-scale PRIVATE shakedown_tool)

if(SHAKEDOWN_FUZZ)
  target_compile_options(shakedown_common INTERFACE -fsanitize=fuzzer-no-link)
  add_executable(fuzz-readers tests/fuzz/readers.cpp)
  target_link_libraries(fuzz-readers PRIVATE shakedown_tool)
  target_link_options(fuzz-readers PRIVATE -fsanitize=fuzzer)
endif()

if(SHAKEDOWN_TESTS)
  enable_testing()
  add_subdirectory(tests/unit)
endif()
