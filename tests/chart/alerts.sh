#!/usr/bin/env bash
# Runs the alerts' tests, and shows that they notice when any one rule stops firing. Also checks the runbook's
# headings and the dashboard's queries.
set -euo pipefail
cd "$(dirname "$0")/../.."
rules=deploy/chart/files/alerts.yaml
tests=tests/chart/alerts.yaml
runbook=docs/guides/alerts.md
dashboard=deploy/chart/files/dashboard.json

fail() {
  echo "FAILED: $1" >&2
  exit 1
}

promtool check rules "$rules"
promtool test rules "$tests"

alerts=$(sed --quiet 's/^ *- alert: //p' "$rules")
diff <(sort <<<"$alerts") <(sed --quiet 's/^## //p' "$runbook" | sort) ||
  fail "$runbook needs one heading for each alert, and no other"
diff <(echo "${alerts,,}") <(sed --quiet "s|^ *runbook_url: \"$runbook#\(.*\)\"$|\1|p" "$rules") ||
  fail "each alert needs a runbook_url that leads to its own heading"

# shellcheck disable=SC2016
if grep '"expr"' "$dashboard" | sed 's/[a-z_]*{cluster=\\"$cluster\\", job=\\"$job\\"//g' |
  grep --extended-regexp '(vsphere|leader|node)_'; then
  fail "a query of the dashboard ignores the chosen cluster or job"
fi

copy=$(mktemp --directory)
trap 'rm -rf "$copy"' EXIT
cp --parents "$rules" "$tests" "$copy"
grep --line-number '^ *for: ' "$rules" | while IFS=: read -r line _; do
  sed "${line}s/for: .*/for: 30d/" "$rules" >"$copy/$rules"
  if promtool test rules "$copy/$tests" &>/dev/null; then
    fail "no test sees the alert at $rules:$line fire"
  fi
done
