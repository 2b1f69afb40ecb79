//! What the controller remembers of each PersistentVolume, so that it can name a volume without a request.

use super::handle::VolumeHandle;
use super::record::Move;

/// On a PersistentVolume. Its value names the storage policy that has replaced the one of its class.
pub const POLICY_ANNOTATION: &str = "vsphere-provider/policy";

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct IndexedPv {
    pub handle: VolumeHandle,
    pub moved_to: Option<Move>,
    /// As `namespace/name`. A released PersistentVolume keeps it, so that its deletion can be told by the claim.
    pub claim: Option<String>,
    /// The value of [`POLICY_ANNOTATION`].
    pub policy: Option<String>,
}
