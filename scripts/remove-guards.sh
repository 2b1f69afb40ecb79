#!/usr/bin/env bash
# Shows that the simulation can fail: takes one guard at a time out of a copy of the product, and expects the invariant
# that it protects to break. Each guard costs an optimised build. SEED and FAULTS are as for `make simulate`.
set -euo pipefail
cd "$(dirname "$0")/.."

original=$PWD
built=$(realpath -m "${CARGO_TARGET_DIR:-target}")
copy=$built/without-guards
missed=0

# The copy has a target folder of its own, so that no later build can take a weakened program for the real one.
export CARGO_TARGET_DIR=$copy/target
rm -rf "$copy"
mkdir -p "$CARGO_TARGET_DIR"
trap 'rm -rf "$copy"' EXIT
git ls-files -z | xargs -0 cp -a --parents --target-directory "$copy"
if [[ -d $built/simulation ]]; then cp -a "$built/simulation" "$CARGO_TARGET_DIR"; fi
cd "$copy"

# without DESCRIPTION FILE SED-SCRIPT EXPECTED-FAILURE
without() {
    local description=$1 file=$2 edit=$3 expected=$4
    sed -i -e "$edit" "$file"
    if cmp -s "$file" "$original/$file"; then
        echo "$file has changed, so the guard is no longer where $0 looks for it: $edit" >&2
        exit 2
    fi
    echo "Without the guard that $description:"
    cargo test --quiet --locked --profile simulation --lib --no-run
    make simulate SEED="${SEED:-100}" FAULTS="${FAULTS:-50000}" >output 2>&1 || true
    if grep --max-count 1 "^Seed [0-9]* fails: $expected" output; then
        echo "It is caught by $(grep --count "^Seed [0-9]* fails: $expected" output) runs. $(grep '^The seeds' output)"
    else
        cat output
        echo "It is NOT caught: no run fails with \"$expected\"."
        missed=1
    fi
    cp "$original/$file" "$file"
}

without 'keeps a failed search from proving that a VM is gone' src/node/matching.rs \
    's/\[\] if obstacles.is_empty() && related.is_empty() =>/[] if related.is_empty() =>/' \
    'a live Node was deleted'
without 'keeps the disk of a bound volume from being deleted' src/volume/plan/guard.rs \
    's/ || record.claim.is_some() || / || /' \
    'a disk is lost'
without "keeps a Node from getting another Node's disk" src/volume/plan/attach.rs \
    's/_ => return Err(holder.refusal(&volume.identity, "")),/_ => {}/' \
    'a disk is attached twice'

exit "$missed"
