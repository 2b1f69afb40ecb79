//! The binary and the library, against a real API server and simulated vCenters.

mod addresses;
mod command_line;
mod connection;
mod deployers;
mod discovery;
mod election;
mod https;
mod instances;
mod load;
mod reload;
mod service_accounts;
mod sessions;
mod support;
