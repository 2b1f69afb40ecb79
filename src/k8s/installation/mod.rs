//! The installed controller, seen from outside its pods: where they are, what they were given, and what they serve.

mod files;
mod pod;
mod proxy;
mod search;

pub use files::PodFiles;
pub use pod::{ControllerPod, Flag};
pub use proxy::{PodProxy, STATUS_AUDIENCE, STATUS_TOKEN_HEADER};
pub use search::{Choice, Installation};
