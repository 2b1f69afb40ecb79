#!/usr/bin/env bash
# `with-installs.sh COMMAND...` installs the packaged crate, and the crate from a git URL, with the commands of the
# manual. It then runs COMMAND, with the two binaries in INSTALLED_FROM_PACKAGE and INSTALLED_FROM_GIT.
set -euo pipefail
cd "$(dirname "$0")/../.."
source tests/install/common.sh

# documented OPTION prints the `cargo install` line with this option, on which the README and the guides must agree.
documented() {
  local lines
  lines=$(sed --quiet "s/^ *\(cargo install .*$1 .*\)/\1/p" README.md docs/guides/*.md | sort --unique)
  [[ -n $lines && $lines != *$'\n'* ]] || fail "The manual must show one \`cargo install\` with $1, and shows: ${lines:-none}"
  echo "$lines"
}

# A repository of its own holds the working tree, so that changes are tested before they are committed.
# The caller's settings for git could sign the commit or run hooks.
commit_working_tree() (
  export GIT_CONFIG_GLOBAL=/dev/null GIT_CONFIG_NOSYSTEM=1 GIT_DIR=$1
  git init --quiet --bare --initial-branch main
  git --work-tree . add --all
  git --work-tree . -c user.name=test -c user.email=test@lab.example commit --quiet --message 'The working tree'
)

from_path=$(documented --path)
from_git=$(documented --git)
sources=$SCRATCH/sources
mkdir "$sources"
commit_working_tree "$sources/repository.git"
export REPOSITORY=file://$sources/repository.git

git clone --quiet "$REPOSITORY" "$sources/clone"
# The install below is the verification.
env --chdir "$sources/clone" cargo package --quiet --locked --no-verify --target-dir "$sources"
unpack_into "$sources/crate" --gzip --strip-components 1 --file "$sources"/package/vsphere-provider-*.crate
rm -rf "$sources/clone"

install_into "$SCRATCH/from-package" "$sources/crate" "$from_path"
install_into "$SCRATCH/from-git" "$SCRATCH" "$from_git"
# An installed binary must not need its sources.
rm -rf "$sources"

INSTALLED_FROM_PACKAGE=$SCRATCH/from-package/bin/vsphere-provider \
  INSTALLED_FROM_GIT=$SCRATCH/from-git/bin/vsphere-provider "$@"
