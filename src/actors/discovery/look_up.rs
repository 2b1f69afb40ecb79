//! The steps of one look-up: the VM that is remembered, then each key in turn.

use std::sync::Arc;

use super::pending::{Question, Suspects};
use super::{Discover, DiscoveryCoordinator};
use crate::actors::mailbox::Mailbox;
use crate::node::identity::{Key, ObjectId};
use crate::node::matching::{Findings, Lookup, SearchDepth, judge};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Target {
    /// Best first.
    pub keys: Vec<Key>,
    /// The VM that it was last bound to. It is believed only if the first key still describes it.
    pub known: Option<ObjectId>,
    pub node_name: Option<Arc<str>>,
}

impl Mailbox<DiscoveryCoordinator> {
    /// Reads vCenter afresh.
    pub async fn look_up(&self, target: Target, depth: SearchDepth) -> Lookup {
        let suspects = match (target.node_name, &target.known) {
            (None, _) => Suspects::None,
            (Some(name), Some(_)) => Suspects::Named(name),
            (Some(_), None) => Suspects::All,
        };
        let known = match target.known {
            Some(vm) => self.discover(Question::Reference(vm)).await,
            None => Findings::default(),
        };
        if let Some(vm) = target.keys.first().and_then(|key| known.running_match(key)) {
            return Lookup::Found(vm.clone());
        }
        let mut lookup = Lookup::unknown("there is nothing to search by");
        for key in target.keys {
            let question = match key {
                Key::Uuid(uuid) if depth == SearchDepth::Proof => {
                    Question::Proof { uuid, suspects: suspects.clone() }
                }
                _ => Question::Search(key.clone()),
            };
            lookup = judge(&key, &known, &self.discover(question).await);
            // The vCenter that answered first may have gained the VM while another was still being read.
            if lookup == Lookup::Absent && depth == SearchDepth::Proof {
                lookup = judge(&key, &known, &self.discover(Question::Search(key.clone())).await);
            }
            // A weaker key could bind a clone for good, so it is tried only after a clean miss.
            if lookup != Lookup::Absent {
                break;
            }
        }
        lookup
    }

    async fn discover(&self, question: Question) -> Findings {
        self.ask(Discover(question)).await.unwrap_or_else(|stopped| Findings::failure(stopped.to_string()))
    }
}
