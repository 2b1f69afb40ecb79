//! The volume operations that are running: the actor that owns their locks, and each operation's handle on it.

mod actor;
mod destinations;
mod handle;

pub use actor::{EnsureSoleDriver, GetOperations, OperationActor, OperationStatus};
pub use destinations::{ForgetDestination, GetDestination, IsSentByAnother, NoteDestination};
pub use handle::{LockGuard, Operation};
