//! The vSphere client. It knows neither actix nor Kubernetes.

mod credentials;
mod endpoint;
mod guest;
mod thumbprint;

pub use credentials::{Credentials, Secret};
pub use endpoint::Endpoint;
pub use guest::{Guest, GuestNic};
pub use thumbprint::Thumbprint;
