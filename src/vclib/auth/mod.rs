//! Logs in to the SOAP and REST APIs with each kind of credentials, and asks what a login may do.

mod credentials;
mod login;
mod privileges;
mod rest;
mod session_manager;
mod sts;

pub use credentials::Credentials;
pub use rest::{Dialect, RestClient};
