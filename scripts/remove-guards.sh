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

# make_optional FILE SED-SCRIPT. An environment variable takes each guard out, so that one build serves for all.
make_optional() {
    sed -i -e "$2" "$1"
    if cmp -s "$1" "$original/$1"; then
        echo "$1 has changed, so the guard is no longer where $0 looks for it: $2" >&2
        exit 2
    fi
}

is_out() { echo "std::env::var(\"WITHOUT\").as_deref() == Ok(\"$1\")"; }

make_optional src/volume/plan/guard.rs "s/|| record.claim.is_some()/& \\&\\& !($(is_out claim))/"
make_optional src/volume/plan/attach.rs \
    "s/_ => return Err(holder.refusal(&volume.identity, \"\")),/_ if $(is_out holder) => {} &/"
make_optional src/node/matching.rs \
    "s/\\[\\] if obstacles.is_empty() \\(&& related.is_empty() =>\\)/[] if (obstacles.is_empty() || $(is_out search)) \\1/"
# Each run starts with an empty environment.
make_optional tests/simulation/launcher.rs 's/\.env_clear()/&.envs(env::var("WITHOUT").map(|it| ("WITHOUT", it)))/'
program=$(cargo test --locked --profile simulation --lib --no-run --message-format json-render-diagnostics |
    sed -n 's|.*"executable":"\([^"]*/deps/vsphere_provider-[0-9a-f]*\)".*|\1|p')

# without GUARD DESCRIPTION EXPECTED-FAILURE. Asked for one fault, the simulation runs one seed on each core.
without() {
    local seed
    echo "Without the guard that $2:"
    for seed in $(seq 10 "$(nproc)" "${SEEDS:-300}"); do
        WITHOUT=$1 SIMULATION_SEED=$seed SIMULATION_FAULTS=1 "$program" --ignored --nocapture \
            --exact simulation::many_faults >output 2>&1 || true
        if grep --max-count 1 "^Seed [0-9]* fails: $3" output; then return; fi
    done
    echo "No run fails with \"$3\"."
    missed=1
}

without claim 'keeps the disk of a bound volume from being deleted' 'a disk is lost'
without holder "keeps a Node from getting another Node's disk" 'a disk is attached twice'
without search 'keeps a failed search from proving that a VM is gone' 'a live Node was deleted'
exit "$missed"
