//! The vSphere client. It knows neither actix nor Kubernetes.
//!
//! A [`Transport`] reaches one server, and a [`Client`] is one login on it. Each folder but [`wire`] adds
//! a family of calls to the client. What the rest of the crate may use is re-exported here.

mod auth;
mod client;
mod inventory;
mod leaked_views;
mod property;
mod storage;
mod vm;
mod wire;

pub use auth::{Credentials, RestClient};
pub use client::Client;
pub use inventory::{Datacenter, Entity, Located, Tag, Tree, VmSummary, unescape};
pub use property::{Members, PAGE_SIZE, TaskResult, TaskUpdate, TaskWatch, lost as lost_task};
pub use storage::cns::{
    CnsContent, CnsEntity, CnsFilter, CnsOwner, CnsSpec, CnsVolume, EntityKind, EntityName, ShareRule,
};
pub use storage::{
    Datastore, DiskFile, DiskFormat, DiskSnapshot, DiskSpec, DiskUuid, FirstClassDisk, Policies, Profile,
    VolumeId, first_class_name,
};
pub use vm::scratch::EmptyVm;
pub use vm::{
    Carrier, Change, ConnectionState, Detail, DeviceChange, Disk, DiskListing, DiskMode, Guest, GuestNic,
    Hardware, PowerState, Role, ScsiController, ScsiControllerType, Slot, Tools, VmFacts, VmSettings, Watch,
};
pub use wire::recording::{Exchange, Field, Recorder, rewrite_texts};
pub use wire::{
    Endpoint, Error, Fault, FaultKind, MoRef, Observer, Result, Secret, Service, Thumbprint, Transport,
    Trust, crypto_provider, http_client, unless,
};
