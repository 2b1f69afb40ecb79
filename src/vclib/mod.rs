//! The vSphere client. It knows neither actix nor Kubernetes.
//!
//! A [`Transport`] reaches one server, a [`Client`] is one login on it, and each other file adds one
//! family of calls to the client.

mod client;
mod collector;
mod credentials;
mod datastore;
mod disk;
mod endpoint;
mod equipment;
mod error;
mod fault;
mod first_class;
mod guest;
mod hardware;
mod inventory;
mod litter;
mod login;
mod pbm;
mod privileges;
mod property;
mod reconfigure;
mod reference;
mod request;
mod rest;
mod search;
mod session_manager;
mod soap;
mod sts;
mod tags;
mod task;
mod thumbprint;
mod tls;
mod transport;
mod version;
mod view;
mod vm;
mod watch;
mod xml;

pub use client::{Client, Service};
pub use collector::Members;
pub use credentials::{Credentials, Secret};
pub use datastore::Datastore;
pub use disk::{DiskFile, DiskFormat, DiskSpec, DiskUuid, unless};
pub use endpoint::Endpoint;
pub use equipment::{Equipment, Tools};
pub use error::{Error, Result};
pub use fault::{Fault, FaultKind};
pub use guest::{Guest, GuestNic};
pub use hardware::{Disk, Hardware, ScsiController, ScsiControllerType, Slot};
pub use inventory::{Datacenter, Entity, Located, Tree};
pub use pbm::Policies;
pub use reconfigure::{Carrier, DeviceChange, Profile};
pub use reference::MoRef;
pub use rest::RestClient;
pub use search::{PAGE_SIZE, VmSummary};
pub use tags::Tag;
pub use task::{TaskResult, TaskUpdate, TaskWatch, lost as lost_task};
pub use thumbprint::Thumbprint;
pub use tls::{Trust, crypto_provider};
pub use transport::{Observer, Transport};
pub use vm::{ConnectionState, Detail, PowerState, Role, VmFacts};
pub use watch::{Change, Watch};
