//! A workload has one volume at a time, always of one kind, and takes it through life.

use std::cell::Cell;

use super::steps::Step;
use super::{attachments, claims, moves};
use crate::soak::environment::Environment;
use crate::soak::invariants::check_at_rest;
use crate::soak::promises::{Kind, Volume};
use crate::soak::random::Random;

pub struct Workload<'a> {
    pub kind: Kind,
    pub volume: Option<Volume>,
    pub random: Random,
    env: &'a Environment,
}

impl<'a> Workload<'a> {
    pub fn new(env: &'a Environment, kind: Kind, random: Random) -> Self {
        Self { kind, volume: None, random, env }
    }

    pub fn make_every_step_due(&self) {
        self.env.log.make_due(self.kind.name(), &Step::all_for(self.kind));
    }

    pub async fn churn(&mut self, is_storm_on: &Cell<bool>) {
        while is_storm_on.get() {
            // Left to chance, the rarest step would keep the storm waiting.
            let mut goals = self.random.shuffled(Step::all_for(self.kind));
            goals.sort_by_key(|goal| !self.env.log.is_due(self.kind.name(), goal));
            loop {
                let step = self.next_towards(goals[0]);
                self.take(step).await;
                if step == goals[0] || !is_storm_on.get() {
                    break;
                }
            }
        }
    }

    /// Takes the steps that must come before `goal`.
    pub async fn prepare_for(&mut self, goal: Step) {
        while self.next_towards(goal) != goal {
            self.take(self.next_towards(goal)).await;
        }
    }

    fn next_towards(&self, goal: Step) -> Step {
        match self.volume.as_ref().and_then(|volume| volume.attachment.as_ref()) {
            Some(attachment) if self.env.machine(&attachment.node).is_none() => Step::Detach,
            _ => goal.first_on_the_way(self.volume.as_ref()),
        }
    }

    pub async fn take(&mut self, step: Step) {
        let env = self.env;
        let mut volume = match self.volume.take() {
            Some(volume) => volume,
            None => {
                let zone = self.random.below(env.zones.len());
                claims::create(env, self.kind, zone, step == Step::CreateWithPolicy).await
            }
        };
        if step == Step::Delete {
            claims::delete(env, &volume).await;
            return env.log.record(self.kind.name(), step, volume.claim);
        }
        let is_done = Box::pin(self.change(step, &mut volume)).await;
        check_at_rest(env, &volume).await;
        if is_done {
            let place = volume.attachment.as_ref().map_or("no Node", |attachment| &attachment.node);
            env.log.record(self.kind.name(), step, format!("{} ({}), on {place}", volume.claim, volume.pv));
        } else {
            env.let_work_go_on(1).await;
        }
        self.volume = Some(volume);
    }

    /// Returns `false` if another part of the run was in the way.
    async fn change(&mut self, step: Step, volume: &mut Volume) -> bool {
        let (env, random) = (self.env, &mut self.random);
        match step {
            Step::Create | Step::CreateWithPolicy | Step::Delete => {}
            Step::Grow => {
                volume.mib += 1;
                claims::grow(env, volume).await;
            }
            Step::Attach => {
                attachments::attach(env, random, volume).await;
                return volume.attachment.is_some();
            }
            Step::AbandonAttach => attachments::abandon_attach(env, random, volume).await,
            Step::AttachElsewhereToo => return attachments::attach_elsewhere_too(env, random, volume).await,
            Step::Detach => attachments::detach(env, volume).await,
            Step::DetachUnseen => attachments::detach_unseen(env, random, volume).await,
            Step::Snapshot => claims::take_snapshot(env, volume).await,
            Step::DeleteSnapshot => {
                let snapshot = volume.snapshot.take().expect("it has a snapshot");
                env.promise(volume);
                claims::delete_snapshot(env, &snapshot).await;
            }
            Step::Restore => claims::delete(env, &claims::restore(env, volume).await).await,
            Step::Clone => {
                let mut spare = claims::clone(env, volume).await;
                if spare.kind() == self.kind && volume.attachment.is_none() && volume.snapshot.is_none() {
                    std::mem::swap(volume, &mut spare);
                }
                claims::delete(env, &spare).await;
            }
            Step::Move => return moves::by_command(env, volume).await,
            Step::StorageVmotion => moves::storage_vmotion(env, volume).await,
        }
        true
    }
}
