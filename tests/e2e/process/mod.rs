//! The running controller as a whole: its flags, logins, Lease, reloads and HTTP endpoints.

mod alert_metrics;
mod certificate_login;
mod cluster_id;
mod config_reload;
mod credential_rotation;
mod https;
mod leader_election;
mod lock_out;
mod metric_labels;
mod service_accounts;
mod session_manager_login;
mod start_up;
mod status_page;
mod status_report;
mod upstream_flags;
mod vcenter_connection;
mod vcenter_sessions;
mod volumes_only;
mod vsphere_versions;
