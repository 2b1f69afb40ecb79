//! The library's door: [`Provider`] parses its caller's arguments, and forwards to the services.

mod connection;
mod instances;
mod volumes;

pub use connection::Provider;
pub use instances::Instance;
pub use volumes::VolumeRequest;
