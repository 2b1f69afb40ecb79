#!/usr/bin/env bash
# `with-previous-release.sh REVISION COMMAND...` builds a commit or tag of this repository, unless the target folder has
# it already. It then runs COMMAND, with that binary in PREVIOUS_RELEASE.
set -euo pipefail
cd "$(dirname "$0")/../.."
source tests/install/common.sh

if ! shallow=$(git rev-parse --is-shallow-repository 2>/dev/null); then
  fail "The previous release is built from the repository's history, and this folder has none. Run it in a clone."
elif ! commit=$(git rev-parse --quiet --verify --end-of-options "$1^{commit}"); then
  [[ $shallow == false ]] || fail "This clone is shallow, and lacks the previous release, $1. Run: git fetch --unshallow"
  fail "This repository has no commit or tag '$1'. Name the previous release with PREVIOUS=."
fi

root=$TARGET/releases/$commit
if [[ ! -x $root/bin/vsphere-provider ]]; then
  git archive "$commit" | unpack_into "$SCRATCH/release"
  install_into "$SCRATCH/installed" "$SCRATCH/release" 'cargo install --locked --path .'
  install -D "$SCRATCH/installed/bin/vsphere-provider" "$root/bin/vsphere-provider"
fi

PREVIOUS_RELEASE=$root/bin/vsphere-provider "${@:2}"
