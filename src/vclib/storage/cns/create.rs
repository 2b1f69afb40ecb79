//! Puts a new volume in CNS.

use super::metadata::{CnsEntity, CnsOwner};
use crate::vclib::client::Client;
use crate::vclib::property::TaskResult;
use crate::vclib::storage::profile::Profile;
use crate::vclib::storage::snapshot::DiskSnapshot;
use crate::vclib::storage::volume_id::{VolumeId, wrapped_id};
use crate::vclib::wire::{MoRef, Result, Xml, version};

const FIRST_WITH_CHOSEN_IDS: &str = "9.1";

#[derive(Clone, Copy)]
pub struct CnsSpec<'a> {
    pub name: &'a str,
    /// The id that it is to have. Releases that cannot be told one choose their own.
    pub id: Option<&'a VolumeId>,
    pub owner: &'a CnsOwner,
    pub entities: &'a [CnsEntity],
    pub profile: Option<&'a Profile>,
    pub content: CnsContent<'a>,
}

#[derive(Clone, Copy)]
pub enum CnsContent<'a> {
    /// It is thin, unless its policy says otherwise.
    EmptyDisk {
        datastore: &'a MoRef,
        bytes: u64,
    },
    /// A full copy. Its datastore and size must be those of the snapshot's volume.
    Restored {
        datastore: &'a MoRef,
        bytes: u64,
        snapshot: &'a DiskSnapshot,
    },
    ExistingDisk(&'a VolumeId),
    Share {
        datastore: &'a MoRef,
        bytes: u64,
        rules: &'a [ShareRule<'a>],
    },
}

/// What the clients at some addresses may do with a share.
pub struct ShareRule<'a> {
    pub ips: &'a str,
    /// As vSAN spells it, such as `READ_WRITE`.
    pub permissions: &'a str,
    pub allows_root: bool,
}

impl CnsContent<'_> {
    fn datastore(&self) -> Option<&MoRef> {
        match self {
            Self::EmptyDisk { datastore, .. }
            | Self::Restored { datastore, .. }
            | Self::Share { datastore, .. } => Some(datastore),
            Self::ExistingDisk(_) => None,
        }
    }

    fn backing(&self) -> Xml {
        let capacity = |bytes: &u64| Xml::new().text("capacityInMb", bytes >> 20);
        let (kind, fields) = match self {
            Self::EmptyDisk { bytes, .. } | Self::Restored { bytes, .. } => {
                ("CnsBlockBackingDetails", capacity(bytes))
            }
            Self::ExistingDisk(id) => ("CnsBlockBackingDetails", Xml::new().text("backingDiskId", id)),
            Self::Share { bytes, .. } => ("CnsVsanFileShareBackingDetails", capacity(bytes)),
        };
        Xml::new().typed("backingObjectDetails", kind, fields)
    }

    fn last_fields(&self) -> Xml {
        match self {
            Self::EmptyDisk { .. } | Self::ExistingDisk(_) => Xml::new(),
            Self::Restored { snapshot, .. } => {
                let source = snapshot.volume.named("volumeId").then(wrapped_id("snapshotId", &snapshot.id));
                Xml::new().typed("volumeSource", "CnsSnapshotVolumeSource", source)
            }
            Self::Share { bytes, rules, .. } => {
                let fields = Xml::new().text("softQuotaInMb", bytes >> 20).each(*rules, |xml, rule| {
                    let rule = Xml::new()
                        .text("ips", rule.ips)
                        .text("permissions", rule.permissions)
                        .text("allowRoot", rule.allows_root);
                    xml.nest("permission", rule)
                });
                Xml::new().typed("createSpec", "CnsVSANFileCreateSpec", fields)
            }
        }
    }
}

impl TaskResult {
    /// The result of [`Client::start_cns_creation`].
    pub fn created_volume(&self) -> Result<VolumeId> {
        VolumeId::read(self.cns_entry()?, "volumeId")
    }
}

impl Client {
    pub fn takes_chosen_ids(&self) -> bool {
        version::is_at_least(&self.service.product_version, FIRST_WITH_CHOSEN_IDS)
    }

    /// To register a disk that CNS has already fails with `AlreadyExists`.
    pub async fn start_cns_creation(&self, spec: CnsSpec<'_>) -> Result<MoRef> {
        let CnsSpec { name, id, owner, entities, profile, content } = spec;
        let fields = Xml::new()
            .text("name", name)
            .text("volumeType", if matches!(content, CnsContent::Share { .. }) { "FILE" } else { "BLOCK" })
            .each(id.filter(|_| self.takes_chosen_ids()), |xml, id| xml.then(id.named("volumeId")))
            .references("datastores", content.datastore())
            .then(self.metadata(owner, entities, &[]).await?)
            .then(content.backing())
            .then(Profile::optional(profile))
            .then(content.last_fields());
        self.start_cns("CnsCreateVolume", Xml::new().nest("createSpecs", fields)).await
    }
}
