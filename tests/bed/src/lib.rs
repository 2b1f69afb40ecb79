//! Real parts on loopback for end-to-end tests: a [`Cluster`], simulated [`VCenter`]s and the
//! [`Controller`] under test. `docs/contributing/testing.md` is the manual.
//!
//! Whatever goes wrong panics with a message, and dropping a part ends its processes.

mod browser;
mod cluster;
mod controller;
pub mod csi;
mod loop_disk;
mod metrics;
mod net;
mod node_machine;
mod pki;
mod process;
mod program;
mod proxy;
mod relay;
mod route;
mod schema;
mod scratch;
mod solution_user;
mod tools;
mod vcenter;
mod wait;
mod xml;

pub use browser::Browser;
pub use cluster::{
    ApiCall, ApiRelay, AuditTail, Cluster, EtcdBackup, NodeFacts, SHUTDOWN_TAINT, TestAttachment, TestNode,
    UNINITIALIZED_TAINT,
};
pub use controller::{Controller, ControllerCommand};
pub use csi::CsiSocket;
pub use loop_disk::LoopDisk;
pub use metrics::Metrics;
pub use net::ReservedPort;
pub use nix::sys::signal::Signal;
pub use node_machine::{NodeMachine, NodePlugin};
pub use program::Program;
pub use proxy::ConnectProxy;
pub use relay::{Recording, Reply, Request, Rule, RuleId, Trigger};
pub use route::Route;
pub use solution_user::SolutionUser;
pub use tools::{installed, tool};
pub use vcenter::{
    AbsentDetach, AccountRole, AttachedDisk, Bus, CLUSTER_ID, CnsEntity, CnsOwner, CnsVolume, CnsVolumeSpec,
    ConnectionState, Datastore, DatastoreSpec, Defect, DiskFile, DiskMode, FaultPlace, Fcd, FcdSnapshot,
    FirstClassDisk, GIB, Guest, MIB, Mount, NetPermission, Nic, ObjectRef, Power, Role, ScsiController,
    ScsiKind, TaskKind, Usage, VCenter, VCenterOptions, Vm, VmSpec,
};
pub use wait::{consistently, eventually, eventually_within};
