//! Temporary directories that vanish even if the test is killed.

use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

pub(crate) struct Scratch {
    path: PathBuf,
    /// Removes the directory when its input closes, which the kernel sees to however we end.
    janitor: Child,
}

impl Scratch {
    pub fn new() -> Self {
        let path = tempfile::tempdir().expect("a temporary directory can be made").keep();
        // The second try is for files that a dying child wrote during the first.
        let janitor = Command::new("sh")
            .args(["-c", r#"read -r _; rm -rf "$0" || rm -rf "$0""#])
            .arg(&path)
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .process_group(0)
            .spawn()
            .expect("sh starts");
        Self { path, janitor }
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Replaces the file in one step, so that a process watching it never reads half.
    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> PathBuf {
        let (draft, path) = (self.path.join(format!(".{name}.draft")), self.path.join(name));
        std::fs::write(&draft, contents)
            .and_then(|()| std::fs::rename(&draft, &path))
            .unwrap_or_else(|error| panic!("cannot write {}: {error}", path.display()));
        path
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        // Waiting closes the janitor's input first.
        let _ = self.janitor.wait();
    }
}
