//! A map that forgets, so that what is remembered of volumes cannot grow without end.

use std::collections::HashMap;
use std::hash::Hash;
use std::time::Duration;

use tokio::time::Instant;

/// Each entry lasts for `SECONDS` after it was put in.
pub struct Expiring<K, V, const SECONDS: u64>(HashMap<K, (Instant, V)>);

impl<K, V, const SECONDS: u64> Default for Expiring<K, V, SECONDS> {
    fn default() -> Self {
        Self(HashMap::new())
    }
}

impl<K: Eq + Hash, V, const SECONDS: u64> Expiring<K, V, SECONDS> {
    pub fn insert(&mut self, key: K, value: V) {
        self.0.insert(key, (Instant::now(), value));
    }

    pub fn remove(&mut self, key: &K) {
        self.0.remove(key);
    }

    pub fn get(&self, key: &K) -> Option<&V> {
        self.0.get(key).map(|(_, value)| value)
    }

    pub fn iter(&self) -> impl Iterator<Item = (&K, &V)> {
        self.0.iter().map(|(key, (_, value))| (key, value))
    }

    pub fn values_mut(&mut self) -> impl Iterator<Item = &mut V> {
        self.0.values_mut().map(|(_, value)| value)
    }

    pub fn expire(&mut self, now: Instant) {
        self.0.retain(|_, (since, _)| now.saturating_duration_since(*since) < Duration::from_secs(SECONDS));
    }
}
