//! One vCenter's logins: the actor that keeps them, and the handle through which everyone else uses them.

mod actor;
mod handle;
mod logins;
mod rest_login;

pub use actor::SessionOptions;
pub use handle::Session;
pub use logins::Login;
