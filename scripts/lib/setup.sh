# shellcheck shell=bash
# Shared by the scripts: goes to the repository's root, and installs and builds on request.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/../.."

# install_packages LIST...: installs what is missing of the lists in scripts/packages/.
install_packages() {
  local list package missing=() as_root=()
  if ! command -v dpkg-query >/dev/null; then
    echo "This is not Debian, so nothing is installed. What is needed is in scripts/packages/." >&2
    return
  fi
  for list in "$@"; do
    while read -r package; do
      [[ "$(dpkg-query -W -f='${db:Status-Status}' "$package" 2>/dev/null)" == installed ]] ||
        missing+=("$package")
    done < <(grep -v '^#' "scripts/packages/$list.txt")
  done
  ((${#missing[@]})) || return 0
  echo "Installing with apt-get: ${missing[*]}" >&2
  if ((EUID != 0)); then
    if ! command -v sudo >/dev/null; then
      echo "That needs root, and there is no sudo. Have them installed, then run this again." >&2
      exit 4
    fi
    echo "sudo is used for this step alone." >&2
    as_root=(sudo)
  fi
  "${as_root[@]}" apt-get update -qq >&2
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get install -y -qq --no-install-recommends "${missing[@]}" >&2
}

# configure PRESET [CMAKE_OPTION...]
configure() {
  cmake --preset "$@" --log-level=WARNING >/dev/null
}

# build PRESET [TARGET...]
build() {
  local preset=$1
  shift
  cmake --build --preset "$preset" --parallel "$(nproc)" ${1:+--target} "$@" >&2
}

# has_current_aws PROGRAM: it is at least the version that tests/system/support/fake_ec2.py asks for.
has_current_aws() {
  local version
  version=$("$1" --version 2>/dev/null | sed -n 's|^aws-cli/\([0-9.]*\).*|\1|p') || return 1
  printf '2.27.50\n%s\n' "$version" | sort --check=quiet --version-sort
}

# Debian's aws is too old for the calls that the tests make.
install_aws() {
  if has_current_aws build/tools/aws/bin/aws || has_current_aws aws; then return; fi
  if ! command -v micromamba >/dev/null; then
    echo "There is neither a current aws nor micromamba, so the tests of AWS calls will skip." >&2
    return
  fi
  echo "Installing with micromamba: awscli" >&2
  micromamba create -y -q -p "$PWD/build/tools/aws" -c conda-forge 'awscli>=2.27.50' >&2
}

# A real S3 server, for the tests of durable copies.
install_seaweedfs() {
  if [[ -x build/tools/seaweedfs/bin/weed ]] || command -v weed >/dev/null; then return; fi
  if ! command -v micromamba >/dev/null; then
    echo "There is neither weed nor micromamba, so the tests of copies to S3 will skip." >&2
    return
  fi
  echo "Installing with micromamba: seaweedfs" >&2
  micromamba create -y -q -p "$PWD/build/tools/seaweedfs" -c conda-forge 'seaweedfs>=4.18' >&2
}

# Current PyTorch, Transformers and Lightning, for the tests of unchanged training scripts.
install_frameworks() {
  if [[ -x ${SHAKEDOWN_FRAMEWORKS_PYTHON:-build/tools/frameworks/bin/python} ]]; then return; fi
  if ! command -v micromamba >/dev/null; then
    echo "There is no micromamba, so the tests of Hugging Face and Lightning will skip." >&2
    return
  fi
  echo "Installing with micromamba: PyTorch, Transformers and Lightning" >&2
  micromamba create -y -q -p "$PWD/build/tools/frameworks" -c conda-forge python=3.12 \
    'pytorch-cpu=2.10' 'transformers=5' accelerate 'lightning=2.6' >&2
}

# from_conda_forge TOOL [MICROMAMBA_ARGUMENT...]: makes build/tools/TOOL, unless it is there.
from_conda_forge() {
  local prefix=$PWD/build/tools/$1
  shift
  if [[ -e $prefix/.complete ]]; then return; fi
  if ! command -v micromamba >/dev/null; then
    echo "This needs micromamba, to install from conda-forge: $*" >&2
    exit 4
  fi
  echo "Installing with micromamba: $*" >&2
  micromamba create -y -q -p "$prefix" --override-channels -c conda-forge "$@" >&2
  touch "$prefix/.complete"
}

# A tree with Slurm 24.11 and Open MPI 5, which tests/system/support/other_systems.py enters.
install_debian_13() {
  local tree=$PWD/build/tools/debian-13 as_root=()
  if [[ -e $tree/.complete ]]; then return; fi
  echo "Installing with mmdebstrap, as root: Debian 13 in $tree" >&2
  ((EUID == 0)) || as_root=(sudo)
  rm -rf "$tree"
  mkdir -p "$tree"
  "${as_root[@]}" mmdebstrap --quiet --variant=essential \
    --include="$(grep -v '^#' scripts/packages/debian-13.txt | paste -sd,)" trixie - |
    tar -x --no-same-owner --exclude=./dev -C "$tree"
  touch "$tree/.complete"
}

install_py_spy() {
  if [[ ! -x build/tools/py-spy/bin/py-spy ]]; then from_conda_forge py-spy py-spy; fi
}

# For tests/system/support/kubernetes_lab.sh. Debian's container runtime is unpacked and not
# installed, which would start a daemon and could displace the machine's own Docker.
install_kubernetes() {
  from_conda_forge kubernetes 'kubernetes-server=1.34' 'kubernetes-node=1.34' \
    'kubernetes-client=1.34' etcd
  local unpacked=$PWD/build/tools/kubernetes/debian downloads package
  if [[ -e $unpacked ]]; then return; fi
  downloads=$(mktemp -d "$unpacked.XXXXXX")
  # With lists of its own, this needs no root.
  mkdir -p "$downloads"/{lists/partial,root}
  local apt=(apt-get -qq -o "Dir::State::Lists=$downloads/lists" -o "Dir::Cache=$downloads"
    -o "APT::Sandbox::User=$(id -un)")
  "${apt[@]}" update >&2
  (cd "$downloads" && "${apt[@]}" download busybox-static containerd runc \
    containernetworking-plugins) >&2
  for package in "$downloads"/*.deb; do dpkg-deb --extract "$package" "$downloads/root"; done
  mv "$downloads/root" "$unpacked"
  rm -rf "$downloads"
}

# For the tests marked `platforms`.
install_platforms() {
  install_packages platforms
  install_debian_13
  from_conda_forge containers apptainer=1.4 podman=5
  install_kubernetes
}

# For the tests marked `gpu`.
install_for_gpu() {
  install_cuda_headers
  if [[ -z ${SHAKEDOWN_GPU_PYTHON:-} ]]; then
    from_conda_forge gpu python=3.12 'pytorch-gpu=2.10' numpy nccl
  fi
}

# NVIDIA's headers and stub libraries, without the gigabytes that they depend on.
install_cuda_headers() {
  local target=linux-64
  [[ $(uname -m) != aarch64 ]] || target=linux-aarch64
  if ! command -v micromamba >/dev/null; then
    echo "There is no micromamba, so the tests against NVIDIA's headers may skip." >&2
    return
  fi
  from_conda_forge cuda --no-deps {cuda-nvml-dev,libcublas-dev}=12.9 \
    cuda-{cudart-dev,driver-dev,crt-dev,cccl}_"$target"=12.9
}
