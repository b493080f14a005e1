#!/usr/bin/env bash
# Runs tests under sanitizers: sanitize.sh [MODE...]
#   quick    ASan and UBSan in the runtime, the simulator, the engine, the bindings and our parsers
#   full     ASan and UBSan in the compiler too, with every test
#   threads  TSan in the runtime and the simulator
# It needs libclang-rt-22-dev. LLVM's and MLIR's libraries are not instrumented, so ASan's checks
# of containers and arenas are off: they would give false reports.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."
source scripts/sanitized-build.sh

build=$sanitized

cached() { sed -n "s/^$1:[A-Z]*=//p" "$build/CMakeCache.txt"; }

# ASan stands between a library and dlopen, which then misses the library's run path.
with_libraries() { LD_LIBRARY_PATH=$build/lib "$@"; }

# Gives a program that is not instrumented the sanitized libraries.
preloaded() {
  LD_PRELOAD="$(cached SPEC_ASAN_LIBRARY) ${LD_PRELOAD:-}" with_libraries "$@"
}

run_lit() { with_libraries "$(cached SPEC_LIT)" -sv "$build/test" "$@"; }

run_simulator_tests() {
  cmake --build "$plain" --target spec-simulator-tests
  preloaded "$plain/bin/spec-simulator-tests" --gtest_brief=1
}

# Makes a Python that has the sanitized package, with the tools in $1, and all else from ours.
make_python() {
  local venv=$sanitized/venv site
  "$python" -m venv --clear --without-pip "$venv"
  site=$(echo "$venv"/lib/python3.*/site-packages)
  "$python" -c 'import site; print(*site.getsitepackages(), sep="\n")' >"$site/packages.pth"
  cp -rs "$PWD/python/spec_kernels" "$site"
  ln -s "$sanitized"/lib/_native.*.so "$sanitized/lib" "$1" "$site/spec_kernels"
  # Some tests run the console script that is beside their Python.
  printf '#!/bin/sh\nexec "%s" -m spec_kernels "$@"\n' "$venv/bin/python" >"$venv/bin/spec-kernels"
  chmod +x "$venv/bin/spec-kernels"
}

run_pytest() {
  # ASan loads the system's C++ library, which may be too old for this Python's packages.
  local newer
  newer=$("$python" -c 'import sys; print(sys.base_prefix)')/lib/libstdc++.so.6
  [[ -f $newer ]] || newer=
  # Python frees little at exit. test_leaks.py watches its heap instead.
  LD_PRELOAD=$newer ASAN_OPTIONS+=:detect_leaks=0 OMP_WAIT_POLICY=passive \
    preloaded "$sanitized/venv/bin/python" -m pytest -q --capture=sys "$@"
}

check_quick() {
  step "Building with ASan and UBSan"
  configure "$sanitized" address,undefined
  # Those of an earlier full run would hide the ordinary tools, and may be stale.
  rm -f "$sanitized"/bin/spec-*
  cmake --build "$sanitized" --target runtime-tests _native fuzz-{table,ptx,npy,planner}
  step "The runtime"
  run_lit --filter='Runtime/.*\.c$'
  step "The simulator"
  run_simulator_tests
  step "The bindings"
  make_python "$plain/bin"
  run_pytest test/python/test_{threads,layouts}.py
  step "The engine"
  run_pytest test/python/test_engine.py -k "no_load and (chain or mtp)"
  scripts/fuzz.sh 0 table ptx npy planner-config planner-device profile
}

check_full() {
  step "Building with ASan and UBSan"
  configure "$sanitized" address,undefined
  cmake --build "$sanitized" --target all runtime-tests
  step "lit"
  run_lit
  step "The simulator"
  run_simulator_tests
  step "Python"
  make_python "$sanitized/bin"
  run_pytest --numprocesses=2
  scripts/fuzz.sh 0
}

check_threads() {
  local build=$PWD/build/thread
  step "Building with TSan"
  configure "$build" thread
  cmake --build "$build" --target runtime-concurrency runtime-team
  step "Concurrent calls"
  run_lit --filter='Runtime/(concurrency|team)'
}

main() {
  local mode
  for mode in "${@:-quick}"; do
    case $mode in
      quick | full | threads) "check_$mode" ;;
      *) echo "sanitize: '$mode' is none of quick, full and threads" >&2 && exit 2 ;;
    esac
  done
}

[[ ${BASH_SOURCE[0]} != "$0" ]] || main "$@"
