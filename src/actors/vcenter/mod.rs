//! The actors that each vCenter has of its own, and the set of vCenters that the config names.

mod api;
pub mod cache;
mod handle;
mod login_gate;
mod login_turns;
mod session;
mod set;
mod tasks;
mod watch;
mod watch_handle;
pub mod zones;

pub use api::VCenterApi;
pub use handle::{VCenterHandle, VCenterOptions};
pub(super) use login_turns::LoginTurns;
pub(super) use session::Session;
pub use set::{CnsListing, VCenterSet, VCenters};
pub use tasks::Progress;
pub(super) use watch::{WatchEvent, WatchReport};
