//! Kubernetes on VMware vSphere.
//!
//! The `vsphere-provider` binary is the controller. As a library, this crate offers the same answers
//! that the controller works from: load a [`Config`], start a [`Provider`], and ask it.

#![warn(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod actors;
mod backoff;
mod check;
mod cli;
mod config;
mod controllers;
mod csi;
mod error;
mod http;
mod k8s;
mod metrics;
mod node;
mod provider;
mod selftest;
mod services;
#[cfg(test)]
#[path = "../tests/simulation/mod.rs"]
mod simulation;
mod vclib;
mod volume;

#[doc(hidden)]
pub use cli::main;
pub use config::{Config, ConfigError};
pub use error::Error;
pub use node::addresses::{Address, AddressKind};
pub use node::zones::Zone;
pub use provider::{Instance, Provider, VolumeRequest};
pub use services::nodes::{Host, Machine};
pub use volume::outcome::{Attachment, Volume, VolumeListing};
