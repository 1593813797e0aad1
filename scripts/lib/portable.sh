# shellcheck shell=bash
# The builds that need only glibc 2.28, in build/portable/. cmake/Portable.cmake describes them.

# unpack_debian_libraries FOLDER DEBIAN_ARCHITECTURE: needs no root, and installs nothing.
unpack_debian_libraries() {
  local folder=$PWD/build/tools/$1 names package
  if [[ -e $folder/.complete ]]; then return; fi
  local apt=(apt-get -qq -o "Dir::State=$folder/apt" -o Dir::State::status=/dev/null
    -o "Dir::Cache=$folder/apt" -o "APT::Architecture=$2" -o "APT::Architectures=$2"
    -o "APT::Sandbox::User=$(id -un)")
  mapfile -t names < <(grep -v '^#' scripts/packages/portable.txt)
  echo "Unpacking Debian's libraries for $2" >&2
  mkdir -p "$folder/apt/lists/partial"
  "${apt[@]}" update >&2
  (cd "$folder/apt" && "${apt[@]}" download "${names[@]}" >&2)
  for package in "$folder"/apt/*.deb; do dpkg-deb --extract "$package" "$folder"; done
  rm -r "$folder/apt"
  touch "$folder/.complete"
}

# build_portable ARCHITECTURE OTHER_ARCHITECTURE
build_portable() {
  local folder=build/portable/$1
  local -A in_conda=([x86_64]=64 [aarch64]=aarch64) in_debian=([x86_64]=amd64 [aarch64]=arm64)
  from_conda_forge "gcc-$1" "gxx_linux-${in_conda[$1]}=14" "sysroot_linux-${in_conda[$1]}=2.28"
  unpack_debian_libraries "libraries-$1" "${in_debian[$1]}"
  configure release -B "$folder" --toolchain "$PWD/cmake/Portable.cmake" \
    -DSHAKEDOWN_OTHER_BUILD="$PWD/build/portable/$2"
  cmake --build "$folder" --parallel "$(nproc)" --target programs >&2
  # conda-forge's compiler writes its own folder into every program.
  patchelf --remove-rpath "$folder"/bin/shakedown{,-mpi}
}

# One tarball for each architecture, in build/packages/.
package_portable() {
  local architecture
  install_packages package cross
  build_portable x86_64 aarch64
  build_portable aarch64 x86_64
  for architecture in x86_64 aarch64; do
    cpack --config "build/portable/$architecture/CPackConfig.cmake" -G TGZ -B build/packages >&2
  done
  rm -r build/packages/_CPack_Packages
}
