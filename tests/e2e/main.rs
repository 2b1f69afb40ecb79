//! The binary and the library, against a real API server and simulated vCenters.

mod addresses;
mod command_line;
mod connection;
mod deletion;
mod discovery;
mod dry_run;
mod instances;
mod load;
mod sessions;
mod shutdown;
mod support;
mod zones;
