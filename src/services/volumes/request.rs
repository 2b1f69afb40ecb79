//! What the doors ask for, once they have parsed it.

use crate::services::nodes::NodeRef;
use crate::volume::handle::{SnapshotHandle, VolumeHandle};
use crate::volume::operation::OperationKind;
use crate::volume::parameters::{Parameters, SizeRange};
use crate::volume::path::DatastoreName;
use crate::volume::plan::create::Accessibility;
use crate::volume::plan::guard::Caller;

pub struct NewVolume {
    /// The same name always gives the same disk.
    pub name: String,
    pub size: SizeRange,
    pub parameters: Parameters,
    pub accessibility: Accessibility,
    pub source: Option<ContentSource>,
    pub form: Form,
    /// The namespace and the name of its claim, for vCenter's Container Volumes view.
    pub claim: Option<(String, String)>,
}

/// What a new volume starts as a copy of.
pub enum ContentSource {
    Volume(VolumeHandle),
    Snapshot(SnapshotHandle),
}

/// What to make. A copy of a CNS volume or of a snapshot is a CNS volume, whatever this says.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    Path,
    /// A path that is also registered with CNS, as VMware's driver needs of a migrated class's volume.
    RegisteredPath,
    CnsDisk,
    Share,
}

impl NewVolume {
    pub(super) fn kind(&self) -> OperationKind {
        match (&self.parameters.policy, &self.parameters.vsan) {
            (Some(_), _) => OperationKind::CreateWithPolicy,
            (_, Some(_)) => OperationKind::CreateWithVsanCapabilities,
            (None, None) => OperationKind::Create,
        }
    }
}

#[derive(Clone, Debug, Default)]
pub struct AttachOptions {
    /// The name of a storage policy.
    pub policy: Option<String>,
    /// The policy has replaced the volume's first one, which CNS may still show.
    pub is_policy_changed: bool,
    pub takeover: Takeover,
    /// Leave a plain disk as it is, so that deleting the VM deletes it.
    pub skips_protection: bool,
    /// Afterwards, register a path volume with CNS and write its migration record.
    pub registers_path: bool,
}

/// What to do when another Node has the disk.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Takeover {
    #[default]
    Never,
    /// Detach it there, if nothing in Kubernetes expects it there any more.
    IfAbandoned,
}

#[derive(Clone, Debug)]
pub struct Relocation {
    pub to: DatastoreName,
    /// If this is set, a disk that turns out to be elsewhere stays there.
    pub from: Option<DatastoreName>,
    /// The name of the storage policy that the disk is to have in place of its own.
    pub policy: Option<String>,
}

/// A change to a volume that exists, for a dry run to describe.
pub enum Action {
    Attach(NodeRef, AttachOptions),
    Detach(NodeRef, Caller),
    Delete(Caller),
    Protect,
}
