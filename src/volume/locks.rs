//! The record of which process is working on which volume, and of where volumes were lately sent.
//!
//! As JSON, this is a stored format. Names are kept as digests, since a handle may be a kilobyte long.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::node::identity::ObjectId;
use crate::node::labels::short_digest;

/// Far longer than a proxy or a queue holds a request, and than a watch lags.
const DESTINATION_SECONDS: u64 = 3600;
/// The locks of a dead process lapse when they are asked for. Those that nobody asks for are removed by their age, but
/// only once there are several, since a wrong clock would remove live ones.
const HOLDER_SECONDS: u64 = 3600;
const HOLDERS_KEPT: usize = 6;
/// Together these stay under the 256 KiB that Kubernetes allows for annotations.
const MOST_DESTINATIONS: usize = 400;
pub const MOST_LOCKS: usize = 1000;
const DIGEST_BYTES: usize = 8;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Locks {
    holders: BTreeMap<String, Holder>,
    destinations: BTreeMap<String, Destination>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Holder {
    serial: u64,
    /// In seconds since 1970.
    renewed_at: u64,
    locks: BTreeMap<String, Lock>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Lock {
    /// The serial that the operation began at.
    pub operation: u64,
    /// Such as `AttachVolume`.
    pub kind: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Destination {
    /// `<vCenter>/<reference>`.
    vm: String,
    /// The process.
    by: String,
    sent_at: u64,
}

/// A process's sign of life. Its serial rises with each edit, so that others need no clock to see that it lives.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Heartbeat {
    pub process: String,
    pub serial: u64,
}

#[derive(Clone, Debug)]
pub enum LockEdit {
    /// If the process of `lapsed` has made no edit since, it first loses all of its locks.
    Take {
        name: String,
        lock: Lock,
        lapsed: Option<Heartbeat>,
    },
    /// Keeps the locks of these operations, and frees the process's others.
    Renew {
        running: Vec<u64>,
    },
    Send {
        volume: String,
        vm: ObjectId,
    },
    /// The volume is surely not on that VM.
    Recall {
        volume: String,
        vm: ObjectId,
    },
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum LockRefusal {
    /// With the kind of the operation that has the lock.
    Held(Heartbeat, String),
    TooMany,
}

impl Locks {
    pub fn apply(&mut self, by: &Heartbeat, edit: &LockEdit, now: u64) -> Result<(), LockRefusal> {
        if self.holders.len() > HOLDERS_KEPT {
            self.holders.retain(|_, holder| now.saturating_sub(holder.renewed_at) < HOLDER_SECONDS);
        }
        self.destinations.retain(|_, destination| destination.is_recent(now));
        match edit {
            LockEdit::Take { name, lock, lapsed } => self.take(&by.process, name, lock, lapsed.as_ref())?,
            LockEdit::Renew { running } => {
                if let Some(own) = self.holders.get_mut(&by.process) {
                    own.locks.retain(|_, lock| running.contains(&lock.operation));
                }
            }
            LockEdit::Send { volume, vm } => {
                self.send(key(volume), Destination { vm: vm.to_string(), by: key(&by.process), sent_at: now })
            }
            LockEdit::Recall { volume, vm } if self.destination(volume, now).as_ref() == Some(vm) => {
                self.destinations.remove(&key(volume));
            }
            LockEdit::Recall { .. } => {}
        }
        if let Some(own) = self.holders.get_mut(&by.process) {
            (own.serial, own.renewed_at) = (by.serial, now);
        }
        self.holders.retain(|_, holder| !holder.locks.is_empty());
        Ok(())
    }

    fn take(
        &mut self,
        process: &str,
        name: &str,
        lock: &Lock,
        lapsed: Option<&Heartbeat>,
    ) -> Result<(), LockRefusal> {
        self.holders.retain(|other, holder| {
            lapsed.is_none_or(|it| (&it.process, it.serial) != (other, holder.serial))
        });
        let key = key(name);
        for (other, holder) in self.holders.iter().filter(|(other, _)| *other != process) {
            if let Some(theirs) = holder.locks.get(&key) {
                let heartbeat = Heartbeat { process: other.clone(), serial: holder.serial };
                return Err(LockRefusal::Held(heartbeat, theirs.kind.clone()));
            }
        }
        // The limit is for each process, so that one which died with many locks stops no other volume.
        let own = &mut self.holders.entry(process.to_owned()).or_default().locks;
        if own.len() >= MOST_LOCKS {
            return Err(LockRefusal::TooMany);
        }
        own.insert(key, lock.clone());
        Ok(())
    }

    fn send(&mut self, key: String, destination: Destination) {
        self.destinations.remove(&key);
        if self.destinations.len() >= MOST_DESTINATIONS {
            let oldest =
                self.destinations.iter().min_by_key(|(_, it)| it.sent_at).map(|(key, _)| key.clone());
            self.destinations.retain(|key, _| Some(key) != oldest.as_ref());
        }
        self.destinations.insert(key, destination);
    }

    pub fn has_any(&self, process: &str) -> bool {
        self.holders.contains_key(process)
    }

    pub fn is_held(&self, process: &str, name: &str, operation: u64) -> bool {
        let lock = self.holders.get(process).and_then(|own| own.locks.get(&key(name)));
        lock.is_some_and(|lock| lock.operation == operation)
    }

    /// The VM that any process last sent the volume to, which a watch may not have shown yet.
    pub fn destination(&self, volume: &str, now: u64) -> Option<ObjectId> {
        ObjectId::parse_vm(&self.destinations.get(&key(volume)).filter(|it| it.is_recent(now))?.vm)
    }

    pub fn was_sent_by(&self, volume: &str, process: &str) -> bool {
        self.destinations.get(&key(volume)).is_some_and(|it| it.by == key(process))
    }

    /// Takes over the entries of `other` that this lacks.
    pub fn absorb(&mut self, other: &Self) {
        for (process, holder) in &other.holders {
            self.holders.entry(process.clone()).or_insert_with(|| holder.clone());
        }
        for (key, destination) in &other.destinations {
            if !self.destinations.contains_key(key) {
                self.send(key.clone(), destination.clone());
            }
        }
    }
}

impl Destination {
    fn is_recent(&self, now: u64) -> bool {
        now.saturating_sub(self.sent_at) < DESTINATION_SECONDS
    }
}

fn key(name: &str) -> String {
    short_digest(name, DIGEST_BYTES)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::volume::fixtures::vm_id;

    fn by(process: &str, serial: u64) -> Heartbeat {
        Heartbeat { process: process.into(), serial }
    }

    fn take(name: &str, operation: u64, lapsed: Option<Heartbeat>) -> LockEdit {
        LockEdit::Take { name: name.into(), lock: Lock { operation, kind: "AttachVolume".into() }, lapsed }
    }

    #[test]
    fn a_lock_is_free_once_its_operation_is_left_out_of_a_renewal() {
        let mut locks = Locks::default();
        locks.apply(&by("a", 2), &take("disk", 1, None), 0).unwrap();
        let held = Err(LockRefusal::Held(by("a", 2), "AttachVolume".into()));
        assert_eq!(locks.apply(&by("b", 2), &take("disk", 1, None), 0), held);
        locks.apply(&by("a", 3), &LockEdit::Renew { running: vec![1] }, 0).unwrap();
        assert!(locks.is_held("a", "disk", 1));
        locks.apply(&by("a", 4), &LockEdit::Renew { running: vec![] }, 0).unwrap();
        assert_eq!(locks, Locks::default());
    }

    #[test]
    fn only_a_holder_that_has_stayed_silent_loses_its_locks_and_no_renewal_brings_them_back() {
        let mut locks = Locks::default();
        locks.apply(&by("a", 2), &take("disk", 1, None), 0).unwrap();
        locks.apply(&by("a", 3), &take("other", 1, None), 0).unwrap();
        assert!(locks.apply(&by("b", 2), &take("disk", 1, Some(by("a", 2))), 0).is_err());
        locks.apply(&by("b", 3), &take("disk", 1, Some(by("a", 3))), 0).unwrap();
        locks.apply(&by("a", 4), &LockEdit::Renew { running: vec![1] }, 0).unwrap();
        assert!(locks.is_held("b", "disk", 1) && !locks.has_any("a"));
    }

    #[test]
    fn a_destination_lasts_until_the_volume_is_off_that_vm_or_no_request_can_still_arrive() {
        let (mut locks, volume) = (Locks::default(), || "disk".to_owned());
        locks.apply(&by("a", 1), &LockEdit::Send { volume: volume(), vm: vm_id(1) }, 0).unwrap();
        locks.apply(&by("b", 1), &LockEdit::Recall { volume: volume(), vm: vm_id(2) }, 0).unwrap();
        assert_eq!([3599, 3600].map(|now| locks.destination("disk", now)), [Some(vm_id(1)), None]);
        locks.apply(&by("b", 2), &LockEdit::Recall { volume: volume(), vm: vm_id(1) }, 0).unwrap();
        assert_eq!(locks.destination("disk", 0), None);
    }

    #[test]
    fn the_record_keeps_its_stored_form_and_fits_an_annotation_when_two_replicas_are_at_the_limit() {
        let stored = r#"{"holders":{"a":{"serial":2,"renewedAt":7,"locks":{"00ff":{"operation":1,"kind":"AttachVolume"}}}},"destinations":{"00ff":{"vm":"vc/vm-1","by":"11ee","sentAt":7}}}"#;
        let mut locks: Locks = serde_json::from_str(stored).unwrap();
        assert_eq!(serde_json::to_string(&locks).unwrap(), stored);
        for (process, number) in ["b", "c"].into_iter().flat_map(|it| (0..MOST_LOCKS).map(move |n| (it, n))) {
            let (name, by) = (format!("{process}{number}"), by(process, 1));
            locks.apply(&by, &take(&name, 1_000_000, None), 7).unwrap();
            locks.apply(&by, &LockEdit::Send { volume: name, vm: vm_id(1) }, 7).unwrap();
        }
        assert_eq!(locks.apply(&by("b", 2), &take("more", 1, None), 7), Err(LockRefusal::TooMany));
        assert!(serde_json::to_string(&locks).unwrap().len() < 200 << 10);
    }
}
