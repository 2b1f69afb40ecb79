//! What VMware's driver could not take back, or would do twice.

use std::collections::HashMap;

use k8s_openapi::api::core::v1::PersistentVolumeClaim;
use kube::ResourceExt;

use super::facts::{FEATURE_STATES, Switch, known, note};
use crate::check::cns_catalogue::CnsCatalogue;
use crate::check::report::{Outcome, Report, Subject, Topic, count};
use crate::check::storage_use::VsphereVolume;
use crate::k8s::{self, cns_records, snapshot_contents};
use crate::vclib::VolumeId;
use crate::volume::handle::VolumeHandle;
use crate::volume::record::MIGRATION_DRIVER;

/// Beside those that the provisioner keeps to itself.
const KNOWN_KEYS: [&str; 3] = ["storagepolicyname", "datastoreurl", "fstype"];
const PROVISIONERS_PREFIX: &str = "csi.storage.k8s.io/";
/// Kubernetes sets it once a claim is to be provisioned, so not while it waits for its first pod.
const PROVISIONER_ANNOTATION: &str = "volume.kubernetes.io/storage-provisioner";

/// What VMware's driver looks a volume up in.
#[derive(Default)]
struct Records<'a> {
    has_several_vcenters: bool,
    /// The vCenter in whose CNS each volume is.
    in_cns: HashMap<&'a VolumeId, &'a str>,
    /// By path, spelt exactly as in the record.
    migrations: HashMap<String, VolumeId>,
    volume_infos: HashMap<VolumeId, String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Obstacle {
    PathAmongVCenters,
    PathInCsiVolume,
    NoMigrationRecord,
    NotInCns,
    NoVolumeInfo,
}

impl Obstacle {
    fn message(self) -> &'static str {
        match self {
            Self::PathAmongVCenters => {
                "with several vCenters, VMware's driver serves no volume whose handle is a path; copy their data to \
                 new claims"
            }
            Self::PathInCsiVolume => {
                "VMware's driver cannot take back a CSI PersistentVolume whose handle is a path; copy their data to \
                 new claims, made with --new-volumes cns"
            }
            Self::NoMigrationRecord => {
                "these in-tree volumes have no CnsVSphereVolumeMigration record; with --new-volumes cns, this driver \
                 writes one when it next attaches each"
            }
            Self::NotInCns => {
                "VMware's driver cannot attach, detach or grow these, because CNS does not have them; with \
                 --new-volumes cns, this driver registers a disk when it next attaches it"
            }
            Self::NoVolumeInfo => {
                "with several vCenters, VMware's driver needs a CNSVolumeInfo that names each volume's vCenter; create \
                 each as docs/guides/hand-back.md shows"
            }
        }
    }
}

impl Records<'_> {
    fn obstacle(&self, handle: &str, is_in_tree: bool) -> Option<Obstacle> {
        let id = match VolumeHandle::parse(handle).ok().and_then(|handle| handle.cns_id()) {
            Some(id) => id,
            None if self.has_several_vcenters => return Some(Obstacle::PathAmongVCenters),
            None if !is_in_tree => return Some(Obstacle::PathInCsiVolume),
            None => match self.migrations.get(handle) {
                Some(id) => id.clone(),
                None => return Some(Obstacle::NoMigrationRecord),
            },
        };
        let Some(vcenter) = self.in_cns.get(&id) else { return Some(Obstacle::NotInCns) };
        let is_recorded = self.volume_infos.get(&id).is_some_and(|it| it.eq_ignore_ascii_case(vcenter));
        (self.has_several_vcenters && !is_recorded).then_some(Obstacle::NoVolumeInfo)
    }
}

pub async fn check(report: &mut Report, switch: &Switch<'_>) {
    check_volumes(report, switch).await;
    check_classes(report, switch).await;
    let config = switch.services.config();
    if config.vcenters.len() > 1 && !config.has_topology() {
        report.fail(
            Topic::Switch,
            "with several vCenters, VMware's driver needs topology-categories in the config",
        );
    }
    check_unfinished_work(report, switch).await;
    if switch.feature_states(report).await == Some(None) {
        let message = format!(
            "there is no ConfigMap {}/{FEATURE_STATES}; VMware's manifest restores it",
            switch.namespace
        );
        report.add(Topic::Switch, Outcome::Warning, message);
    }
}

async fn check_volumes(report: &mut Report, switch: &Switch<'_>) {
    let foreign = switch.storage.volumes.iter().flatten().filter(|volume| volume.driver != MIGRATION_DRIVER);
    for VsphereVolume { name, driver, .. } in foreign {
        let message =
            "VMware's driver does not serve these, so keep a release of this one under their driver's name";
        note(report, Outcome::Warning, message, name, driver);
    }

    let (migrations, volume_infos) = tokio::join!(
        cns_records::migrations(switch.kube),
        cns_records::volume_infos(switch.kube, switch.namespace)
    );
    let Some(migrations) = known(report, "the CnsVSphereVolumeMigration records", migrations) else { return };
    let Some(volume_infos) = known(report, "the CNSVolumeInfo records", volume_infos) else { return };
    let migrated = Vec::from_iter(migrations.iter().map(|record| record.id.clone()));
    let migrated = CnsCatalogue::read(switch.services, &migrated).await;
    if let Some((vcenter, error)) = switch.cns.unread.iter().chain(&migrated.unread).next() {
        return super::cannot_read(report, &format!("the CNS volumes of vCenter {vcenter}"), error);
    }
    let in_cns = switch.cns.volumes.iter().chain(&migrated.volumes);
    let records = Records {
        has_several_vcenters: switch.services.config().vcenters.len() > 1,
        in_cns: in_cns.map(|(id, (vcenter, _))| (id, &**vcenter)).collect(),
        migrations: migrations.into_iter().map(|record| (record.path, record.id)).collect(),
        volume_infos: volume_infos.into_iter().collect(),
    };
    for volume in switch.volumes() {
        let (outcome, message) = match records.obstacle(&volume.handle, volume.is_in_tree) {
            Some(obstacle) => (Outcome::Failed, obstacle.message()),
            None => (Outcome::Passed, "VMware's driver can take these back"),
        };
        report.add_about(Topic::Switch, outcome, message, Subject::named(&volume.name));
    }
}

async fn check_classes(report: &mut Report, switch: &Switch<'_>) {
    let Some(classes) = switch.classes(report).await else { return };
    let mut usable = 0;
    for class in &classes {
        let keys = class.parameters.iter().flatten().map(|(key, _)| key.as_str());
        let unknown = Vec::from_iter(keys.filter(|key| !is_known_to_vmware(key)));
        if unknown.is_empty() {
            usable += 1;
        } else {
            let message =
                "VMware's driver refuses the parameters of these StorageClasses; make each anew without them";
            note(report, Outcome::Failed, message, &class.name_any(), unknown.join(", "));
        }
    }
    if usable == classes.len() {
        report.pass(Topic::Switch, "no StorageClass has a parameter that VMware's driver refuses");
    }
}

fn is_known_to_vmware(key: &str) -> bool {
    key.starts_with(PROVISIONERS_PREFIX) || KNOWN_KEYS.contains(&&*key.to_lowercase())
}

async fn check_unfinished_work(report: &mut Report, switch: &Switch<'_>) {
    let (claims, snapshots) = tokio::join!(
        k8s::list(switch.kube, pending_claim),
        snapshot_contents::of(switch.kube, MIGRATION_DRIVER)
    );
    let Some(claims) = known(report, "the claims", claims) else { return };
    let Some(snapshots) = known(report, "the VolumeSnapshotContents", snapshots) else { return };
    let unready =
        snapshots.iter().filter(|it| !it.is_ready).map(|it| format!("VolumeSnapshotContent {}", it.name));
    let pending = Vec::from_iter(claims.into_iter().flatten().chain(unready));
    if pending.is_empty() {
        report.pass(
            Topic::Switch,
            format!("no claim is pending, and none of {}", count(snapshots.len(), "snapshot")),
        );
    }
    let message = "these are pending, and VMware's driver might make each a second time; let them finish, or delete them";
    pending
        .into_iter()
        .for_each(|name| report.add_about(Topic::Switch, Outcome::Failed, message, Subject::named(name)));

    let message = "VMware's driver can neither restore nor delete a snapshot of a volume whose handle is a path; \
                   delete these first";
    for snapshot in snapshots.iter().filter(|it| it.handle.as_ref().is_some_and(|it| it.contains(".vmdk"))) {
        report.add_about(Topic::Switch, Outcome::Failed, message, Subject::named(&snapshot.name));
    }
}

fn pending_claim(claim: PersistentVolumeClaim) -> Option<String> {
    let is_ours =
        claim.annotations().get(PROVISIONER_ANNOTATION).is_some_and(|name| name == MIGRATION_DRIVER);
    let is_bound =
        claim.spec.as_ref().and_then(|spec| spec.volume_name.as_ref()).is_some_and(|it| !it.is_empty());
    (is_ours && !is_bound)
        .then(|| format!("claim {}/{}", claim.namespace().unwrap_or_default(), claim.name_any()))
}

#[cfg(test)]
mod tests {
    use super::Obstacle::*;
    use super::*;

    const KNOWN: &str = "7d3c9a61-20be-4f85-a1c4-02005e10c0de";
    const FORGOTTEN: &str = "7d3c9a61-20be-4f85-a1c4-02005e10dead";

    #[test]
    fn a_volume_goes_back_only_if_vmwares_driver_can_look_it_up() {
        let known = VolumeId::new(KNOWN);
        let one = || Records {
            in_cns: [(&known, "vc-a")].into(),
            migrations: [
                ("[ds] a.vmdk".into(), known.clone()),
                ("[ds] b.vmdk".into(), VolumeId::new(FORGOTTEN)),
            ]
            .into(),
            ..Records::default()
        };
        let several = |recorded: &[&str]| Records {
            has_several_vcenters: true,
            volume_infos: recorded.iter().map(|vcenter| (known.clone(), vcenter.to_string())).collect(),
            ..one()
        };
        for (records, handle, is_in_tree, expected) in [
            (one(), KNOWN, false, None),
            (one(), FORGOTTEN, false, Some(NotInCns)),
            (one(), "[ds] a.vmdk", true, None),
            (one(), "[ds] a.vmdk", false, Some(PathInCsiVolume)),
            (one(), "[ds] a", true, Some(NoMigrationRecord)),
            (one(), "[ds] b.vmdk", true, Some(NotInCns)),
            (several(&["vc-a"]), KNOWN, false, None),
            (several(&["vc-b"]), KNOWN, false, Some(NoVolumeInfo)),
            (several(&[]), KNOWN, false, Some(NoVolumeInfo)),
            (several(&["vc-a"]), "[ds] a.vmdk", true, Some(PathAmongVCenters)),
        ] {
            assert_eq!(records.obstacle(handle, is_in_tree), expected, "{handle}");
        }
    }

    #[test]
    fn vmware_takes_its_own_keys_in_any_case_and_none_of_ours() {
        let keys = ["StoragePolicyName", "csi.storage.k8s.io/fstype", "diskformat", "datastore"];
        assert_eq!(keys.map(is_known_to_vmware), [true, true, false, false]);
    }
}
