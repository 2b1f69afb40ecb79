//! The Unix socket that a CSI service listens on.

use std::fs::{self, Permissions};
use std::os::unix::fs::{FileTypeExt, PermissionsExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, bail};
use tokio::net::{UnixListener, UnixStream};
use tokio_stream::wrappers::UnixListenerStream;

/// Whoever can connect can delete disks.
const OWNER_AND_GROUP: u32 = 0o660;

pub struct Socket(UnixListener);

impl Socket {
    pub fn parse_endpoint(text: &str) -> Result<PathBuf, &'static str> {
        let path =
            text.strip_prefix("unix://").or(text.strip_prefix("unix:")).filter(|path| !path.is_empty());
        path.map(PathBuf::from).ok_or("write it as unix:///path/to/csi.sock")
    }

    /// Replaces the socket that a dead process has left, but nothing else.
    pub async fn bind(path: &Path) -> anyhow::Result<Self> {
        let shown = path.display();
        if let Ok(existing) = fs::symlink_metadata(path) {
            if !existing.file_type().is_socket() {
                bail!("{shown} exists and is not a socket; choose another --csi-endpoint");
            }
            if UnixStream::connect(path).await.is_ok() {
                bail!("another process is serving on {shown}");
            }
            fs::remove_file(path).with_context(|| format!("cannot replace {shown}"))?;
        }
        let listener = UnixListener::bind(path).with_context(|| format!("cannot listen on {shown}"))?;
        fs::set_permissions(path, Permissions::from_mode(OWNER_AND_GROUP))
            .with_context(|| format!("cannot protect {shown}"))?;
        tracing::info!(socket = %shown, "serving CSI");
        Ok(Self(listener))
    }

    pub(super) fn connections(self) -> UnixListenerStream {
        UnixListenerStream::new(self.0)
    }
}
