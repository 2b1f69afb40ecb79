//! The volume operations that are running: the actor that owns their locks, and each operation's handle on it.

mod actor;
mod handle;

pub use actor::{
    EnsureSoleDriver, ForgetDestination, GetDestination, GetOperations, IsSentByAnother, NoteDestination,
    OperationActor, OperationStatus,
};
pub use handle::{LockGuard, Operation};
