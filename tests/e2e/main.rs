//! The binary and the library, against a real API server and simulated vCenters.

mod addresses;
mod command_line;
mod connection;
mod discovery;
mod instances;
mod load;
mod sessions;
mod support;
