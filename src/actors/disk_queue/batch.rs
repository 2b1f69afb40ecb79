//! Carries out the disk changes that have gathered for one VM.
//!
//! Every round reads the devices, answers the changes that they meet, and puts the rest in one task under
//! the `changeVersion` just read. So no change is ever answered from a task's word alone, and a task
//! whose outcome was lost cannot be repeated by mistake. A change that goes through CNS has its rounds to itself.

use std::sync::Arc;
use std::time::Duration;

use futures::future::{OptionFuture, join_all};
use tokio::sync::oneshot;
use tracing::Span;

use crate::actors::mailbox::Mailbox;
use crate::actors::operations::LockGuard;
use crate::actors::vcenter::VCenterApi;
use crate::actors::volume_map::{Note, VolumeMapActor};
use crate::backoff::Backoff;
use crate::error::Error;
use crate::node::identity::ObjectId;
use crate::vclib::{
    self, DeviceChange, Fault, FaultKind, Hardware, MoRef, ScsiControllerType, TaskResult, VolumeId,
};
use crate::volume::plan::reconfigure::{DesiredState, DiskChange, Route, Step, plan};

const MOST_ROUNDS: usize = 6;

pub struct Job {
    pub change: DiskChange,
    pub route: Route,
    /// These two are those of the operation which waits for it.
    pub span: Span,
    pub locks: Option<LockGuard>,
    pub reply: oneshot::Sender<Result<Arc<Hardware>, Error>>,
}

impl Job {
    /// The volume's id, if this change goes through CNS.
    fn cns_id(&self) -> Option<&VolumeId> {
        self.change.volume.id().filter(|_| self.route == Route::Cns)
    }
}

#[derive(Clone)]
pub struct DiskBatch {
    pub api: VCenterApi,
    pub vm: ObjectId,
    pub controller: ScsiControllerType,
    pub volume_map: Mailbox<VolumeMapActor>,
}

impl DiskBatch {
    pub async fn run(self, jobs: Vec<Job>) {
        let (merged, alone): (Vec<_>, Vec<_>) = jobs.into_iter().partition(|job| job.cns_id().is_none());
        let groups = alone.into_iter().rev().map(|job| vec![job]).chain([merged]);
        let mut groups = Vec::from_iter(groups.filter(|jobs| !jobs.is_empty()));
        while let Some(mut group) = groups.pop() {
            match self.settle(&mut group).await {
                Ok(suspects) => groups.extend([suspects, group].into_iter().filter(|jobs| !jobs.is_empty())),
                Err(error) => group.into_iter().for_each(|job| _ = job.reply.send(Err(error.clone()))),
            }
        }
    }

    /// Answers and removes jobs until none is left, or until vCenter refuses several together. Then it
    /// splits off the suspects, so that each part can be tried without the other.
    async fn settle(&self, jobs: &mut Vec<Job>) -> Result<Vec<Job>, Error> {
        let (api, vm) = (&self.api, &self.vm.reference);
        let mut backoff = Backoff::new(Duration::from_millis(50), Duration::from_secs(2));
        let mut last_error =
            Error::Unknown(format!("VM {} does not show the change that it reported", self.vm));
        let mut is_refused = false;
        for round in 1.. {
            let hardware = Arc::new(api.call(|client| async move { client.hardware(vm).await }).await?);
            answer_unlocked(jobs).await;
            let (owners, changes) = self.answer_settled(jobs, &hardware);
            if jobs.is_empty() {
                break;
            }
            if round > MOST_ROUNDS || is_refused {
                return Err(last_error);
            }
            // The slot that these jobs waited for is not going to be freed.
            if changes.is_empty() {
                continue;
            }
            if let [job] = &jobs[..]
                && let Some(id) = job.cns_id()
            {
                // CNS also gives a fault for a change that is met already, so the next read has the last word.
                if let Err(error) = self.through_cns(id, job).await {
                    is_refused = matches!(error, vclib::Error::Fault(_)) && !error.is(FaultKind::Contended);
                    last_error = api.explain(error);
                    if !is_refused {
                        tokio::time::sleep(backoff.next_pause()).await;
                        // Those tasks may be any VM's, and one that is stuck must not hold this VM's queue.
                        let tasks =
                            async { api.await_cns_device_tasks().await.map_err(|error| api.explain(error)) };
                        api.in_time("the end of CNS's running tasks".into(), tasks).await?;
                    }
                }
                continue;
            }
            let (version, changes) = (hardware.change_version.as_deref(), &changes);
            let start = api
                .session
                .call(|client| async move { client.start_reconfigure(vm, version, changes).await });
            match async { api.await_task(noted_on(jobs, start.await?)).await }.await {
                Ok(_) => {}
                Err(vclib::Error::Fault(fault)) if fault.kind != FaultKind::Contended => {
                    return match jobs.len() {
                        1 => Err(api.explain(vclib::Error::Fault(fault))),
                        count => Ok(match likely_cause(&fault, jobs, &owners) {
                            Some(position) => vec![jobs.remove(position)],
                            None => jobs.split_off(count / 2),
                        }),
                    };
                }
                Err(error) => {
                    if let Some(version) = version.filter(|_| error.may_yet_arrive()) {
                        self.volume_map.ask(Note::Unanswered(self.vm.clone(), version.into())).await?;
                    }
                    last_error = api.explain(error);
                    tokio::time::sleep(backoff.next_pause()).await;
                    api.await_untracked_tasks(Some(vm), |_| true)
                        .await
                        .map_err(|error| api.explain(error))?;
                }
            }
        }
        Ok(Vec::new())
    }

    async fn through_cns(&self, id: &VolumeId, job: &Job) -> vclib::Result<TaskResult> {
        let (vm, desired) = (&self.vm.reference, &job.change.desired);
        let start = self.api.session.call(|client| async move {
            match desired {
                DesiredState::Attached(_) => client.start_cns_attachment(id, vm).await,
                DesiredState::Detached => client.start_cns_detachment(id, vm).await,
                DesiredState::Size(bytes) => client.start_cns_growth(id, *bytes).await,
            }
        });
        self.api.await_cns_change(noted_on(std::slice::from_ref(job), start.await?)).await
    }

    /// Returns the changes for the jobs that remain, each with its job's position.
    fn answer_settled(
        &self,
        jobs: &mut Vec<Job>,
        hardware: &Arc<Hardware>,
    ) -> (Vec<usize>, Vec<DeviceChange>) {
        let steps = plan(hardware, &Vec::from_iter(jobs.iter().map(|job| &job.change)), self.controller);
        let mut changes = Vec::new();
        for (job, step) in std::mem::take(jobs).into_iter().zip(steps) {
            match step {
                Step::Settled(result) => _ = job.reply.send(result.map(|()| hardware.clone())),
                Step::Change(own) => {
                    changes.extend(own.into_iter().map(|change| (jobs.len(), change)));
                    jobs.push(job);
                }
            }
        }
        changes.into_iter().unzip()
    }
}

/// A job may have waited for long, or its process been paused. This comes after the read, so that the lock's next
/// holder can outdate the `changeVersion` that the request will name.
async fn answer_unlocked(jobs: &mut Vec<Job>) {
    let confirmations = jobs.iter().map(|job| OptionFuture::from(job.locks.as_ref().map(LockGuard::confirm)));
    let verdicts = join_all(confirmations).await;
    for (job, verdict) in std::mem::take(jobs).into_iter().zip(verdicts) {
        match verdict {
            Some(Err(lost)) => _ = job.reply.send(Err(lost)),
            Some(Ok(())) | None => jobs.push(job),
        }
    }
}

/// Has the log name a task for each of the operations that share it.
fn noted_on(jobs: &[Job], task: MoRef) -> MoRef {
    jobs.iter().for_each(|job| _ = job.span.record("task", task.value()));
    task
}

/// Only a suspicion: some faults give index 0 whichever device is at fault.
fn likely_cause(fault: &Fault, jobs: &[Job], owners: &[usize]) -> Option<usize> {
    let by_file =
        fault.file.as_ref().and_then(|file| jobs.iter().position(|job| job.change.volume.is_at(file)));
    by_file.or_else(|| owners.get(fault.device_index?).copied())
}
