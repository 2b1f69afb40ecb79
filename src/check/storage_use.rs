//! Whether the cluster uses volumes, which decides how grave it is that they would not work.

use std::collections::BTreeMap;
use std::convert::identity;

use k8s_openapi::api::core::v1::{PersistentVolume, TopologySelectorTerm};
use k8s_openapi::api::storage::v1::StorageClass;
use kube::ResourceExt;

use super::class_keys::{IN_TREE_PROVISIONER, mistake_in};
use super::cluster::OUT_OF_REACH;
use super::cns_catalogue::CnsCatalogue;
use super::options::{Options, VolumeMode};
use super::report::Outcome;
use crate::csi::DEFAULT_DRIVER_NAME;
use crate::k8s::list;
use crate::vclib::{CnsVolume, VolumeId};
use crate::volume::handle::VolumeHandle;
use crate::volume::parameters::Parameters;
use crate::volume::record::MIGRATION_DRIVER;

pub struct StorageUse {
    pub driver: String,
    /// New volumes are to be made in CNS.
    pub makes_cns: bool,
    has_in_tree_class: bool,
    /// What it counts as if volumes would not work. `None` if they are not to be checked.
    pub severity: Option<Outcome>,
    /// The driver's StorageClasses, by name.
    pub classes: Vec<(String, Parameters)>,
    /// What is wrong with the parameters of some of those, by the class's name.
    pub class_mistakes: BTreeMap<String, String>,
    /// The `allowedTopologies` of those that have any, but for in-tree ones, whose keys CSI migration rewrites.
    pub class_topologies: BTreeMap<String, Vec<TopologySelectorTerm>>,
    pub volumes: Result<Vec<VsphereVolume>, String>,
    /// Why the StorageClasses are not known.
    pub classes_unread: Option<String>,
}

/// A PersistentVolume that is in-tree, ours or VMware's driver's.
pub struct VsphereVolume {
    pub name: String,
    /// The driver that Kubernetes hands it to.
    pub driver: String,
    pub handle: String,
    pub is_in_tree: bool,
    pub access_modes: Vec<String>,
    pub fs_type: String,
    /// It is attached under a storage policy.
    pub has_policy: bool,
    /// Its claim is gone, so no pod waits for it.
    pub is_released: bool,
}

impl StorageUse {
    pub async fn read(kube: Option<&kube::Client>, options: &Options) -> Self {
        let (driver, mode, makes_cns) = (options.driver.as_str(), options.volumes, options.makes_cns);
        let (volumes, classes) = match kube.filter(|_| mode != VolumeMode::Off) {
            Some(kube) => {
                let (volumes, classes) = tokio::join!(
                    list(kube, |volume| VsphereVolume::of(volume, driver)),
                    list(kube, identity::<StorageClass>)
                );
                let forbidden = |error| format!("{error}; run this as someone who may list them");
                (volumes.map_err(forbidden), classes.map_err(forbidden))
            }
            None => (Err(OUT_OF_REACH.to_owned()), Ok(Vec::new())),
        };
        let volumes = volumes.map(|volumes| Vec::from_iter(volumes.into_iter().flatten()));
        let is_ours = |class: &&StorageClass| {
            class.provisioner == driver
                || (class.provisioner == IN_TREE_PROVISIONER && driver == MIGRATION_DRIVER)
        };
        let ours = Vec::from_iter(classes.iter().flatten().filter(is_ours));
        let is_in_use = !ours.is_empty() || volumes.iter().flatten().any(|volume| volume.driver == driver);
        let severity = match mode {
            VolumeMode::Off => None,
            VolumeMode::Auto if !is_in_use && !makes_cns => Some(Outcome::Warning),
            VolumeMode::Auto | VolumeMode::Required => Some(Outcome::Failed),
        };
        let has_in_tree_class = ours.iter().any(|class| class.provisioner == IN_TREE_PROVISIONER);
        let class_mistakes =
            ours.iter().filter_map(|class| Some((class.name_any(), mistake_in(class)?))).collect();
        let class_topologies = ours
            .iter()
            .filter(|class| class.provisioner == driver)
            .filter_map(|class| Some((class.name_any(), class.allowed_topologies.clone()?)))
            .collect();
        let ours = ours
            .into_iter()
            .map(|class| {
                (class.name_any(), class.parameters.as_ref().map(known_parameters).unwrap_or_default())
            })
            .collect();
        Self {
            driver: driver.into(),
            makes_cns,
            has_in_tree_class,
            severity,
            classes: ours,
            class_mistakes,
            class_topologies,
            volumes,
            classes_unread: classes.err(),
        }
    }

    /// The driver's volumes that a pod may ask for.
    pub fn live_volumes(&self) -> impl Iterator<Item = &VsphereVolume> {
        self.volumes.iter().flatten().filter(|volume| volume.driver == self.driver && !volume.is_released)
    }

    pub fn uses_cns(&self) -> bool {
        self.makes_cns || self.live_volumes().any(|volume| volume.cns_id().is_some())
    }

    /// An in-tree class makes volumes whose handle is a path, whatever other classes make.
    pub fn uses_paths(&self) -> bool {
        !self.makes_cns
            || self.has_in_tree_class
            || self.live_volumes().any(|volume| volume.cns_id().is_none())
    }

    /// Whether a class has a storage policy or vSAN keys.
    pub fn has_policies(&self) -> bool {
        self.classes.iter().any(|(_, class)| class.policy.is_some() || class.vsan.is_some())
    }
}

/// Takes the keys one at a time, because the provisioner's own are among them and would spoil the rest.
fn known_parameters(given: &BTreeMap<String, String>) -> Parameters {
    let mut known = BTreeMap::new();
    for (key, value) in given {
        known.insert(key.clone(), value.clone());
        if Parameters::parse(&known).is_err() {
            known.remove(key);
        }
    }
    Parameters::parse(&known).unwrap_or_default()
}

impl VsphereVolume {
    pub fn cns_id(&self) -> Option<VolumeId> {
        VolumeHandle::parse(&self.handle).ok()?.cns_id()
    }

    pub fn is_share(&self) -> bool {
        matches!(VolumeHandle::parse(&self.handle), Ok(VolumeHandle::Share(_)))
    }

    pub fn entry_in<'a>(&self, cns: &'a CnsCatalogue) -> Option<&'a CnsVolume> {
        cns.volumes.get(&self.cns_id()?).map(|(_, volume)| volume)
    }

    fn of(volume: PersistentVolume, own_driver: &str) -> Option<Self> {
        let (name, spec) = (volume.name_any(), volume.spec?);
        let attributes = spec.csi.as_ref().and_then(|csi| csi.volume_attributes.as_ref());
        let has_policy = attributes.is_some_and(|attributes| known_parameters(attributes).policy.is_some());
        let is_in_tree = spec.csi.is_none();
        let (driver, handle, fs_type) = match (spec.csi, spec.vsphere_volume) {
            (Some(csi), _) => (csi.driver, csi.volume_handle, csi.fs_type),
            (None, Some(old)) => (MIGRATION_DRIVER.to_owned(), old.volume_path, old.fs_type),
            (None, None) => return None,
        };
        let phase = volume.status.and_then(|status| status.phase);
        [own_driver, DEFAULT_DRIVER_NAME, MIGRATION_DRIVER].contains(&&*driver).then(|| Self {
            name,
            driver,
            handle,
            is_in_tree,
            access_modes: spec.access_modes.unwrap_or_default(),
            fs_type: fs_type.filter(|_| spec.volume_mode.as_deref() != Some("Block")).unwrap_or_default(),
            has_policy,
            is_released: matches!(phase.as_deref(), Some("Released" | "Failed")),
        })
    }
}
