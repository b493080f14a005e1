#!/usr/bin/env bash
# Sets up and builds, then runs every test and check.
set -euo pipefail
cd "$(dirname "$0")/.."
scripts/setup.sh

step() { printf '\n==> [%d s] %s\n' $SECONDS "$*"; }
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

step "The generated reference is current (refresh it with: ninja -C build spec-doc)"
diff -r --exclude='*.d' build/include/spec/docs docs/reference

step "The wheel, a git URL and the CMake package work outside the checkout"
scripts/test-install.sh

# The lints take what time the tests leave idle. They read the compile commands,
# which the step above rewrites, and get a process group so that a failure ends them.
set -m
nice -n 19 scripts/lint.sh </dev/null &>"$scratch/lint.log" &
lint=$!
set +m
trap 'kill -- -$lint 2>/dev/null || true; rm -rf "$scratch"' EXIT

step "lit"
cmake --build build --target check-spec

step "The simulator"
cmake --build build --target check-spec-simulator

step "Sanitizers"
scripts/sanitize.sh

# A spinning OpenMP thread would take the core of another worker.
export OMP_WAIT_POLICY=passive SPEC_TEST_CACHE=${SPEC_TEST_CACHE:-$scratch/kernels}

step "Python"
.venv/bin/python -m pytest -q --numprocesses=2

step "Models on the oldest torch and transformers"
scripts/test-oldest.sh --numprocesses=2

step "Formatting, lints and types"
status=0
wait $lint || status=$?
cat "$scratch/lint.log"
exit $status
