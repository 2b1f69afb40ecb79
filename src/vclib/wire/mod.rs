//! HTTPS, XML and SOAP to one server, and the errors that they can end in. Nothing here needs a login.

mod endpoint;
mod error;
mod fault;
mod fault_reader;
mod observer;
pub mod recording;
mod reference;
mod request;
mod secret;
mod service;
pub mod soap;
mod thumbprint;
mod tls;
mod transport;
pub mod version;
pub mod xml;

pub use endpoint::Endpoint;
pub use error::{Error, Result, unless};
pub use fault::{Fault, FaultKind};
pub use observer::Observer;
pub use reference::MoRef;
pub use request::Xml;
pub use secret::Secret;
pub use service::Service;
pub use thumbprint::Thumbprint;
pub use tls::{Trust, crypto_provider};
pub use transport::{Reply, Transport, classify, fetch, http_client};
pub use xml::{Element, ElementFilter, keep_all};
