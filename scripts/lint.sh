#!/usr/bin/env bash
# Checks formatting, lints and types. Needs the build that scripts/setup.sh makes.
set -euo pipefail
cd "$(dirname "$0")/.."

tool() { command -v "$1-22" || command -v "$1" || { echo "lint: install $1 22" >&2; return 1; }; }
sources() { find bench engine examples include lib python runtime test tools -regextype egrep -regex "$1" | sort; }

.venv/bin/ruff format --check --quiet
.venv/bin/ruff check --quiet
.venv/bin/mypy
sources '.*\.(c|cpp|cu|h)' | xargs "$(tool clang-format)" --dry-run -Werror
.venv/bin/python scripts/tidy.py "$(tool clang-tidy)" build
