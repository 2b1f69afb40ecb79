//! The faults. Each injection returns only once the product has met it.

pub mod etcd_restore;
mod held_tasks;
mod in_kubernetes;
mod in_vsphere;
mod lost_replies;
mod on_the_wire;

pub use in_kubernetes::KubernetesFault;
pub use in_vsphere::VsphereFault;
pub use lost_replies::LostReplies;
pub use on_the_wire::WireFault;
