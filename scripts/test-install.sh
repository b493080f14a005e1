#!/usr/bin/env bash
# Tests each way to install: a wheel, a git URL, and cmake --install. Run
# scripts/setup.sh first. Nothing else may use the build folder meanwhile.
#
#   test-install.sh          takes the objects that are in build
#   test-install.sh --cold   compiles the git URL from nothing, as a user does
#
# Other arguments go to pytest.
set -euo pipefail
cd "$(dirname "$0")/.."
exec .venv/bin/python -m pytest -q test/install "$@"
