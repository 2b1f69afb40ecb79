//! The binary and the library, against a real API server and simulated vCenters.

mod addresses;
mod certificate_login;
mod cluster_id;
mod command_line;
mod connection;
mod deletion;
mod deployers;
mod discovery;
mod dry_run;
mod election;
mod https;
mod instances;
mod load;
mod node_plugin;
mod reload;
mod rotation;
mod service_accounts;
mod session_manager_login;
mod sessions;
mod shutdown;
mod support;
mod volume_bed;
mod volume_flow;
mod zones;
