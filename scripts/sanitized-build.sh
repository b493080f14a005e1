# shellcheck shell=bash
# What sanitize.sh and fuzz.sh share: a build with ASan and UBSan, and its environment.
# They need the ordinary build and the Python of scripts/setup.sh.

readonly plain=${SPEC_PLAIN_BUILD:-$PWD/build} sanitized=$PWD/build/address
readonly python=${SPEC_PYTHON:-$PWD/.venv/bin/python}

step() { printf '\n==> [%d s] %s\n' $SECONDS "$*"; }

# configure FOLDER SANITIZERS
configure() {
  [[ -f $1/build.ninja ]] ||
    CC=${CC:-clang-22} CXX=${CXX:-clang++-22} cmake -S . -B "$1" -G Ninja --log-level=WARNING \
      -DSPEC_SANITIZE="$2" -DSPEC_BUILD_PYTHON=ON -DPython_EXECUTABLE="$python"
}

# Some tests ask for more memory than there is.
export ASAN_OPTIONS=allocator_may_return_null=1
# A larger quarantine costs each short run of a tool more than its work does.
ASAN_OPTIONS+=:quarantine_size_mb=32
# A test that expects a tool to fail must not take a report for that failure.
ASAN_OPTIONS+=:abort_on_error=1
export UBSAN_OPTIONS=print_stacktrace=1:abort_on_error=1
# Tools that the sanitized build lacks come from the ordinary one.
export PATH=$sanitized/bin:$plain/bin:$PATH
