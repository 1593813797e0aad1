find_package(Threads REQUIRED)
find_package(fmt REQUIRED)
find_package(nlohmann_json 3.11 REQUIRED)
if(SHAKEDOWN_MPI STREQUAL "auto")
  find_package(MPI COMPONENTS C)
elseif(SHAKEDOWN_MPI)
  if(NOT EXISTS ${SHAKEDOWN_MPI}/bin/mpicc)
    message(FATAL_ERROR "SHAKEDOWN_MPI: there is no ${SHAKEDOWN_MPI}/bin/mpicc. "
      "Name the folder of an Open MPI, such as /opt/amazon/openmpi, or auto or OFF.")
  endif()
  # FindMPI would keep what it found for another folder.
  if(NOT MPI_C_COMPILER STREQUAL "${SHAKEDOWN_MPI}/bin/mpicc")
    get_property(cached DIRECTORY PROPERTY CACHE_VARIABLES)
    list(FILTER cached INCLUDE REGEX "^MPI")
    foreach(name IN LISTS cached)
      unset(${name} CACHE)
    endforeach()
    set(MPI_C_COMPILER ${SHAKEDOWN_MPI}/bin/mpicc CACHE FILEPATH "")
  endif()
  find_package(MPI REQUIRED COMPONENTS C)
endif()

# shakedown_common: what every file is compiled with.
add_library(shakedown_common INTERFACE)
target_include_directories(shakedown_common INTERFACE ${PROJECT_SOURCE_DIR}/src)
target_compile_definitions(shakedown_common INTERFACE SHAKEDOWN_VERSION="${PROJECT_VERSION}"
  # Boost's long doubles are slow on Arm, and stop the program as it starts under Valgrind.
  BOOST_MATH_PROMOTE_DOUBLE_POLICY=false)
if(SHAKEDOWN_WERROR OR SHAKEDOWN_TESTS)
  target_compile_options(shakedown_common INTERFACE
    -Wall -Wextra -Wno-missing-field-initializers $<$<BOOL:${SHAKEDOWN_WERROR}>:-Werror>
    # GCC 12 reports overlaps inside std::string that do not exist (GCC bug 105329).
    $<$<CXX_COMPILER_ID:GNU>:-Wno-restrict>
    # In a unity build every file is an include, which this warning takes for a header.
    $<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>)
else()
  # Looking for warnings is a twentieth of the build, and of use only to those who change the code.
  target_compile_options(shakedown_common INTERFACE -w)
endif()
target_link_libraries(shakedown_common INTERFACE Threads::Threads ${CMAKE_DL_LIBS}
  nlohmann_json::nlohmann_json
  $<IF:$<BOOL:${SHAKEDOWN_STATIC}>,fmt::fmt-header-only,fmt::fmt>)
if(SHAKEDOWN_SANITIZE)
  target_compile_options(shakedown_common INTERFACE
    -fsanitize=${SHAKEDOWN_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer
    -ffunction-sections -fdata-sections)
  # Otherwise each agent and keeper starts by relocating 100 MB of UBSan's tables.
  target_link_options(shakedown_common INTERFACE
    -fsanitize=${SHAKEDOWN_SANITIZE} -no-pie)
endif()

foreach(header CLI/CLI.hpp toml++/toml.h boost/math/distributions/students_t.hpp re2/re2.h zlib.h)
  string(MAKE_C_IDENTIFIER "INCLUDE_${header}" found)
  find_path(${found} ${header} REQUIRED)
  target_include_directories(shakedown_common SYSTEM INTERFACE ${${found}})
endforeach()
# Since 2023 RE2 needs Abseil, which only its own package file can name.
find_package(re2 CONFIG QUIET)
if(re2_FOUND)
  target_link_libraries(shakedown_common INTERFACE re2::re2)
endif()
foreach(library re2 z)
  if(${library}_FOUND)
    continue()
  endif()
  find_library(LIBRARY_${library} NAMES ${library} REQUIRED)
  find_library(ARCHIVE_${library} NAMES lib${library}.a)
  if(SHAKEDOWN_STATIC AND ARCHIVE_${library})
    target_link_libraries(shakedown_common INTERFACE ${ARCHIVE_${library}})
  else()
    target_link_libraries(shakedown_common INTERFACE ${LIBRARY_${library}})
  endif()
endforeach()
