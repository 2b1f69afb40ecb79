//! Catches the product in mid-task.

use testbed::TaskKind;
use tokio::sync::MutexGuard;

use crate::soak::environment::Environment;
use crate::soak::random::Random;
use crate::soak::wait::wait_for;

const CREATIONS: [TaskKind; 4] =
    [TaskKind::CreateDisk, TaskKind::CreateVm, TaskKind::CopyDisk, TaskKind::CnsCreateSnapshot];
const OTHERS: [TaskKind; 5] = [
    TaskKind::ReconfigureVm,
    TaskKind::CnsExtend,
    TaskKind::CnsDelete,
    TaskKind::CnsDeleteSnapshot,
    TaskKind::DeleteFirstClassDisk,
];

pub struct HeldTasks<'a> {
    /// The index of a zone in which a task is held.
    pub zone: usize,
    kinds: Vec<TaskKind>,
    env: &'a Environment,
    _turn: MutexGuard<'a, ()>,
}

impl<'a> HeldTasks<'a> {
    /// Holds the tasks of a few kinds, and returns once there is one.
    pub async fn catch(env: &'a Environment, random: &mut Random) -> Self {
        let turn = env.task_holds.lock().await;
        let common = random.one_of(&[TaskKind::ReconfigureVm, TaskKind::CnsCreate]);
        let kinds = vec![common, random.one_of(&CREATIONS), random.one_of(&OTHERS)];
        let places =
            Vec::from_iter((0..env.zones.len()).flat_map(|zone| kinds.iter().map(move |it| (zone, *it))));
        for (zone, kind) in &places {
            env.zones[*zone].vcenter.hold_tasks(*kind).await;
        }
        let find = async || {
            for (zone, kind) in &places {
                if env.zones[*zone].vcenter.held_tasks(*kind).await > 0 {
                    return Some((*zone, *kind));
                }
            }
            None
        };
        let (zone, kind) = wait_for(&format!("a task among {kinds:?}"), find).await;
        env.log.note(format!("holding a {kind:?} task in {}", env.zones[zone].name));
        Self { zone, kinds, env, _turn: turn }
    }

    /// No other fault holds tasks until this is dropped.
    pub async fn release(&self) {
        for vcenter in self.env.vcenters() {
            for kind in &self.kinds {
                vcenter.release_tasks(*kind).await;
            }
        }
    }
}
