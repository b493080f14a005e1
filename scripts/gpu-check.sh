#!/usr/bin/env bash
# Checks and times the kernels on a real GPU. See docs/development.md.
#
#   gpu-check.sh --prepare [WHEEL]                  builds build/gpu-check, by default on a new wheel
#   gpu-check.sh [ROUND...] [--minutes=N] [--list]  runs it on this machine's GPU
#   gpu-check.sh --simulator [ROUND...]             runs it on the simulator
#
# --report=FILE takes the place of build/gpu-check/report.md.
set -euo pipefail

ROOT=$(cd "$(dirname "$0")/.." && pwd)
readonly ROOT BUNDLE=$ROOT/build/gpu-check PROJECT_PYTHON=$ROOT/.venv/bin/python

die() { printf 'gpu-check: %s\n' "$*" >&2; exit 1; }

make_scratch() {
  [[ -x $PROJECT_PYTHON ]] || die "run scripts/setup.sh first"
  scratch=$(mktemp -d)
  trap 'rm -rf "$scratch"' EXIT
}

# A bare environment that borrows the packages skips their .pth files, so it
# cannot reach the checkout's spec_kernels, only the wheel's.
bare_python() {
  "$PROJECT_PYTHON" -m venv --without-pip "$scratch/python"
  PYTHONPATH=$("$PROJECT_PYTHON" -c 'import sysconfig; print(sysconfig.get_path("purelib"))') \
    "$scratch/python/bin/python" -B "$@"
}

need_bundle() {
  [[ -f $BUNDLE/test/gpu/run.py ]] || die "there is no bundle; build one with --prepare"
}

prepare() {
  make_scratch
  if (($# == 0)); then
    "$ROOT/scripts/wheel.sh" "$scratch"
    set -- "$scratch"/*.whl
  fi
  # A failure leaves the last bundle and its report whole.
  bare_python "$ROOT/test/gpu/prepare.py" "$scratch/bundle" "$@"
  [[ -d $scratch/bundle ]] || exit 0 # It printed its help.
  rm -rf "$BUNDLE"
  mv "$scratch/bundle" "$BUNDLE"
}

run_on_simulator() {
  need_bundle
  make_scratch
  cp -r "$BUNDLE" "$scratch/bundle"
  bare_python "$scratch/bundle/test/gpu/run.py" --report="$BUNDLE/report.md" "$@"
}

run_on_gpu() {
  need_bundle
  exec "${PYTHON:-python3}" -B "$BUNDLE/test/gpu/run.py" "$@"
}

case ${1:-} in
  --prepare) prepare "${@:2}" ;;
  --simulator) run_on_simulator "$@" ;;
  -h | --help) sed -n '2,8s/^# \?//p' "$0" ;;
  *) run_on_gpu "$@" ;;
esac
