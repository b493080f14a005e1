#!/usr/bin/env bash
# Installs what is missing, then builds. Safe to repeat. Leaves the tools in
# build/bin, and a Python with spec_kernels, torch and transformers in .venv.
set -euo pipefail
cd "$(dirname "$0")/.."

readonly BUILD_PACKAGES=(
  build-essential ca-certificates ccache clang-22 cmake libdlpack-dev
  liblld-22-dev libmlir-22-dev libzstd-dev llvm-22-dev llvm-22-tools
  mlir-22-tools ninja-build nlohmann-json3-dev python3-dev python3-venv zlib1g-dev
)
readonly CHECK_PACKAGES=(
  clang-format-22 clang-tidy-22 gcc-aarch64-linux-gnu git libc6-dev-arm64-cross
  libclang-rt-22-dev libgtest-dev qemu-user
)

say() { printf '\n==> %s\n' "$*"; }
die() { printf 'setup: %s\n' "$@" >&2; exit 1; }
have() { command -v "$1" >/dev/null; }

explain_manual_setup() {
  die "$1" \
    "Install MLIR, LLVM and LLD 22 with their headers, lit and FileCheck, a C++17" \
    "compiler, CMake 3.20, Ninja, DLPack's header, nlohmann/json and Python 3.10 or later." \
    "Then set MLIR_DIR to the folder of MLIRConfig.cmake and run this again." \
    "On Debian or Ubuntu (apt.llvm.org has LLVM 22 for releases that lack it):" \
    "  apt-get install ${BUILD_PACKAGES[*]} ${CHECK_PACKAGES[*]}"
}

install_system_packages() {
  if [[ -n ${MLIR_DIR:-} ]]; then
    say "Using the MLIR in $MLIR_DIR, and installing no system packages"
    return
  fi
  have apt-get || explain_manual_setup "This system has no apt-get."

  local package missing=() as_root=()
  for package in "${BUILD_PACKAGES[@]}" "${CHECK_PACKAGES[@]}"; do
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] ||
      missing+=("$package")
  done
  ((${#missing[@]})) || return 0

  say "Installing system packages: ${missing[*]}"
  if ((EUID != 0)); then
    have sudo || explain_manual_setup "Installing packages needs root, and there is no sudo."
    as_root=(sudo)
  fi
  "${as_root[@]}" apt-get update -qq || true
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get install -y -qq --no-install-recommends "${missing[@]}" ||
    explain_manual_setup "apt-get could not install these packages."
}

create_python_environment() {
  if [[ -x .venv/bin/python ]]; then
    .venv/bin/python -m pip --version &>/dev/null ||
      die "The environment in .venv has no pip. Remove that folder and run this again."
    return
  fi
  # conda-forge's CPU build of torch is a tenth the size of PyPI's, which is the
  # one to have where there is a GPU.
  if have micromamba && ! have nvidia-smi; then
    say "Creating .venv from conda-forge"
    micromamba create -y -q -p "$PWD/.venv" --override-channels -c conda-forge \
      python=3.12 pip 'pytorch=*=cpu*' cutlass && return
    rm -rf .venv
  fi
  say "Creating .venv"
  python3 -m venv .venv || explain_manual_setup "Python could not create an environment."
}

install_python_packages() {
  cmp -s scripts/requirements.txt .venv/spec-requirements.txt && return
  say "Installing Python packages"
  # This pip may be too old for the option; the requirements bring a newer one.
  PIP_ROOT_USER_ACTION=ignore .venv/bin/python -m pip install -q -r scripts/requirements.txt
  cp scripts/requirements.txt .venv/spec-requirements.txt
}

build() {
  say "Building (a few minutes the first time)"
  if [[ -z ${CXX:-} ]] && have clang++-22; then
    export CC=clang-22 CXX=clang++-22
  fi
  # One build serves the tools, the tests and the Python package.
  mkdir -p build
  .venv/bin/python -m pip install -v --root-user-action=ignore --no-build-isolation --no-deps \
    -Cbuild-dir=build -Ccmake.define.SPEC_BUILD_TESTS=ON -e . >build/setup.log 2>&1 || {
    tail -n 60 build/setup.log >&2
    die "The build failed; build/setup.log has all of its output."
  }
}

[[ $(uname -s) == Linux ]] || die "spec-kernels runs on Linux only."
install_system_packages
create_python_environment
install_python_packages
build
say "Ready: the tools are in build/bin, and Python is .venv/bin/python"
