#!/usr/bin/env bash
# Runs libFuzzer on each target in turn: `fuzz.sh SECONDS TARGET...`.
# What it learns, and any input that fails, stay under target/fuzz.
set -euo pipefail
cd "$(dirname "$0")/.."
build=${CARGO_TARGET_DIR:-target}
if (($# < 2)); then
  echo "error: no target is named. Usage: $0 SECONDS TARGET..." >&2
  exit 1
fi
seconds=$1
shift

# Only this crate is instrumented. That includes the parsers' generic code, which is compiled into it.
cargo rustc --locked --package fuzz --example fuzz --features libfuzzer -- \
  -C opt-level=2 -C debug-assertions -C passes=sancov-module -C llvm-args=-sanitizer-coverage-level=4 \
  -C llvm-args=-sanitizer-coverage-inline-8bit-counters -C llvm-args=-sanitizer-coverage-pc-table \
  -C llvm-args=-sanitizer-coverage-trace-compares

for target; do
  corpus=$build/fuzz/$target
  mkdir -p "$corpus"
  case $target in
    ini) cp config/*.conf "$corpus" ;;
    yaml) cp config/vsphere.yaml "$corpus" ;;
    *) cp "fuzz/seeds/$target"/* "$corpus" ;;
  esac
  echo "fuzzing $target for $seconds s" >&2
  FUZZ_TARGET=$target "$build/debug/examples/fuzz" "$corpus" -dict=fuzz/dictionary -artifact_prefix="$corpus-" \
    -max_total_time="$seconds" -timeout=10 -verbosity=0 -print_final_stats=1
done
