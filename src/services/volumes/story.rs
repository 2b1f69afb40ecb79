//! Puts together what Kubernetes and vSphere each say of one volume.

use super::snapshot::{self, SnapshotFilter};
use super::storage::Storage;
use super::{examine, share};
use crate::actors::operations::Operation;
use crate::error::Error;
use crate::k8s::claims::ClaimName;
use crate::k8s::volume_story;
use crate::volume::handle::VolumeHandle;
use crate::volume::record::VolumeRecord;
use crate::volume::story::{ClusterSide, StorageSide, Story};

/// If vSphere cannot show a volume that Kubernetes names, that is part of the story, and no error.
pub async fn of_volume(
    storage: &Storage,
    operation: &Operation,
    handle: &VolumeHandle,
) -> Result<Story, Error> {
    let mut records = storage.records().await?;
    records.retain(|record| record.handle.is_spelt_like(handle));
    let found = async {
        if matches!(handle, VolumeHandle::Share(_)) {
            let side = of_share(storage, handle).await?;
            return Ok((cluster_side(storage, &records).await?, side, Vec::new()));
        }
        let disk = examine::run(storage, operation, handle, "be examined").await?;
        let snapshots = snapshot::list(storage, &SnapshotFilter::OfVolume(handle.clone())).await?;
        let cluster = cluster_side(storage, &Vec::from_iter(disk.all_records().cloned())).await?;
        let problems = cluster.problems_with(&disk, &snapshots);
        Ok::<_, Error>((cluster, StorageSide::of(&disk, &snapshots), problems))
    };
    let (cluster, side, problems) = match found.await {
        Ok((cluster, side, problems)) => (cluster, Some(side), problems),
        Err(error) if records.is_empty() => return Err(error),
        Err(error) => {
            (cluster_side(storage, &records).await?, None, vec![format!("It cannot be found: {error}")])
        }
    };
    let problems = [cluster.problems(), problems].concat();
    Ok(Story { handle: Some(handle.to_string()), problems, cluster, storage: side })
}

/// For a claim that has no volume yet.
pub async fn of_claim(storage: &Storage, claim: ClaimName) -> Result<Story, Error> {
    let cluster = volume_story::read(storage.kube()?, &[], &[claim]).await?;
    Ok(Story { problems: cluster.problems(), cluster, ..Story::default() })
}

async fn cluster_side(storage: &Storage, records: &[VolumeRecord]) -> Result<ClusterSide, Error> {
    let pvs = Vec::from_iter(records.iter().filter_map(|record| record.pv.clone()));
    let claims = Vec::from_iter(records.iter().filter_map(|record| ClaimName::parse(record.claim.as_ref()?)));
    volume_story::read(storage.kube()?, &pvs, &claims).await
}

async fn of_share(storage: &Storage, handle: &VolumeHandle) -> Result<StorageSide, Error> {
    let (vcenter, share) = share::existing(storage, handle).await?;
    let store = storage.store_where(&vcenter, |store| store.has_url(&share.datastore_url)).await?;
    let policy = match &share.policy_id {
        Some(id) => storage.policy_name(&vcenter, id).await?,
        None => None,
    };
    Ok(StorageSide {
        datastore: store.map_or(share.datastore_url, |store| store.to_string()),
        bytes: share.bytes,
        location: share.access_point,
        policy,
        ..StorageSide::default()
    })
}
