//! The owners of all shared state. `docs/contributing/architecture.md` shows who asks whom.

pub mod cluster_id;
pub mod creations;
mod credentials;
mod debounce;
pub mod discovery;
pub mod disk_queue;
mod lease_guard;
pub mod logins;
mod mailbox;
pub mod operations;
pub mod registry;
mod shared_record;
mod start;
mod thread;
pub mod vcenter;
pub mod volume_map;

pub use credentials::read_trust;
pub use mailbox::{Mailbox, Stopped};
pub use start::{Actors, Settings};
pub use thread::ActorThread;
