#!/usr/bin/env bash
# Fuzzes our parsers, one at a time: fuzz.sh [SECONDS [TARGET...]]
# With 0 seconds it only replays the seeds. Inputs are kept in build/address/fuzz.
set -euo pipefail
cd "$(dirname "$0")/.."
source scripts/sanitized-build.sh

readonly seconds=${1:-120}
targets=("${@:2}")
((${#targets[@]})) || targets=(table ptx npy planner-config planner-device dialect profile)

fuzz_native() {
  local folder=$sanitized/fuzz/$1 limit=(-max_total_time="$seconds")
  ((seconds)) || limit=(-runs=0)
  "$python" -B test/fuzz/seeds.py "$1" "$folder/seeds"
  find test/fuzz/regressions -name "$1-*" -exec cp -t "$folder/seeds" {} +
  mkdir -p "$folder/corpus"
  "fuzz-${1%-*}" "${limit[@]}" -timeout=20 -rss_limit_mb=4096 -verbosity=0 -print_final_stats=1 \
    -artifact_prefix="$folder/" "$folder/corpus" "$folder/seeds"
}

# Hypothesis counts examples, of which each of the two tests takes about 200 a second.
fuzz_profile() {
  SPEC_FUZZ_EXAMPLES=$((100 * seconds)) "$python" -m pytest -q test/fuzz
}

configure "$sanitized" address,undefined
for target in "${targets[@]}"; do
  step "Fuzzing: $target"
  if [[ $target == profile ]]; then
    fuzz_profile
  else
    cmake --build "$sanitized" --target "fuzz-${target%-*}"
    fuzz_native "$target"
  fi
done
