//! One try at making a CNS volume or a snapshot, and what is on record about the tries before it.
//!
//! CNS does not keep names unique, and shows nothing until its task has ended. So a try is recorded before it
//! starts a task, and a retry first waits out every task that may be the earlier try's.

use std::collections::BTreeSet;
use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};

use crate::actors::creations::Edited;
use crate::actors::operations::Operation;
use crate::actors::volume_map::Note;
use crate::error::Error;
use crate::services::volumes::storage::Storage;
use crate::vclib::VolumeId;
use crate::volume::creations::{CreationState, Edit};
use crate::volume::operation::Step;
use crate::volume::store::Store;

/// Without the shared record, another replica's try counts as running for this long.
const LONGEST_COPY: SignedDuration = SignedDuration::from_hours(24);

pub struct Attempt<'a> {
    pub storage: &'a Storage,
    pub operation: &'a Operation,
    key: String,
    earlier: Edited,
}

impl<'a> Attempt<'a> {
    /// `key` is its name in the record of creations.
    pub async fn begin(storage: &'a Storage, operation: &'a Operation, key: String) -> Result<Self, Error> {
        operation.lock(key.clone()).await?;
        let earlier = storage.edit_creation(&key, Edit::Ask).await?;
        Ok(Self { storage, operation, key, earlier })
    }

    /// The datastore of the earlier try, as `<vCenter>/<reference>`.
    pub fn earlier_choice(&self) -> Option<&str> {
        Some(&self.earlier.entry.as_ref()?.datastore)
    }

    pub fn earlier_vcenter(&self) -> Option<Arc<str>> {
        Some(self.earlier_choice()?.rsplit_once('/')?.0.into())
    }

    pub fn earlier_volume(&self) -> Option<VolumeId> {
        self.earlier.entry.as_ref()?.volume.as_deref().map(VolumeId::new)
    }

    /// An earlier try was begun, and nobody has been given what it made.
    pub fn was_interrupted(&self) -> bool {
        self.earlier.entry.as_ref().is_some_and(|entry| entry.state != CreationState::Finished)
    }

    pub fn was_finished(&self) -> bool {
        self.earlier.entry.is_some() && !self.was_interrupted()
    }

    /// Without the shared record, another replica may have made a try that this one knows nothing of.
    pub fn is_record_shared(&self) -> bool {
        self.earlier.is_shared
    }

    /// To a sidecar a final refusal means that nothing was made, which is not sure after an earlier try.
    pub fn qualify(&self, error: Error) -> Error {
        if self.earlier.entry.is_some() { error.not_final() } else { error }
    }

    /// `note` is the name under which VMware's driver notes such a task. `methods` are in lower case.
    pub async fn await_earlier_tasks(
        &self,
        note: &str,
        vcenters: &BTreeSet<Arc<str>>,
        methods: &[&str],
    ) -> Result<(), Error> {
        let noted = self.storage.noted_task(note).await?;
        let is_unsettled =
            self.was_interrupted() || (self.earlier.entry.is_none() && !self.earlier.is_shared);
        if noted.is_none() && !is_unsettled {
            return Ok(());
        }
        self.operation.enter(Step::AwaitingEarlierTasks).await?;
        let matters = |kind: &str| methods.iter().any(|method| kind.to_ascii_lowercase().contains(method));
        for vcenter in vcenters {
            let api = self.storage.vcenters.api(vcenter)?;
            let waiting = async {
                if let Some(noted) =
                    noted.as_ref().filter(|it| it.vcenter.as_ref().is_none_or(|name| **name == **vcenter))
                {
                    api.await_strangers_task(&noted.task).await?;
                }
                if is_unsettled { api.await_untracked_tasks(None, matters).await } else { Ok(()) }
            };
            waiting.await.map_err(|error| api.explain(error).not_final())?;
        }
        self.operation.enter(Step::Planning).await
    }

    /// Records the try, and then runs `work`, which must fail with a final error only if it has made nothing.
    pub async fn make<T>(
        &self,
        store: &Store,
        volume: Option<&VolumeId>,
        work: impl Future<Output = Result<T, Error>>,
    ) -> Result<T, Error> {
        let (storage, key) = (self.storage, &self.key);
        let begin = Edit::Begin {
            datastore: store.id().to_string(),
            replaces: self.earlier_choice().map(Into::into),
            volume: volume.map(VolumeId::to_string),
        };
        storage.edit_creation(key, begin).await?.entry.ok_or_else(|| self.busy())?;
        let made = self.keeping_entry(work).await;
        storage.note(Note::FilesChanged).await?;
        if made.as_ref().is_err_and(Error::is_final) && self.earlier.entry.is_none() {
            self.forget().await?;
        }
        made
    }

    pub async fn keeping_entry<T>(&self, work: impl Future<Output = T>) -> T {
        self.storage.keeping_entry(&self.key, work).await
    }

    /// CNS may be slow to show a new volume under its name, so its id is recorded.
    pub async fn finish(&self, store: &Store, volume: &VolumeId) -> Result<(), Error> {
        let finish = Edit::Finish { datastore: store.id().to_string(), volume: Some(volume.to_string()) };
        self.storage.edit_creation(&self.key, finish).await?.entry.map(drop).ok_or_else(|| self.busy())?;
        self.storage.note(Note::FilesChanged).await
    }

    /// Whether the record now shows this try, or an earlier one, as begun and not finished.
    pub async fn is_begun(&self) -> Result<bool, Error> {
        let entry = self.storage.edit_creation(&self.key, Edit::Look).await?.entry;
        Ok(entry.is_some_and(|entry| entry.state == CreationState::Begun))
    }

    /// For a try that has left nothing.
    pub async fn forget(&self) -> Result<(), Error> {
        self.storage.edit_creation(&self.key, Edit::Forget).await.map(drop)
    }

    fn busy(&self) -> Error {
        Error::Busy(format!("another process is working on {}", self.key))
    }
}

/// Drops the record of a try that nobody has come back for. What it may have made is for a person to judge.
pub async fn give_up(storage: &Storage, key: &str) -> Result<(), Error> {
    if storage.edit_creation(key, Edit::BeginRemoval).await?.entry.is_some() {
        tracing::warn!(
            "{key} was begun and never handed over; if it has left a volume, `volume list` shows an orphan"
        );
        storage.edit_creation(key, Edit::Forget).await?;
    }
    Ok(())
}

/// Whether the try with this key, which was at work at `seen_at`, may be neither finished nor given up.
pub async fn may_be_running(storage: &Storage, key: &str, seen_at: Timestamp) -> Result<bool, Error> {
    Ok(match storage.edit_creation(key, Edit::Look).await? {
        Edited { entry: Some(entry), .. } => entry.state == CreationState::Begun,
        Edited { entry: None, is_shared } => {
            !is_shared && seen_at.duration_until(Timestamp::now()) < LONGEST_COPY
        }
    })
}
