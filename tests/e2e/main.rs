//! The binary and the library, against a real API server and simulated vCenters.

mod commands;
mod install;
mod node_plugin;
mod nodes;
mod process;
mod soak;
mod support;
mod volumes;
