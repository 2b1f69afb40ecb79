//! The lock-out guard. Single sign-on locks an account after five refusals in three minutes, and counts those of
//! every replica and every linked vCenter.

mod actor;
mod guard;
mod record;

pub use actor::LoginActor;
pub use guard::{LoginGuard, refusal};
pub use record::REFUSAL_PAUSE;
