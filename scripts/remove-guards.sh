#!/usr/bin/env bash
# Shows that the simulation can fail: takes one guard at a time out of a copy of the product, and expects the invariant
# that it protects to break within the first SEEDS runs. It uses the debug build, which is the quickest to repeat.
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
if [[ -d $built/debug ]]; then cp -a "$built/debug" "$CARGO_TARGET_DIR"; fi
cd "$copy"

descriptions=() failures=()

# without DESCRIPTION FILE SED-SCRIPT EXPECTED-FAILURE builds the next program, which is named by its number.
without() {
    local file=$2 edit=$3 program
    sed -i -e "$edit" "$file"
    if cmp -s "$file" "$original/$file"; then
        echo "$file has changed, so the guard is no longer where $0 looks for it: $edit" >&2
        exit 2
    fi
    program=$(cargo test --locked --workspace --lib --no-run --message-format json-render-diagnostics |
        sed -n 's|.*"executable":"\([^"]*/deps/vsphere_provider-[0-9a-f]*\)".*|\1|p')
    cp "$program" "program-${#failures[@]}"
    cp "$original/$file" "$file"
    descriptions+=("$1") failures+=("$4")
}

# is_caught PROGRAM EXPECTED-FAILURE. Asked for one fault, the simulation runs one seed on each core.
is_caught() {
    local seed
    for seed in $(seq 0 "$(nproc)" "${SEEDS:-60}"); do
        SIMULATION_SEED=$seed SIMULATION_FAULTS=1 "$1" --ignored --nocapture --exact simulation::many_faults \
            >output 2>&1 || true
        if grep --max-count 1 "^Seed [0-9]* fails: $2" output; then return 0; fi
    done
    return 1
}

without 'keeps a failed search from proving that a VM is gone' src/node/matching.rs \
    's/\[\] if obstacles.is_empty() && related.is_empty() =>/[] if related.is_empty() =>/' \
    'a live Node was deleted'
without 'keeps the disk of a bound volume from being deleted' src/volume/plan/guard.rs \
    's/|| record.claim.is_some()//' \
    'a disk is lost'
without "keeps a Node from getting another Node's disk" src/volume/plan/attach.rs \
    's/_ => return Err(holder.refusal(&volume.identity, "")),/_ => {}/' \
    'a disk is attached twice'

echo "The ${#failures[@]} programs are built."
for number in "${!failures[@]}"; do
    echo "Without the guard that ${descriptions[number]}:"
    if ! is_caught "./program-$number" "${failures[number]}"; then
        echo "No run fails with \"${failures[number]}\"."
        missed=1
    fi
done
exit "$missed"
