//! The owners of all shared state. `docs/architecture.md` shows who asks whom.

mod batch;
mod binding;
mod bindings;
pub mod cache;
pub mod cluster_id;
mod credentials;
mod discovery;
mod disk_batch;
pub mod disk_queue;
mod fleet;
mod gather;
mod login_gate;
mod login_turns;
mod look_up;
mod mailbox;
mod questions;
pub mod registry;
mod search_worker;
mod secret_feed;
mod session;
mod site;
mod tasks;
mod vm_watch;
pub mod volume_map;
pub mod zones;
mod zoning;

use futures::Stream;
use tokio::sync::watch;

pub use binding::first_target;
pub use credentials::read_trust;
pub use fleet::{Actors, Clients, Fleet, Settings};
pub use login_gate::refusal;
pub use login_turns::withheld;
pub use look_up::{Rigour, Target};
pub use mailbox::{Mailbox, Stopped};
pub use site::Site;

/// One item for each change to a watched value.
fn changes<T>(receiver: watch::Receiver<T>) -> impl Stream<Item = ()> {
    futures::stream::unfold(receiver, |mut receiver| async {
        receiver.changed().await.ok().map(|()| ((), receiver))
    })
}
