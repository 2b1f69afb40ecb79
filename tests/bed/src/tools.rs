//! Finding what `make tools` installed.

use std::path::{Path, PathBuf};

/// The path of a program in `.tools/bin`, such as `kubectl` or `xmlsec1`.
pub fn tool(name: &str) -> PathBuf {
    installed(&format!("bin/{name}"))
}

/// The path of a file or directory in `.tools`.
pub fn installed(relative: &str) -> PathBuf {
    let repository =
        Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).expect("the crate is in tests/bed");
    let path = repository.join(".tools").join(relative);
    assert!(path.exists(), "{} is missing: run make tools", path.display());
    path
}
