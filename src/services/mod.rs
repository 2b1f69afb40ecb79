//! The operations behind the doors. Each gathers facts from the actors, has them judged, and acts on the verdict.

pub mod cluster_id;
pub mod nodes;
mod start;
pub mod volumes;

pub use start::Services;
