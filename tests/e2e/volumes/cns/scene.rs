//! What the tests of CNS volumes share.

use testbed::csi::proto::*;
use testbed::*;
use tonic::{Code, Status};

use crate::support::*;

pub const GOLD: (&str, &str) = ("storagepolicyname", "gold");
pub const UNKNOWN_ID: &str = "7d3c9a61-20be-4f85-a1c4-02005e10c0de";

/// Two Nodes, and the datastores `blue` and `red`. The first has more room, and only the second satisfies `gold`.
pub fn builder() -> VolumeBedBuilder {
    builder_for(VCenterOptions::default())
}

pub fn builder_for(options: VCenterOptions) -> VolumeBedBuilder {
    VolumeBed::builder()
        .vcenter(options)
        .datastore(DatastoreSpec::named("blue").free_bytes(900 * GIB))
        .datastore(DatastoreSpec::named("red").vsan().free_bytes(100 * GIB))
        .policy("gold", &["red"])
        .nodes([1, 2].map(storage_worker))
        .cns()
}

/// A disk on `blue` as VMware's driver makes it, whose content is its name. Returns its id.
pub async fn vmwares_disk(bed: &VolumeBed, name: &str) -> String {
    let id = bed.vcenter.create_cns_volume(CnsVolumeSpec::block(name, bed.datastore("blue"))).await.id;
    bed.vcenter.write_content(&id, name).await;
    id
}

pub async fn fcd(bed: &VolumeBed, id: &str) -> Fcd {
    bed.vcenter.fcd(id).await.unwrap_or_else(|| panic!("there is no disk {id}"))
}

/// The ids of the disks with this name, in CNS or not.
pub async fn disks_named(bed: &VolumeBed, name: &str) -> Vec<String> {
    bed.vcenter.fcds().await.into_iter().filter(|disk| disk.name == name).map(|disk| disk.id).collect()
}

pub fn restore(name: &str, snapshot: &str, size: u64, parameters: &[(&str, &str)]) -> CreateVolumeRequest {
    copy(name, content_source::Type::Snapshot(content_source::Id { id: snapshot.into() }), size, parameters)
}

pub fn clone(name: &str, volume: &str, size: u64, parameters: &[(&str, &str)]) -> CreateVolumeRequest {
    copy(name, content_source::Type::Volume(content_source::Id { id: volume.into() }), size, parameters)
}

fn copy(
    name: &str,
    source: content_source::Type,
    size: u64,
    parameters: &[(&str, &str)],
) -> CreateVolumeRequest {
    let volume_content_source = Some(ContentSource { r#type: Some(source) });
    CreateVolumeRequest { volume_content_source, capacity_range: gib(size), ..claim(name, parameters) }
}

/// Calls as a sidecar does: again for as long as the code says that work may be going on.
pub async fn until_final<T: std::fmt::Debug>(
    call: impl AsyncFnMut() -> Result<T, Status>,
) -> Result<T, Status> {
    let is_final = |answer: &Result<T, Status>| {
        !answer.as_ref().is_err_and(|status| matches!(status.code(), Code::Unavailable | Code::Aborted))
    };
    eventually("a final answer", call, is_final).await
}
