//! How large a config may be.

/// The largest file. It is also the most that Kubernetes stores in one Secret or ConfigMap.
pub(super) const MAX_BYTES: usize = 1024 * 1024;

// Every vCenter gets a copy of what it inherits, so these two bound the memory that a file can claim.
pub(super) const MAX_VCENTERS: usize = 256;
pub(super) const MAX_VALUE_BYTES: usize = 64 * 1024;

// VMware's CSI driver does not start beyond these two, so it could not take the volumes back.
pub(super) const MAX_CLUSTER_ID_BYTES: usize = 64;
pub(super) const MAX_TOPOLOGY_CATEGORIES: usize = 5;
