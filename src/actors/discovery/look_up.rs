//! The steps of one look-up: the VM that is remembered, then each key in turn, then the place where it was.

use futures::future::join_all;
use tokio::sync::oneshot;

use super::pending::Question;
use super::{Discover, DiscoverAll, DiscoveryCoordinator};
use crate::actors::mailbox::{Mailbox, Stopped};
use crate::node::identity::{Key, ObjectId};
use crate::node::matching::{Doubt, Findings, Lookup, SearchDepth, judge};
use crate::node::place::Place;
use crate::node::suspects::Suspects;
use crate::vclib::MoRef;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Target {
    /// Best first.
    pub keys: Vec<Key>,
    /// The VM that it was last bound to. It is believed only if the first key still describes it.
    pub known: Option<ObjectId>,
    /// Where that VM was.
    pub place: Place,
    /// `None` for a machine that is no Node.
    pub suspects: Option<Suspects>,
}

impl Target {
    fn question(&self, key: &Key, depth: SearchDepth) -> Question {
        match *key {
            Key::Uuid(uuid) if depth == SearchDepth::Proof => {
                Question::Proof { uuid, suspects: self.suspects.clone() }
            }
            _ => Question::Search(key.clone()),
        }
    }

    fn first_question(&self, depth: SearchDepth) -> Option<Question> {
        self.known.clone().map(Question::Reference).or_else(|| Some(self.question(self.keys.first()?, depth)))
    }
}

impl Mailbox<DiscoveryCoordinator> {
    /// Reads vCenter afresh.
    pub async fn look_up(&self, target: Target, depth: SearchDepth) -> Lookup {
        self.look_up_after(None, target, depth).await
    }

    /// Asks every first question in one message, and gives each answer as it comes, for [`Self::look_up_after`].
    /// Thousands of waiting look-ups would take more memory than the Nodes themselves.
    pub async fn begin_look_ups<'a>(
        &self,
        look_ups: impl Iterator<Item = (&'a Target, SearchDepth)>,
    ) -> Result<Vec<Option<oneshot::Receiver<Findings>>>, Stopped> {
        self.ask(DiscoverAll(look_ups.map(|(target, depth)| target.first_question(depth)).collect())).await
    }

    /// `first` answers the first question, if that has been asked already.
    pub async fn look_up_after(
        &self,
        mut first: Option<Findings>,
        target: Target,
        depth: SearchDepth,
    ) -> Lookup {
        let known = match &target.known {
            Some(vm) => self.answer(first.take(), Question::Reference(vm.clone())).await,
            None => Findings::default(),
        };
        if let Some(vm) = target.keys.first().and_then(|key| known.running_match(key)) {
            return Lookup::Found(vm.clone());
        }
        let mut lookup = Lookup::unknown("there is nothing to search by");
        for key in &target.keys {
            lookup = judge(key, &known, &self.answer(first.take(), target.question(key, depth)).await);
            // The vCenter that answered first may have gained the VM while another was still being read.
            if lookup == Lookup::Absent && depth == SearchDepth::Proof {
                lookup = judge(key, &known, &self.discover(Question::Search(key.clone())).await);
            }
            // A weaker key could bind a clone for good, so it is tried only after a clean miss.
            if lookup != Lookup::Absent {
                break;
            }
        }
        match target.known {
            Some(vm) if lookup == Lookup::Absent => self.absent_from(&vm, &target.place).await,
            _ => lookup,
        }
    }

    /// Searches leave out what the account may not see, so a miss counts only while the VM's place is in sight.
    async fn absent_from(&self, vm: &ObjectId, place: &Place) -> Lookup {
        let id = |object: &MoRef| ObjectId { vcenter: vm.vcenter.clone(), reference: object.clone() };
        let answers =
            join_all(place.objects().map(|object| self.discover(Question::Sight(id(object))))).await;
        match answers.into_iter().flat_map(|answer| answer.failures).next() {
            Some(reason) => Lookup::Unknown(Doubt { reason, vms: Vec::new(), is_hidden: true }),
            None => Lookup::Absent,
        }
    }

    async fn answer(&self, given: Option<Findings>, question: Question) -> Findings {
        match given {
            Some(findings) => findings,
            None => self.discover(question).await,
        }
    }

    async fn discover(&self, question: Question) -> Findings {
        self.ask(Discover(question)).await.unwrap_or_else(|stopped| Findings::failure(stopped.to_string()))
    }
}
