//! `volume import`. It only prints, so that the objects can be read before they are applied.

use std::collections::BTreeMap;

use anyhow::{bail, ensure};
use clap::Args;
use serde_json::{Value, json};

use super::reference::VolumeArgument;
use super::session::{Answer, Session};
use super::values::claim_name;
use crate::cli::csi::driver_name;
use crate::cli::output::size;
use crate::cli::values::{object_name, topology_keys};
use crate::config::{Config, TopologyKeys};
use crate::csi::{DEFAULT_DRIVER_NAME, node_labels};
use crate::k8s::claims::ClaimName;
use crate::node::labels::short_digest;
use crate::volume::handle::VolumeHandle;
use crate::volume::placement::SegmentKeys;
use crate::volume::record::VolumeRecord;

const NAME_DIGEST_BYTES: usize = 8;

#[derive(Debug, Args)]
#[group(id = "ImportFlags")]
pub struct Flags {
    #[command(flatten)]
    volume: VolumeArgument,
    /// The claim to make for it
    #[arg(long, value_name = "NAMESPACE/NAME", value_parser = claim_name)]
    claim: ClaimName,
    /// The PersistentVolume's name [default: one made from the handle]
    #[arg(long, value_parser = object_name)]
    name: Option<String>,
    /// The StorageClass of both, which a claim needs in order to grow
    #[arg(long, value_name = "NAME", value_parser = object_name)]
    storage_class: Option<String>,
    /// The filesystem that a disk has
    #[arg(long, value_name = "TYPE", default_value = "ext4", value_parser = ["ext3", "ext4", "xfs"])]
    fs_type: String,
    /// The disk is a raw block device, with no filesystem
    #[arg(long, conflicts_with = "fs_type")]
    block: bool,
    /// As given to the controller
    #[arg(long, value_name = "NAME", default_value = DEFAULT_DRIVER_NAME, value_parser = driver_name)]
    csi_driver_name: String,
    /// As given to the controller
    #[arg(long, value_name = "standard|vmware", default_value = "standard", value_parser = topology_keys)]
    topology_keys: TopologyKeys,
}

/// The labels of the Nodes that may use a volume, one set for each segment. None means any Node.
type Affinity = Vec<BTreeMap<String, String>>;

pub async fn run(session: &Session<'_>, flags: Flags) -> anyhow::Result<Answer> {
    let (service, handle) = (&session.services.volumes, flags.volume.handle(session.services).await?);
    if flags.claim.get(service.storage().kube()?).await?.is_some() {
        tracing::warn!("the claim {} exists already, and a claim's volume cannot be replaced", flags.claim);
    }
    if matches!(handle, VolumeHandle::Share(_)) {
        let records = service.storage().records().await?;
        require_no_pv(&handle, records.iter().filter(|it| it.handle.is_spelt_like(&handle)))?;
        ensure!(!flags.block, "a file share cannot be a block device");
        return objects(&flags, &handle, service.size(&handle).await?, Affinity::new());
    }
    let disk = service.examine(handle.clone(), "be examined").await?;
    require_no_pv(&handle, disk.all_records())?;
    match &disk.holders {
        Ok(holders) => holders
            .iter()
            .for_each(|it| tracing::warn!("no pod can use it while it is attached to {}", it.owner)),
        Err(why) => tracing::warn!("a VM may still have it: {why}"),
    }
    let config = Config { topology_keys: flags.topology_keys, ..Config::clone(&session.services.config()) };
    let segments = service.affinity(&disk.file.store, SegmentKeys::of(&config)).await?;
    ensure!(
        !(segments.is_empty() && config.has_topology()),
        "there is no zone in which every Node reaches {}; mount it on their hosts",
        disk.file.store
    );
    objects(
        &flags,
        &handle,
        disk.bytes,
        segments.iter().map(|it| node_labels(&flags.csi_driver_name, it)).collect(),
    )
}

/// Two PersistentVolumes would let two Nodes ask for a disk, and either could delete the volume.
fn require_no_pv<'a>(
    handle: &VolumeHandle,
    mut records: impl Iterator<Item = &'a VolumeRecord>,
) -> anyhow::Result<()> {
    if let Some(pv) = records.find_map(|it| it.pv.as_ref()) {
        bail!(
            "{handle} has a PersistentVolume already, {pv}; use that one, or delete it first with its reclaim policy at Retain"
        );
    }
    Ok(())
}

fn objects(flags: &Flags, handle: &VolumeHandle, bytes: u64, affinity: Affinity) -> anyhow::Result<Answer> {
    let (claim, class) = (&flags.claim, flags.storage_class.as_deref().unwrap_or_default());
    let name = flags
        .name
        .clone()
        .unwrap_or_else(|| format!("imported-{}", short_digest(&handle.to_string(), NAME_DIGEST_BYTES)));
    let (access, fs_type) = match handle {
        VolumeHandle::Share(_) => ("ReadWriteMany", Some("nfs4")),
        VolumeHandle::Path(_) | VolumeHandle::Disk(_) => {
            ("ReadWriteOnce", (!flags.block).then_some(&*flags.fs_type))
        }
    };
    let mode = if flags.block { "Block" } else { "Filesystem" };
    let mut volume = json!({
        "apiVersion": "v1",
        "kind": "PersistentVolume",
        "metadata": {"name": name},
        "spec": {
            "accessModes": [access],
            "capacity": {"storage": size(bytes)},
            "claimRef": {"namespace": claim.namespace, "name": claim.name},
            "csi": {"driver": flags.csi_driver_name, "volumeHandle": handle.to_string()},
            "persistentVolumeReclaimPolicy": "Retain",
            "storageClassName": class,
            "volumeMode": mode,
        },
    });
    if let Some(fs_type) = fs_type {
        volume["spec"]["csi"]["fsType"] = fs_type.into();
    }
    if !affinity.is_empty() {
        volume["spec"]["nodeAffinity"] =
            json!({"required": {"nodeSelectorTerms": Vec::from_iter(affinity.iter().map(term))}});
    }
    let claim = json!({
        "apiVersion": "v1",
        "kind": "PersistentVolumeClaim",
        "metadata": {"namespace": claim.namespace, "name": claim.name},
        "spec": {
            "accessModes": [access],
            "resources": {"requests": {"storage": size(bytes)}},
            "storageClassName": class,
            "volumeMode": mode,
            "volumeName": name,
        },
    });
    let items = [volume, claim];
    let text = serde_saphyr::to_string_multiple(&items)?.trim_end().to_owned();
    Ok(Answer::new(json!({"apiVersion": "v1", "kind": "List", "items": items}), text))
}

fn term(labels: &BTreeMap<String, String>) -> Value {
    let expressions =
        labels.iter().map(|(key, value)| json!({"key": key, "operator": "In", "values": [value]}));
    json!({"matchExpressions": Vec::from_iter(expressions)})
}
