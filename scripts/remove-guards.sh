#!/usr/bin/env bash
# Shows that the simulation can fail: takes one guard at a time out of a copy of the product, and expects the invariant
# that it protects to break within the first SEEDS runs.
set -euo pipefail
cd "$(dirname "$0")/.."

original=$PWD
copy=$(realpath -m "${CARGO_TARGET_DIR:-target}")/without-guards
missed=0

# The copy has a target folder of its own, so that no later build can take a weakened program for the real one.
export CARGO_TARGET_DIR=$copy/target
mkdir -p "$copy"
git ls-files -z | xargs -0 cp -a --parents --target-directory "$copy"
cd "$copy"

# is_caught PROGRAM EXPECTED-FAILURE. Asked for one fault, the simulation runs one seed on each core.
is_caught() {
    local seed
    for seed in $(seq 10 "$(nproc)" "${SEEDS:-300}"); do
        SIMULATION_SEED=$seed SIMULATION_FAULTS=1 "$1" --ignored --nocapture --exact simulation::many_faults \
            >output 2>&1 || true
        if grep --max-count 1 "^Seed [0-9]* fails: $2" output; then return 0; fi
    done
    return 1
}

# without DESCRIPTION FILE SED-SCRIPT EXPECTED-FAILURE
without() {
    local file=$2 edit=$3 program
    echo "Without the guard that $1:"
    sed -i -e "$edit" "$file"
    if cmp -s "$file" "$original/$file"; then
        echo "$file has changed, so the guard is no longer where $0 looks for it: $edit" >&2
        exit 2
    fi
    program=$(cargo test --locked --profile simulation --lib --no-run --message-format json-render-diagnostics |
        sed -n 's|.*"executable":"\([^"]*/deps/vsphere_provider-[0-9a-f]*\)".*|\1|p')
    cp "$original/$file" "$file"
    if ! is_caught "$program" "$4"; then
        echo "No run fails with \"$4\"."
        missed=1
    fi
}

without 'keeps the disk of a bound volume from being deleted' src/volume/plan/guard.rs \
    's/|| record.claim.is_some()//' \
    'a disk is lost'
without "keeps a Node from getting another Node's disk" src/volume/plan/attach.rs \
    's/_ => return Err(holder.refusal(&volume.identity, "")),/_ => {}/' \
    'a disk is attached twice'
without 'keeps a failed search from proving that a VM is gone' src/node/matching.rs \
    's/\[\] if obstacles.is_empty() && related.is_empty() =>/[] if related.is_empty() =>/' \
    'a live Node was deleted'
exit "$missed"
