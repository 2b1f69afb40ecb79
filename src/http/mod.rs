//! The people's door: health, metrics and the status page, over plain HTTP to anyone or over HTTPS to those whom
//! RBAC admits.

mod access;
mod client_certificate;
mod connections;
mod exposition;
mod gauges;
mod probes;
mod routes;
mod secure;
mod sources;
pub mod status;
mod tls;

pub use access::{AccessControl, OpenPath};
pub use client_certificate::ClientAuthority;
pub use connections::serve_plain;
pub use routes::routes;
pub use secure::SecureServer;
pub use tls::{KeyFiles, TlsOptions};
