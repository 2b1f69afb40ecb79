//! Whether each vCenter has CNS, and whether the volumes that are named by an id can be found.

use futures::{StreamExt, stream};

use super::cns_catalogue::CnsCatalogue;
use super::datastores::VisibleStorage;
use super::report::{Report, Topic};
use super::storage_use::{StorageUse, VsphereVolume};
use super::vcenters::{ConnectedVCenter, with_remedy};
use super::verdict::{Obstacle, Verdict, is_usable, record};
use crate::services::Services;
use crate::vclib::{Client, VolumeId};
use crate::volume::handle::DiskName;
use crate::volume::presence::Presence;

const SEARCHES_AT_ONCE: usize = 8;

pub async fn check_vcenters(report: &mut Report, connected: &[ConnectedVCenter], storage: &StorageUse) {
    let Some(severity) = storage.severity.filter(|_| storage.uses_cns()) else { return };
    for ConnectedVCenter { name, api, .. } in connected {
        match api.session.call(|client: Client| async move { client.require_cns().await }).await {
            Ok(()) => report.pass(Topic::Volumes, format!("vCenter {name} has CNS")),
            Err(error) => {
                let why = with_remedy(&error);
                let message = format!("vCenter {name} can serve only volumes whose handle is a path: {why}");
                report.add(Topic::Volumes, severity, message);
            }
        }
    }
}

pub async fn check(
    report: &mut Report,
    services: &Services,
    storage: &StorageUse,
    visible: &VisibleStorage,
    cns: &CnsCatalogue,
) {
    let volumes = storage.volumes.iter().flatten().filter_map(|volume| Some((volume, volume.cns_id()?)));
    let verdicts = stream::iter(volumes)
        .map(async |(volume, id)| (volume, judge(services, visible, cns, volume, id).await));
    for (volume, verdict) in verdicts.buffered(SEARCHES_AT_ONCE).collect::<Vec<_>>().await {
        record(report, volume, &storage.driver, verdict);
    }
}

async fn judge(
    services: &Services,
    visible: &VisibleStorage,
    cns: &CnsCatalogue,
    volume: &VsphereVolume,
    id: VolumeId,
) -> Verdict {
    is_usable(volume)?;
    let missing = || Obstacle::Certain("cannot be served, because no vCenter has them", id.to_string());
    let (url, remark) = match (volume.entry_in(cns), cns.unread.first()) {
        (Some(entry), _) if entry.is_share => {
            let why = "the share has no NFS 4.1 access point; check vSAN's file service";
            let unreachable = Obstacle::Certain("cannot be mounted", why.into());
            return entry.access_point.as_ref().map(|_| None).ok_or(unreachable);
        }
        (Some(entry), _) => (entry.datastore_url.clone(), None),
        (None, Some((_, error))) => return Err(Obstacle::Unknown(error.to_string())),
        (None, None) if volume.is_share() => return Err(missing()),
        (None, None) => match services.volumes.storage().find_disk(&DiskName::of(id.clone())).await {
            Presence::Present(disk) => {
                (disk.store.datastore.url.clone(), Some("it is a First Class Disk that CNS does not have"))
            }
            Presence::Absent => return Err(missing()),
            Presence::Unknown(why) => return Err(Obstacle::Unknown(why.to_string())),
        },
    };
    check_reach(visible, &url).map(|()| remark.map(str::to_owned))
}

fn check_reach(visible: &VisibleStorage, url: &str) -> Result<(), Obstacle> {
    let stores = Vec::from_iter(visible.topology.stores.iter().filter(|store| store.datastore.url == url));
    if stores.iter().any(|store| visible.topology.is_mounted_by_any_node(store)) {
        return Ok(());
    }
    if !visible.is_complete {
        return Err(Obstacle::Unknown("not every vCenter has listed its datastores".into()));
    }
    visible.require_hosts().map_err(Obstacle::Unknown)?;
    let why = match stores.first() {
        Some(store) => format!("no Node's host can write to {store}; mount it there"),
        None => format!("the account sees no datastore {url} in the config's datacenters"),
    };
    Err(Obstacle::Certain("cannot be served, because of their datastores", why))
}
