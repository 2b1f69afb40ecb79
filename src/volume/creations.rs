//! The record of recent creations, which all replicas share, so that a retry anywhere finds the first try's disk.
//!
//! As JSON, this is a stored format.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// An entry that nobody has asked for in this long is finished with. The provisioner asks every 5 minutes.
const LIFE_SECONDS: u64 = 3600;
/// A retry renews its entry only this often, to spare the API server.
pub const RENEWAL_SECONDS: u64 = 600;
/// With the longest names, this stays under the 256 KiB that Kubernetes allows for annotations.
const MOST_ENTRIES: usize = 600;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Creation {
    /// `<vCenter>/<reference>`.
    pub datastore: String,
    pub state: CreationState,
    /// In seconds since 1970.
    pub asked_at: u64,
    /// The id of a CNS volume once that is known, or of the volume that a snapshot is of.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub volume: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum CreationState {
    /// Nobody has been given the disk's path.
    Begun,
    Finished,
    /// It was abandoned, and what it has left is being removed.
    Removing,
}

impl Creation {
    fn has_lapsed(&self, now: u64) -> bool {
        now.saturating_sub(self.asked_at) >= LIFE_SECONDS
    }
}

#[derive(Clone, Debug)]
pub enum Edit {
    /// Someone asks for the volume, so its entry is kept.
    Ask,
    /// Only reads the entry.
    Look,
    /// It has no effect unless the entry names the datastore `replaces`, or is missing if that is `None`.
    Begin {
        datastore: String,
        replaces: Option<String>,
        volume: Option<String>,
    },
    /// It has no effect while the disk is being removed.
    Finish {
        datastore: String,
        volume: Option<String>,
    },
    /// It has no effect unless the entry has been abandoned.
    BeginRemoval,
    Forget,
}

/// By the name of the disk's file, or by a key from [`naming`](super::naming) for a CNS volume or a snapshot.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Creations(BTreeMap<String, Creation>);

impl Creations {
    /// Returns the entry as it is afterwards. An edit that was refused returns none.
    pub fn apply(&mut self, name: &str, edit: &Edit, now: u64) -> Option<Creation> {
        self.0.retain(|_, entry| entry.state != CreationState::Finished || !entry.has_lapsed(now));
        let current = self.0.get(name).cloned();
        let entry = |datastore: &str, volume: &Option<String>, state| Creation {
            datastore: datastore.into(),
            state,
            asked_at: now,
            volume: volume.clone(),
        };
        let next = match (edit, &current) {
            (Edit::Ask, Some(it)) if it.state == CreationState::Removing => match it.has_lapsed(now) {
                true => entry(&it.datastore, &it.volume, CreationState::Begun),
                false => return current,
            },
            (Edit::Ask, Some(it)) if now.saturating_sub(it.asked_at) >= RENEWAL_SECONDS => {
                entry(&it.datastore, &it.volume, it.state)
            }
            (Edit::Ask | Edit::Look, _) => return current,
            (Edit::Begin { datastore, replaces, volume }, _)
                if current.as_ref().map(|it| &it.datastore) == replaces.as_ref() =>
            {
                entry(datastore, volume, CreationState::Begun)
            }
            (Edit::Finish { .. }, Some(it)) if it.state == CreationState::Removing => return None,
            (Edit::Finish { datastore, volume }, _) => entry(datastore, volume, CreationState::Finished),
            (Edit::BeginRemoval, Some(it)) if it.has_lapsed(now) => {
                entry(&it.datastore, &it.volume, CreationState::Removing)
            }
            (Edit::Begin { .. } | Edit::BeginRemoval, _) => return None,
            (Edit::Forget, _) => {
                self.0.remove(name);
                return None;
            }
        };
        self.0.remove(name);
        self.make_room();
        self.0.insert(name.to_owned(), next.clone());
        Some(next)
    }

    /// Takes over the entries of `other` that this lacks.
    pub fn absorb(&mut self, other: &Self) {
        for (name, entry) in &other.0 {
            if !self.0.contains_key(name) {
                self.make_room();
                self.0.insert(name.clone(), entry.clone());
            }
        }
    }

    /// The names of the creations that were begun, and that nobody has come back for.
    pub fn abandoned(&self, now: u64) -> Vec<String> {
        let is_abandoned = |entry: &Creation| entry.state != CreationState::Finished && entry.has_lapsed(now);
        self.0.iter().filter(|(_, entry)| is_abandoned(entry)).map(|(name, _)| name.clone()).collect()
    }

    fn make_room(&mut self) {
        if self.0.len() >= MOST_ENTRIES {
            let least_needed =
                self.0.iter().min_by_key(|(_, it)| (it.state != CreationState::Finished, it.asked_at));
            if let Some(name) = least_needed.map(|(name, _)| name.clone()) {
                self.0.remove(&name);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn begin(datastore: &str, replaces: Option<&str>) -> Edit {
        Edit::Begin { datastore: datastore.into(), replaces: replaces.map(Into::into), volume: None }
    }

    #[test]
    fn of_two_tries_that_saw_no_entry_only_one_begins() {
        let mut creations = Creations::default();
        assert!(creations.apply("a", &begin("vc/blue", None), 0).is_some());
        assert_eq!(creations.apply("a", &begin("vc/red", None), 1), None);
        assert_eq!(creations.apply("a", &Edit::Ask, 2).unwrap().datastore, "vc/blue");
        assert_eq!(creations.apply("a", &begin("vc/red", Some("vc/blue")), 3).unwrap().datastore, "vc/red");
    }

    #[test]
    fn only_a_creation_that_nobody_has_asked_for_in_an_hour_is_removed_and_only_once() {
        let mut creations = Creations::default();
        for name in ["asked", "left", "done"] {
            creations.apply(name, &begin("vc/blue", None), 0);
        }
        creations.apply("done", &Edit::Finish { datastore: "vc/blue".into(), volume: None }, 0);
        creations.apply("asked", &Edit::Ask, 3000);
        assert_eq!(creations.abandoned(3600), ["left"]);
        let removals = ["asked", "done", "left", "left"]
            .map(|it| creations.apply(it, &Edit::BeginRemoval, 3600).is_some());
        assert_eq!(removals, [false, false, true, false]);
        assert_eq!(
            creations.apply("left", &Edit::Finish { datastore: "vc/blue".into(), volume: None }, 3601),
            None
        );
        assert_eq!(creations.apply("left", &Edit::Ask, 4500).unwrap().state, CreationState::Removing);
        assert_eq!(creations.apply("left", &Edit::Ask, 7200).unwrap().state, CreationState::Begun);
    }

    #[test]
    fn a_full_record_drops_finished_entries_first_and_keeps_its_stored_form() {
        let stored = r#"{"old":{"datastore":"vc/datastore-1","state":"begun","askedAt":7}}"#;
        let mut creations: Creations = serde_json::from_str(stored).unwrap();
        assert_eq!(serde_json::to_string(&creations).unwrap(), stored);
        for number in 0..2 * MOST_ENTRIES {
            creations.apply(
                &number.to_string(),
                &Edit::Finish { datastore: "vc/blue".into(), volume: None },
                10,
            );
        }
        assert!(creations.0.len() == MOST_ENTRIES && creations.0.contains_key("old"));
    }
}
