# A toolchain file: programs that run on any Linux with glibc 2.28, for scripts/package. The build
# folder's name is the architecture, and scripts/lib/portable.sh installs what this names.
if(NOT SHAKEDOWN_ARCHITECTURE)
  get_filename_component(SHAKEDOWN_ARCHITECTURE ${CMAKE_BINARY_DIR} NAME)
endif()
set(CMAKE_TRY_COMPILE_PLATFORM_VARIABLES SHAKEDOWN_ARCHITECTURE)
set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR ${SHAKEDOWN_ARCHITECTURE})

get_filename_component(tools ${CMAKE_CURRENT_LIST_DIR}/../build/tools REALPATH)
set(compiler ${tools}/gcc-${SHAKEDOWN_ARCHITECTURE})
set(triple ${SHAKEDOWN_ARCHITECTURE}-conda-linux-gnu)
set(CMAKE_C_COMPILER ${compiler}/bin/${triple}-gcc)
set(CMAKE_CXX_COMPILER ${compiler}/bin/${triple}-g++)
set(CMAKE_CROSSCOMPILING_EMULATOR qemu-${SHAKEDOWN_ARCHITECTURE} -L ${compiler}/${triple}/sysroot
  -E LD_LIBRARY_PATH=${compiler}/${triple}/sysroot/lib64)

# Nothing may come from this machine's own folders, which go with its newer glibc.
set(CMAKE_FIND_ROOT_PATH ${tools}/libraries-${SHAKEDOWN_ARCHITECTURE})
set(CMAKE_LIBRARY_ARCHITECTURE ${SHAKEDOWN_ARCHITECTURE}-linux-gnu)
foreach(kind LIBRARY INCLUDE PACKAGE)
  set(CMAKE_FIND_ROOT_PATH_MODE_${kind} ONLY)
endforeach()

# Open MPI's own libraries are the host's business, so the link does not look for them.
set(mpi ${CMAKE_FIND_ROOT_PATH}/usr/lib/${CMAKE_LIBRARY_ARCHITECTURE})
set(MPI_SKIP_COMPILER_WRAPPER ON)
set(CMAKE_DISABLE_FIND_PACKAGE_PkgConfig ON)
set(MPI_C_HEADER_DIR ${mpi}/openmpi/include CACHE PATH "")
set(MPI_C_LIB_NAMES mpi CACHE STRING "")
set(MPI_mpi_LIBRARY ${mpi}/libmpi.so.40 CACHE FILEPATH "")
set(CMAKE_SKIP_RPATH ON)
# Notes on how GCC 9 passed arguments, and GCC 14's false alarms inside its own library.
set(CMAKE_CXX_FLAGS_INIT "-Wno-psabi -Wno-array-bounds -Wno-maybe-uninitialized -Wno-stringop-overflow")
set(CMAKE_EXE_LINKER_FLAGS_INIT
  "-s -static-libstdc++ -static-libgcc -Wl,--exclude-libs,ALL,--allow-shlib-undefined")
