//! Lists the volumes of every kind: for people, and for the attacher.

use std::collections::BTreeMap;

use super::path::list::IDLE_LIFE;
use super::request::Form;
use super::storage::Storage;
use super::{cns, path};
use crate::actors::vcenter::cache::Freshness;
use crate::actors::volume_map::GetSnapshot;
use crate::error::Error;
use crate::volume::outcome::{Publication, VolumeListing};
use crate::volume::plan::list::DiskIndex;

pub async fn listings(storage: &Storage) -> Result<Vec<VolumeListing>, Error> {
    let mut rows = path::list::listings(storage).await?;
    rows.extend(cns::list::listings(storage).await?);
    rows.sort_by(|one, other| one.path.cmp(&other.path));
    Ok(rows)
}

/// The attacher acts on what is missing from this, so a volume in doubt is listed where it was last seen.
///
/// Volumes without a PersistentVolume are looked for only in the form that new ones take.
pub async fn publications(
    storage: &Storage,
    driver: &str,
    form: Form,
) -> Result<BTreeMap<String, Publication>, Error> {
    let changed_at = storage.volume_map.ask(GetSnapshot).await?.files_changed_at;
    let since_change = Freshness::within(changed_at.map_or(IDLE_LIFE, |at| at.elapsed().min(IDLE_LIFE)));
    let nodes = storage.nodes.snapshot().await?;
    let (records, disks) = tokio::try_join!(storage.records(), storage.all_disks(&nodes))?;
    // With no vCenter in reach, the list would say nothing that Kubernetes does not know.
    let watches = storage.nodes.watches().await?;
    if let Some((vcenter, Err(why))) =
        watches.first_key_value().filter(|_| watches.values().all(Result::is_err))
        && disks.iter().all(|node| node.doubt.is_some())
        && !disks.is_empty()
    {
        return Err(Error::Unknown(format!("vCenter {vcenter}: {why}")));
    }
    let (index, is_cns) = (DiskIndex::new(&disks), form == Form::CnsDisk);
    let mut published =
        path::list::publications(storage, driver, &records, &index, (!is_cns).then_some(since_change))
            .await?;
    published.extend(
        cns::list::publications(storage, driver, &records, &index, is_cns.then_some(since_change)).await,
    );
    Ok(published)
}
