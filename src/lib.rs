//! Kubernetes on VMware vSphere.

#![warn(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod config;
mod node;
mod vclib;

pub use config::Config;
