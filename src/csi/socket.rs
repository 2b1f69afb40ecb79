//! The Unix socket that a CSI service listens on.

use std::fs::{self, Permissions};
use std::os::unix::fs::{FileTypeExt, PermissionsExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, bail};
use tokio::net::{UnixListener, UnixSocket, UnixStream};
use tokio_stream::wrappers::UnixListenerStream;

/// Whoever can connect can delete disks.
const OWNER_AND_GROUP: u32 = 0o660;
const BACKLOG: u32 = 1024;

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
        let cannot_listen = || format!("cannot listen on {shown}");
        let socket = UnixSocket::new_stream().with_context(cannot_listen)?;
        socket.bind(path).with_context(cannot_listen)?;
        // The file is made with the umask's mode, but refuses every connection until it listens.
        fs::set_permissions(path, Permissions::from_mode(OWNER_AND_GROUP))
            .with_context(|| format!("cannot protect {shown}"))?;
        let listener = socket.listen(BACKLOG).with_context(cannot_listen)?;
        tracing::info!(socket = %shown, "serving CSI");
        Ok(Self(listener))
    }

    pub(super) fn connections(self) -> UnixListenerStream {
        UnixListenerStream::new(self.0)
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::net;

    use super::*;

    #[tokio::test]
    async fn the_mode_is_set_before_anyone_can_connect() {
        let directory = tempfile::tempdir().unwrap();
        for round in 0..200 {
            let path = directory.path().join(round.to_string());
            let (started, has_started) = std::sync::mpsc::channel();
            let first_caller = std::thread::spawn({
                let path = path.clone();
                move || {
                    started.send(()).unwrap();
                    while net::UnixStream::connect(&path).is_err() {}
                    fs::metadata(&path).unwrap().permissions().mode() & 0o777
                }
            });
            has_started.recv().unwrap();
            let _socket = Socket::bind(&path).await.unwrap();
            assert_eq!(first_caller.join().unwrap(), OWNER_AND_GROUP);
        }
    }
}
