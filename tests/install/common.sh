# shellcheck shell=bash
# What the scripts that install a binary share. They run in the checkout, and compile sources that are outside it.

TARGET=$(realpath --canonicalize-missing "${CARGO_TARGET_DIR:-target}")
SCRATCH=$(mktemp --directory)
trap 'rm -rf "$SCRATCH"' EXIT

fail() {
  echo "error: $1" >&2
  exit 1
}

# Cargo judges by a file's date whether it must compile again, and archives hold old dates.
unpack_into() {
  mkdir "$1"
  tar --extract --touch --directory "$1" "${@:2}"
}

# install_into ROOT DIRECTORY COMMAND runs a line that begins with `cargo install`, in DIRECTORY.
#
# It reuses the dependencies that the checkout has compiled. Cargo names a crate's files by its profile and not by its
# folder, so the crate gets a profile that the checkout never uses, and neither can be taken for the other.
# Compiling has no deadline, so it gives way to any test that runs beside it.
install_into() {
  local profile=profile.dev.package.vsphere-provider
  echo "$3"
  env --chdir "$2" CARGO_INSTALL_ROOT="$1" PATH="$PATH:$1/bin" CARGO_TARGET_DIR="$SCRATCH/target" \
    CARGO_BUILD_BUILD_DIR="$TARGET" CARGO_TERM_COLOR=never \
    nice -n 19 bash -uc "$3 --debug --config $profile.strip=true --config $profile.incremental=false" 2>&1 |
    tee "$SCRATCH/install.log"
  grep --quiet 'Compiling vsphere-provider ' "$SCRATCH/install.log" || fail "Cargo has reused an earlier build of the crate."
}
