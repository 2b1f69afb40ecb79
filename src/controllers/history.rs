//! What the controller keeps about one Node from one reconcile to the next.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::time::Duration;

use k8s_openapi::api::core::v1::NodeAddress;
use tokio::time::Instant;

use crate::backoff::Backoff;

/// The API server keeps an event for an hour, so a lasting problem is told again within that.
pub const NOTICE_REPEAT: Duration = Duration::from_secs(30 * 60);
/// A kubelet that is not set to an external provider writes addresses too, and would undo ours for ever.
pub const CONTEST_PAUSE: Duration = Duration::from_secs(5 * 60);
const UNCONTESTED_WRITES: u32 = 3;

#[derive(Default)]
pub struct NodeHistory {
    uid: String,
    told: HashMap<String, Instant>,
    failures: Option<Box<Backoff>>,
    /// A digest of the addresses last written, how often in a row, and when.
    written: Option<(u64, u32, Instant)>,
}

impl NodeHistory {
    /// Starts afresh if the name now belongs to another object.
    pub fn attach_to(&mut self, uid: &str) {
        if self.uid != uid {
            *self = Self { uid: uid.to_owned(), ..Self::default() };
        }
    }

    /// Whether `message` has not been told lately. From now on it has.
    pub fn is_news(&mut self, message: &str) -> bool {
        self.told.retain(|_, at| at.elapsed() < NOTICE_REPEAT);
        !self.told.contains_key(message) && self.told.insert(message.to_owned(), Instant::now()).is_none()
    }

    pub fn is_contested(&self, addresses: &[NodeAddress]) -> bool {
        self.written.as_ref().is_some_and(|(last, times, at)| {
            *last == digest(addresses) && *times >= UNCONTESTED_WRITES && at.elapsed() < CONTEST_PAUSE
        })
    }

    pub fn wrote(&mut self, addresses: &[NodeAddress]) {
        let addresses = digest(addresses);
        let repeats = self
            .written
            .take()
            .filter(|(last, _, at)| *last == addresses && at.elapsed() < CONTEST_PAUSE * 2);
        self.written = Some((addresses, repeats.map_or(1, |(_, times, _)| times + 1), Instant::now()));
    }

    pub fn succeeded(&mut self) {
        self.failures = None;
    }

    pub fn pause_after_failure(&mut self) -> Duration {
        let fresh = || Box::new(Backoff::new(Duration::from_millis(20), Duration::from_secs(60)));
        self.failures.get_or_insert_with(fresh).next_pause()
    }
}

fn digest(addresses: &[NodeAddress]) -> u64 {
    let mut hasher = DefaultHasher::new();
    addresses.iter().for_each(|it| (&it.type_, &it.address).hash(&mut hasher));
    hasher.finish()
}
