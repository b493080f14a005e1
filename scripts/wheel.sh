#!/usr/bin/env bash
# Writes a manylinux wheel and an sdist. See docs/install.md.
#
#   wheel.sh [FOLDER]   by default dist
#
# It links the objects that scripts/setup.sh has compiled, so run that first.
set -euo pipefail
output=$(realpath -m "${1:-$(dirname "$0")/../dist}")
cd "$(dirname "$0")/.."

case ${1:-} in
  -h | --help) sed -n '2,6s/^# \?//p' scripts/wheel.sh; exit ;;
  -*) echo "wheel: unknown option $1" >&2; exit 1 ;;
esac
[[ -x .venv/bin/python && -f build/CMakeCache.txt ]] ||
  { echo "wheel: run scripts/setup.sh first" >&2; exit 1; }

scratch=$(mktemp -d)
# The build goes back to linking the tools that the tests use.
trap 'rm -rf "$scratch"; cmake -DSPEC_SELF_CONTAINED=OFF build >/dev/null' EXIT

.venv/bin/python -m build --no-isolation --sdist --wheel --outdir "$scratch" \
  -Cbuild-dir=build -Ccmake.define.SPEC_BUILD_TESTS=ON >build/wheel.log 2>&1 || {
  tail -n 60 build/wheel.log >&2
  echo "wheel: the build failed; build/wheel.log has all of its output" >&2
  exit 1
}

# This finds the tag. With no patcher, it refuses a wheel that needs any library
# which manylinux does not promise.
.venv/bin/python -m auditwheel repair --patcher=none --wheel-dir "$output" "$scratch"/*.whl
mv "$scratch"/*.tar.gz "$output"
