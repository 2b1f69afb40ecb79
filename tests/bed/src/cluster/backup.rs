//! Backing up etcd, and restoring it.

use std::path::Path;
use std::process::Command;

use k8s_openapi::api::core::v1::Namespace;
use kube::Api;
use nix::sys::signal::Signal;

use super::{Cluster, servers};
use crate::scratch::Scratch;
use crate::wait::eventually;

const DATA: &str = "data";
/// More than can be written between the reading of the latest revision and the end of the API server.
const REVISION_MARGIN: u64 = 1000;

/// A copy of etcd's data.
pub struct EtcdBackup(Scratch);

impl Cluster {
    /// Copies the data while etcd is paused, so that the copy is what a crash would have left.
    pub async fn back_up_etcd(&self) -> EtcdBackup {
        let backup = Scratch::new();
        self.etcd.signal(Signal::SIGSTOP);
        eventually("etcd to pause", async || self.etcd.is_paused(), |is_paused| *is_paused).await;
        copy(&self.scratch.path().join(DATA), backup.path()).await;
        self.etcd.signal(Signal::SIGCONT);
        EtcdBackup(backup)
    }

    /// Kills both servers, and starts them on the backup. As etcd's manual asks for Kubernetes, the revision is
    /// raised above every earlier one and marked as compacted, so that each watcher has to list again.
    pub async fn restore_etcd(&mut self, backup: EtcdBackup) {
        let listed = Api::<Namespace>::all(self.client()).list(&Default::default()).await;
        let version = listed.expect("namespaces can be listed").metadata.resource_version;
        let revision: u64 = version.and_then(|it| it.parse().ok()).expect("a list's version is a revision");
        self.api_server.kill().await;
        self.etcd.kill().await;

        std::fs::remove_dir_all(self.scratch.path().join(DATA)).expect("etcd's data can be removed");
        copy(&backup.0.path().join(DATA), self.scratch.path()).await;
        self.etcd = servers::start_etcd(&self.scratch, revision + REVISION_MARGIN).await;
        self.api_server = servers::spawn_api_server(&self.scratch, self.port.address());
        self.wait_until_ready().await;
    }
}

async fn copy(directory: &Path, into: &Path) {
    let mut command = Command::new("cp");
    command.arg("--recursive").args([directory, into]);
    let status =
        tokio::task::spawn_blocking(move || command.status()).await.expect("the copy does not panic");
    assert!(status.expect("cp starts").success(), "cannot copy {}", directory.display());
}
