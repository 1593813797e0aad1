# The sources are compiled in a few large units, since each unit pays again for the library's
# headers and templates. scripts/check_alone.py sees to it that every file also compiles alone.
file(GLOB_RECURSE unclaimed_sources CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR} src/*.cpp)
list(FILTER unclaimed_sources EXCLUDE REGEX "^src/(main.cpp|collective/mpi/)")

add_library(shakedown_tool INTERFACE)
target_link_libraries(shakedown_tool INTERFACE shakedown_common)

# A unit takes up to 4.5 GB, so Ninja compiles only as many at once as the memory holds.
cmake_host_system_information(RESULT memory_mib QUERY TOTAL_PHYSICAL_MEMORY)
math(EXPR units_at_once "1 + (${memory_mib} - 4500) / 4500")
set_property(GLOBAL APPEND PROPERTY JOB_POOLS units=${units_at_once})

# What GCC may leave out at each level. Marking where each temporary dies takes a clean-up for every
# call that can throw, and the passes gain nothing in code that runs once.
set(gcc_savings-O2 --param=ggc-min-heapsize=1500000)
set(gcc_savings-O1 ${gcc_savings-O2} -fstack-reuse=none -fno-lifetime-dse)
set(gcc_savings-Og ${gcc_savings-O1} -fno-tree-ccp -fno-tree-fre -fno-tree-copy-prop -fno-dce
  -fno-dse -fno-forward-propagate -fno-cprop-registers -fno-guess-branch-probability
  -fno-ipa-pure-const -fno-shrink-wrap -fno-reorder-blocks -fno-compare-elim -fno-tree-ter
  -fno-tree-slsr
  # Without them this warning is mostly wrong.
  -Wno-maybe-uninitialized)

function(shakedown_optimise target level)
  target_compile_options(${target} PRIVATE $<$<CONFIG:Release>:${level}>
    "$<$<AND:$<CONFIG:Release>,$<CXX_COMPILER_ID:GNU>>:${gcc_savings${level}}>")
endfunction()

# Adds to shakedown_tool the sources that match a pattern and that no earlier unit has taken. A
# release optimises them at `level`.
function(shakedown_unit name level)
  set(sources)
  foreach(pattern IN LISTS ARGN)
    set(matching ${unclaimed_sources})
    list(FILTER matching INCLUDE REGEX "^src/${pattern}")
    # Or a file that is renamed would lose its optimisation in silence.
    if(NOT matching)
      message(FATAL_ERROR "The unit ${name} asks for src/${pattern}, and no such source is left.")
    endif()
    list(APPEND sources ${matching})
    list(REMOVE_ITEM unclaimed_sources ${matching})
  endforeach()
  list(SORT sources)
  set(unclaimed_sources ${unclaimed_sources} PARENT_SCOPE)

  add_library(${name} OBJECT ${sources})
  set_target_properties(${name} PROPERTIES UNITY_BUILD_BATCH_SIZE 0)
  if(CMAKE_UNITY_BUILD)
    set_target_properties(${name} PROPERTIES JOB_POOL_COMPILE units)
  endif()
  target_link_libraries(${name} PRIVATE shakedown_common)
  shakedown_optimise(${name} ${level})
  # As objects and in this order, so that the linker keeps a template's best-optimised copy.
  target_link_libraries(shakedown_tool INTERFACE $<TARGET_OBJECTS:${name}>)
  add_dependencies(shakedown_tool ${name})
endfunction()
