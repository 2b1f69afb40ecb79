//! Tasks: starting them, following them by watch, and finding those that are still running.

use std::collections::HashMap;
use std::sync::Arc;

use super::collector::{Collector, LONGEST_WAIT, Members};
use super::query::{Query, step};
use super::retrieve::{Object, missing_property};
use crate::vclib::client::Client;
use crate::vclib::wire::{Element, Error, Fault, FaultKind, MoRef, Result, Xml};

const STATE: &str = "info.state";
const ERROR: &str = "info.error";
const RESULT: &str = "info.result";
const KIND: &str = "info.descriptionId";
const REASON: &str = "info.reason";
const PROGRESS: &str = "info.progress";
const OPERATION_ID: &str = "info.activationId";
/// The user that vCenter shows for a task which CNS runs on someone's behalf.
const CNS_USER: &str = "com.vmware.cns";

/// What a task that succeeded has to show.
#[derive(Clone, Debug, Default)]
pub struct TaskResult(pub(in crate::vclib) Arc<Element>);

impl TaskResult {
    pub fn reference(&self) -> Result<MoRef> {
        MoRef::read(&self.0)
    }
}

#[derive(Debug)]
pub enum TaskUpdate {
    Percent(u8),
    /// `Error::Fault` is the task's own verdict. Any other error leaves its outcome unknown.
    Ended(MoRef, Result<TaskResult>),
}

pub struct TaskWatch {
    collector: Collector,
    properties: HashMap<MoRef, HashMap<String, Element>>,
}

impl TaskWatch {
    /// Each report of progress costs a request, so it is for someone who is looking.
    pub async fn open(client: Client, reports_progress: bool) -> Result<Self> {
        let optional =
            [reports_progress.then_some(PROGRESS), client.action.is_some().then_some(OPERATION_ID)];
        let paths = Vec::from_iter([STATE, ERROR, RESULT].into_iter().chain(optional.into_iter().flatten()));
        Ok(Self {
            collector: Collector::open(client, Query::of("Task", &paths)).await?,
            properties: HashMap::new(),
        })
    }

    pub fn members(&self) -> Members {
        self.collector.members()
    }

    /// A task's end may be reported more than once. Not cancel-safe.
    pub async fn next(&mut self) -> Result<Vec<TaskUpdate>> {
        let (mut reported, mut updates) = (Vec::new(), Vec::new());
        let keep = |update| {
            reported.push(update);
            Ok(())
        };
        self.collector.wait(LONGEST_WAIT, keep).await?;
        for update in reported {
            let task = MoRef::read_child(&update, "obj")?;
            let out_of_sight = out_of_sight(&task, &update)?;
            let mut known = self.properties.remove(&task).unwrap_or_default();
            let changes = update.into_all("changeSet");
            known.extend(
                changes.filter_map(|mut change| Some((change.take("name")?.text, change.take("val")?))),
            );
            updates
                .extend(known.remove(PROGRESS).and_then(|percent| percent.value()).map(TaskUpdate::Percent));
            let operation = known.get(OPERATION_ID).map(|id| id.text.trim()).filter(|id| !id.is_empty());
            let failure = |fault: &Element| Err(Fault::from_localized(fault).in_operation(operation).into());
            // A task of CNS may end in success although it has failed. The fault is then in its result.
            let inner_fault = known.get(RESULT).and_then(|it| it.child("volumeResults")?.child("fault"));
            let ended = match (known.get(STATE).map(|state| state.text.trim()), known.get(ERROR)) {
                (Some("success"), _) if let Some(fault) = inner_fault => failure(fault),
                (Some("success"), _) => Ok(TaskResult(known.remove(RESULT).unwrap_or_default().into())),
                (Some("error"), fault) => failure(fault.unwrap_or(&Element::default())),
                _ if let Some(why) = out_of_sight => Err(why),
                _ => {
                    self.properties.insert(task, known);
                    continue;
                }
            };
            updates.push(TaskUpdate::Ended(task, ended));
        }
        Ok(updates)
    }

    pub async fn close(self) {
        self.collector.close().await;
    }
}

/// Why an update says nothing more about its task. It is never a fault, which would pass for the task's own.
fn out_of_sight(task: &MoRef, update: &Element) -> Result<Option<Error>> {
    Ok(match missing_property(update)? {
        Some(fault) if fault.kind == FaultKind::NoPermission => {
            // A disk's tasks belong to the root folder, which nobody would guess.
            let detail = update.child("missingSet").and_then(|it| it.child("fault")?.child("fault"));
            let object = detail
                .and_then(|it| it.child("object").or_else(|| it.child("missingPrivileges")?.child("entity")));
            let object = object.and_then(|object| MoRef::read(object).ok());
            let place = object.map(|object| format!(" on {} {object}", object.kind())).unwrap_or_default();
            Some(Error::Inventory(format!(
                "the account may not read {task}, so its outcome is not known: {fault}{place}"
            )))
        }
        Some(_) => Some(lost(task)),
        None => (update.text_of("kind") == Some("leave")).then(|| lost(task)),
    })
}

/// References to tasks do not survive a restart of vCenter.
pub fn lost(task: &MoRef) -> Error {
    Error::Interrupted(format!("vCenter no longer shows {task}, so its outcome is not known"))
}

impl Client {
    pub(in crate::vclib) async fn start(
        &self,
        method: &'static str,
        this: &MoRef,
        arguments: Xml,
    ) -> Result<MoRef> {
        MoRef::read_child(&self.call(method, this, arguments).await?, "returnval")
    }

    /// The unfinished tasks of one VM, each with an id such as `Folder.createVm`. Without a VM, it gives those
    /// of this login's account, since an id does not tell our tasks from any other client's.
    pub async fn unfinished_tasks(&self, vm: Option<&MoRef>) -> Result<Vec<(MoRef, String)>> {
        self.recent_tasks_where(vm, is_unfinished).await
    }

    /// The account's tasks, also those that have ended in the last few minutes.
    pub async fn recent_tasks(&self) -> Result<Vec<(MoRef, String)>> {
        self.recent_tasks_where(None, |_| true).await
    }

    async fn recent_tasks_where(
        &self,
        vm: Option<&MoRef>,
        is_wanted: fn(&Object) -> bool,
    ) -> Result<Vec<(MoRef, String)>> {
        let owner = vm.cloned().map_or_else(|| self.service.manager("taskManager"), Ok)?;
        let query =
            Query::of("Task", &[STATE, KIND, REASON]).reaching([&owner], &step(owner.kind(), "recentTask"));
        let mut tasks = self.retrieve(query).await?;
        tasks.retain(is_wanted);
        if vm.is_none()
            && !tasks.is_empty()
            && let Some(account) = self.account().await?
        {
            let user = |task: &Object| Some(task.get(REASON)?.text_of("userName")?.to_owned());
            tasks.retain(|task| {
                user(task).is_none_or(|user| user.eq_ignore_ascii_case(account) || user == CNS_USER)
            });
        }
        Ok(tasks
            .into_iter()
            .map(|task| (task.reference.clone(), task.text(KIND).unwrap_or_default().into()))
            .collect())
    }

    /// False also for a task that vCenter no longer shows.
    pub async fn is_running(&self, task: &MoRef) -> Result<bool> {
        Ok(self.retrieve(Query::of("Task", &[STATE]).objects([task])).await?.iter().any(is_unfinished))
    }

    /// As vCenter spells it, which need not be as the config does.
    pub(in crate::vclib) async fn account(&self) -> Result<Option<&str>> {
        let read = || async {
            let manager = self.service.manager("sessionManager")?;
            let objects =
                self.retrieve(Query::of(manager.kind(), &["currentSession"]).objects([&manager])).await?;
            let name = objects.first().and_then(|it| it.get("currentSession")?.text_of("userName"));
            Ok::<_, Error>(name.map(str::to_owned))
        };
        Ok(self.learnt.account.get_or_try_init(read).await?.as_deref())
    }
}

fn is_unfinished(task: &Object) -> bool {
    matches!(task.text(STATE), Some("queued" | "running"))
}
