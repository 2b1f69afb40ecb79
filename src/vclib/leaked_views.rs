//! Counts the views and collectors that a login may have left on the server.
//!
//! If the request to create one gets no answer, we never learn the name by which to destroy it. The only
//! way to be rid of them all is to end the login.

use tokio::sync::watch;

use super::wire::Error;

/// A new login makes the watch read everything again, which costs too much to do for a single leak.
const MOST_TOLERATED: usize = 3;

/// How many views and collectors may have leaked. Clones share the count.
#[derive(Clone, Default)]
pub struct LeakedViews(watch::Sender<usize>);

impl LeakedViews {
    /// Counts a failure to create or destroy one. A fault is not counted, because it is an answer, and a
    /// new login would get the same one.
    pub fn record(&self, error: &Error) {
        if !matches!(error, Error::Fault(_)) {
            self.0.send_modify(|count| *count += 1);
        }
    }

    /// Gives `true` once there are too many, and `false` if every clone is dropped before that.
    pub fn become_too_many(&self) -> impl Future<Output = bool> + use<> {
        let mut count = self.0.subscribe();
        async move { count.wait_for(|count| *count > MOST_TOLERATED).await.is_ok() }
    }
}
