//! Mounts file shares, and keeps a dead file server from holding up anything else.
//!
//! A call into a hard NFS mount returns only when its server does. So each such call has a thread of its own,
//! outside the pool that disks use, and its caller waits for a limited time. A share has at most one thread
//! that mounts and one that measures, however many pods use it and however often the kubelet asks.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use nix::errno::Errno;
use nix::mount::{MsFlags, mount};
use nix::sched::{CloneFlags, setns};
use tokio::sync::oneshot;
use tokio::time::timeout;

use super::access_point::AccessPoint;
use super::claims::Claims;
use super::mount_options::MountOptions;
use super::mount_table::{Mount, MountTable};
use super::system::{Cannot, unless_absent};
use super::{mounting, statistics};
use crate::csi::proto::VolumeUsage;
use crate::error::Error;

const FILESYSTEM: &str = "nfs4";

pub struct Shares {
    /// The network namespace to mount from, if not the plugin's own.
    network: Option<Arc<File>>,
    patience: Duration,
    mounts: Claims,
    measurements: Claims,
}

impl Shares {
    pub fn new(network: Option<File>, patience: Duration) -> Self {
        Self {
            network: network.map(Arc::new),
            patience,
            mounts: Claims::start(),
            measurements: Claims::start(),
        }
    }

    /// The target is made before anything can hang. If an unpublish then removes it, a late mount fails.
    pub(super) async fn publish(
        &self,
        share: &str,
        source: AccessPoint,
        target: PathBuf,
        options: MountOptions,
    ) -> Result<(), Error> {
        self.within_patience(share, "mounting", async {
            let (point, flags) = (target.clone(), options.flags);
            let prepare = move || match is_published(&point, flags)? {
                true => Ok(true),
                false => mounting::create_directory(&point).map(|()| false),
            };
            if on_new_thread(prepare).await? {
                return Ok(());
            }
            let (claim, network) = (self.mounts.await_claim(share).await?, self.network.clone());
            on_new_thread(move || {
                let _held = claim;
                mount_share(&source, &target, &options, network.as_deref())
            })
            .await
        })
        .await
    }

    /// It takes no claim. A call can hang only after its mount has left the table, so the next one gets further.
    pub(super) async fn unpublish(&self, share: &str, target: PathBuf) -> Result<(), Error> {
        let work = on_new_thread(move || {
            mounting::detach_all(&target)?;
            unless_absent(fs::remove_dir(&target)).map(drop).or_cannot("remove", &target)
        });
        self.within_patience(share, "unmounting", work).await
    }

    pub(super) async fn measure(&self, share: &str, path: PathBuf) -> Result<Vec<VolumeUsage>, Error> {
        self.within_patience(share, "measuring", async {
            let claim = self.measurements.await_claim(share).await?;
            on_new_thread(move || {
                let _held = claim;
                Mount::of_volume(&path)?;
                statistics::measure_filesystem(&path)
            })
            .await
        })
        .await
    }

    async fn within_patience<T>(
        &self,
        share: &str,
        doing: &str,
        work: impl Future<Output = Result<T, Error>>,
    ) -> Result<T, Error> {
        timeout(self.patience, work).await.unwrap_or_else(|_| {
            Err(Error::Unknown(format!(
                "{doing} the share {share} has not ended within {:?}; its file server may be down",
                self.patience
            )))
        })
    }
}

async fn on_new_thread<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, Error> + Send + 'static,
) -> Result<T, Error> {
    let (report, outcome) = oneshot::channel();
    let thread = std::thread::Builder::new().name("share".into()).spawn(move || {
        if let Err(Err(error)) = report.send(work()) {
            tracing::warn!("after its caller had given up: {error}");
        }
    });
    thread.map_err(|error| Error::Unknown(format!("cannot start a thread: {error}")))?;
    outcome.await.map_err(Error::unknown)?
}

/// The mount's source is not compared, since a referral to another of vSAN's file servers changes it.
fn is_published(target: &Path, flags: MsFlags) -> Result<bool, Error> {
    let table = MountTable::read()?;
    let difference = match table.at(target)? {
        None => return Ok(false),
        Some(mount) if !mount.filesystem.starts_with("nfs") => "another volume",
        Some(mount) if (mount.flags ^ flags).contains(MsFlags::MS_RDONLY) => "a share with other flags",
        Some(_) => return Ok(true),
    };
    Err(Error::AlreadyExists(format!("{} already has {difference}", target.display())))
}

/// This moves its thread into `network` for good.
fn mount_share(
    source: &AccessPoint,
    target: &Path,
    options: &MountOptions,
    network: Option<&File>,
) -> Result<(), Error> {
    if is_published(target, options.flags)? {
        return Ok(());
    }
    let addresses = source.resolve(options)?;
    // A mount keeps the network of the thread that made it. A pod's is taken down with the pod.
    if let Some(network) = network {
        setns(network, CloneFlags::CLONE_NEWNET).map_err(|errno| {
            Error::Blocked(format!("cannot enter the host's network ({errno}); see --host-network-namespace"))
        })?;
    }
    let (data, name) = (source.reach(&addresses)?.mount_data(options)?, source.to_string());
    mount(Some(name.as_str()), target, Some(FILESYSTEM), options.flags, Some(data.as_str()))
        .map_err(|errno| explain(errno, &name))?;
    tracing::info!(share = name, path = %target.display(), "published");
    Ok(())
}

fn explain(errno: Errno, share: &str) -> Error {
    let (kind, why): (fn(String) -> Error, _) = match errno {
        Errno::ENODEV => (Error::Blocked, "this Node's kernel has no NFS 4 client; install its module nfsv4"),
        Errno::EACCES | Errno::EPERM => {
            (Error::Blocked, "access is denied; the share's net permissions must admit this Node's address")
        }
        Errno::ENOENT => {
            (Error::NotFound, "the file server has no such share, or the target has been removed")
        }
        Errno::EINVAL => (Error::Invalid, "a mount option is wrong; the kernel's log says which"),
        other => (Error::Unknown, other.desc()),
    };
    kind(format!("cannot mount {share}: {why}"))
}
