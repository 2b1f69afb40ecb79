//! Where the scripts in `tests/install` have put their binaries.

use std::path::PathBuf;

pub fn from_package() -> PathBuf {
    named_by("INSTALLED_FROM_PACKAGE", "test-install")
}

pub fn from_git() -> PathBuf {
    named_by("INSTALLED_FROM_GIT", "test-install")
}

pub fn previous_release() -> PathBuf {
    named_by("PREVIOUS_RELEASE", "upgrade-test")
}

fn named_by(variable: &str, make_target: &str) -> PathBuf {
    std::env::var_os(variable)
        .unwrap_or_else(|| panic!("{variable} is not set: run make {make_target}"))
        .into()
}
