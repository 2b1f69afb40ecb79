#!/usr/bin/env bash
# Runs the alerts' tests, and shows that they notice when any one rule stops firing.
set -euo pipefail
cd "$(dirname "$0")/../.."
rules=deploy/chart/files/alerts.yaml
tests=tests/chart/alerts.yaml

promtool check rules "$rules"
promtool test rules "$tests"

copy=$(mktemp --directory)
trap 'rm -rf "$copy"' EXIT
cp --parents "$rules" "$tests" "$copy"
grep --line-number '^ *for: ' "$rules" | while IFS=: read -r line _; do
  sed "${line}s/for: .*/for: 1d/" "$rules" >"$copy/$rules"
  if promtool test rules "$copy/$tests" &>/dev/null; then
    echo "FAILED: no test sees the alert at $rules:$line fire" >&2
    exit 1
  fi
done
