# The sources are compiled in a few large units, since each unit pays again for the library's
# headers and templates. scripts/check_alone.py sees to it that every file also compiles alone.
file(GLOB_RECURSE unclaimed_sources CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR} src/*.cpp)
list(FILTER unclaimed_sources EXCLUDE REGEX "^src/(main.cpp|collective/mpi/)")

add_library(shakedown_tool INTERFACE)
target_link_libraries(shakedown_tool INTERFACE shakedown_common)

# Adds to shakedown_tool the sources that match a pattern and that no earlier unit has taken. A
# release optimises them at `level`.
function(shakedown_unit name level)
  list(JOIN ARGN "|" pattern)
  set(sources ${unclaimed_sources})
  list(FILTER sources INCLUDE REGEX "^src/(${pattern})")
  # What a command or a recipe says and takes is never where the time goes.
  if(level STREQUAL -O2)
    list(FILTER sources EXCLUDE REGEX "/(commands?|toml_document)\\.cpp$")
  endif()
  list(REMOVE_ITEM unclaimed_sources ${sources})
  set(unclaimed_sources ${unclaimed_sources} PARENT_SCOPE)

  add_library(${name} OBJECT ${sources})
  set_target_properties(${name} PROPERTIES UNITY_BUILD_BATCH_SIZE 0)
  target_link_libraries(${name} PRIVATE shakedown_common)
  target_compile_options(${name} PRIVATE $<$<CONFIG:Release>:${level}>)
  # As objects and in this order, so that the linker keeps a template's best-optimised copy.
  target_link_libraries(shakedown_tool INTERFACE $<TARGET_OBJECTS:${name}>)
  add_dependencies(shakedown_tool ${name})
endfunction()
