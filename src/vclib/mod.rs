//! The vSphere client. It knows neither actix nor Kubernetes.
//!
//! A [`Transport`] reaches one server, a [`Client`] is one login on it, and each other file adds one
//! family of calls to the client.

mod client;
mod credentials;
mod endpoint;
mod error;
mod fault;
mod guest;
mod inventory;
mod login;
mod property;
mod reference;
mod request;
mod rest;
mod search;
mod session_manager;
mod soap;
mod sts;
mod tags;
mod thumbprint;
mod tls;
mod transport;
mod version;
mod view;
mod vm;
mod watch;
mod xml;

pub use client::Client;
pub use credentials::{Credentials, Secret};
pub use endpoint::Endpoint;
pub use error::{Error, Result};
pub use fault::{Fault, FaultKind};
pub use guest::{Guest, GuestNic};
pub use inventory::{Datacenter, Entity, Tree};
pub use reference::MoRef;
pub use rest::RestClient;
pub use search::{PAGE_SIZE, VmSummary};
pub use tags::Tag;
pub use thumbprint::Thumbprint;
pub use tls::{Trust, crypto_provider};
pub use transport::{Observer, Transport};
pub use vm::{ConnectionState, PowerState, Role, VmFacts};
pub use watch::{Change, Members, Watch};
