#!/usr/bin/env bash
# Runs the tests of models and generation on the oldest torch and transformers that
# pyproject.toml allows. Run scripts/setup.sh first. Arguments go to pytest.
set -euo pipefail
cd "$(dirname "$0")/.."

readonly OLDEST=build/oldest
readonly TESTS=(
  accelerate cache_growth changes decoders generate generate_command generation_options
  generation_property hybrid load load_parity model_classes speculation versions whisper
)

site() { "$1/bin/python" -c 'import sysconfig; print(sysconfig.get_path("platlib"))'; }

pins=$(sed -n '/^models = /p' pyproject.toml | grep -o '[a-z]*>=[0-9.]*' | sed 's/>=/==/')
pins+=" peft psutil pytest pytest-xdist scipy xgrammar"
if [[ $(cat $OLDEST/requirements.txt 2>/dev/null) != "$pins" ]]; then
  .venv/bin/python -m venv --clear --without-pip $OLDEST
  # shellcheck disable=SC2086
  .venv/bin/python -m pip --python $OLDEST/bin/python install -q --root-user-action=ignore \
    --no-compile --no-cache-dir $pins
  echo "$pins" >$OLDEST/requirements.txt
fi

# The package is the checkout's Python with the compiler of .venv, so that they share kernels.
rm -rf "$(site $OLDEST)"/spec_kernels*
cp -r "$(site .venv)"/spec_kernels* python/spec_kernels "$(site $OLDEST)"

files=("${TESTS[@]/#/test/python/test_}")
SPEC_TEST_OLDEST=1 exec $OLDEST/bin/python -m pytest -q "${files[@]/%/.py}" "$@"
