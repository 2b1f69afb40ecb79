//! Binaries that the scripts in `tests/install` build outside the checkout: this release as users install it,
//! and the previous one.

mod binaries;
mod cargo_install;
mod replica;
mod upgrade;
