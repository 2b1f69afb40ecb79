//! Tasks. Each takes some time, and then checks its conditions and does its work in one step.

use std::cell::RefCell;
use std::time::Duration;

use tokio::time::{Instant, sleep_until};

use super::inventory::VSphere;
use super::value::{Outcome, Ref, data};
use crate::simulation::faults::{Fault, strikes};
use crate::simulation::journal::{self, note};
use crate::simulation::random::{chance, millis};

/// How long after its end a task is listed as recent, and how long it can be read.
const RECENT_FOR: Duration = Duration::from_secs(10);
const KEPT_FOR: Duration = Duration::from_secs(600);

type Work = Box<dyn FnOnce(&mut VSphere) -> Outcome>;

pub struct Task {
    pub site: usize,
    /// Its `descriptionId`.
    pub kind: &'static str,
    pub vm: Option<Ref>,
    pub outcome: Option<Outcome>,
    work: Option<Work>,
    ends_at: Instant,
    is_from_late_request: bool,
}

/// What a call asks for.
pub struct Job {
    kind: &'static str,
    vm: Option<Ref>,
    work: Work,
}

impl Job {
    pub fn new(kind: &'static str, work: impl FnOnce(&mut VSphere) -> Outcome + 'static) -> Self {
        Self { kind, vm: None, work: Box::new(work) }
    }

    /// Has it wait for the VM's earlier tasks.
    pub fn on(self, vm: Ref) -> Self {
        Self { vm: Some(vm), ..self }
    }

    pub fn start(self, vsphere: &'static RefCell<VSphere>, site: usize, is_from_late_request: bool) -> Ref {
        let Self { kind, vm, work } = self;
        let fault = [Fault::SlowTask, Fault::FailedTask, Fault::TaskFailedAfterWork]
            .into_iter()
            .find(|it| strikes(*it, 1));
        let length = millis(if fault == Some(Fault::SlowTask) { 5000..=100_000 } else { 20..=1500 });
        let (task, ends_at) = vsphere.borrow_mut().change(|this| {
            let (task, mut ends_at) = (this.new_reference("Task"), Instant::now() + length);
            if let Some(vm) = this.vms.iter_mut().find(|it| Some(it.reference) == vm) {
                ends_at = ends_at.max(vm.busy_until + length);
                vm.busy_until = ends_at;
            }
            while let Some(oldest) =
                this.tasks.first_entry().filter(|it| it.get().ends_at.elapsed() > KEPT_FOR)
            {
                oldest.remove();
            }
            this.tasks.insert(
                task.id,
                Task { site, kind, vm, outcome: None, work: Some(work), ends_at, is_from_late_request },
            );
            (task, ends_at)
        });
        note!("{task} starts: {kind}");
        tokio::task::spawn_local(async move {
            sleep_until(ends_at).await;
            vsphere.borrow_mut().change(|this| this.finish(task.id, fault));
        });
        task
    }
}

impl VSphere {
    pub fn recent_tasks(&self, site: usize, vm: Option<Ref>) -> Vec<Ref> {
        let now = Instant::now();
        let is_listed = |task: &Task| {
            task.site == site && (vm.is_none() || task.vm == vm) && now < task.ends_at + RECENT_FOR
        };
        self.tasks.iter().filter(|(_, task)| is_listed(task)).map(|(id, _)| Ref::new("Task", *id)).collect()
    }

    fn finish(&mut self, id: u32, fault: Option<Fault>) {
        let Some(work) = self.tasks.get_mut(&id).and_then(|task| task.work.take()) else { return };
        fault.into_iter().for_each(journal::met);
        let first_new_id = self.last_id + 1;
        let outcome = match fault {
            Some(Fault::FailedTask) => Err(data!(SystemError { reason: "vpxa has restarted" })),
            Some(Fault::TaskFailedAfterWork) => work(self).and(Err(data!(HostCommunication {}))),
            _ => work(self),
        };
        let task = self.tasks.get_mut(&id).unwrap();
        note!("task-{id} ends: {} {:.300}", task.kind, format!("{outcome:?}"));
        task.outcome = Some(outcome);
        self.disks
            .range_mut(first_new_id..)
            .for_each(|(_, disk)| disk.is_from_late_request = task.is_from_late_request);
    }

    /// A vCenter forgets its sessions and its tasks. Of those that were running, the hosts finish some.
    pub fn restart(&mut self, site: usize) {
        self.change(|this| {
            let running = this.tasks.iter().filter(|(_, task)| task.site == site && task.work.is_some());
            for id in Vec::from_iter(running.map(|(id, _)| *id).filter(|_| chance(50))) {
                this.finish(id, None);
            }
            this.tasks.retain(|_, task| task.site != site);
            this.sessions.retain(|_, session| session.site != site);
        });
    }
}
