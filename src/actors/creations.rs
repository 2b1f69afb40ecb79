//! `CreationActor`: this process's reads and writes of the record of recent creations.

use actix::prelude::*;

use super::mailbox::{labels, metered};
use super::shared_record::{KeepsRecord, Record, SharedRecord, Stored, now};
use crate::error::Error;
use crate::k8s::record_lease::{CREATIONS, RecordName};
use crate::volume::creations::{Creation, Creations, Edit};

impl Record for Creations {
    type Edit = EditCreation;
    type Answer = Option<Creation>;

    const NAME: RecordName = CREATIONS;
    const LOSS: &str = "only this process will know which datastore it chose for a volume";

    fn edit(&mut self, EditCreation(name, edit): &EditCreation, now: u64) -> Option<Creation> {
        self.apply(name, edit, now)
    }

    fn merge(&mut self, unshared: &Self) {
        self.absorb(unshared);
    }
}

pub struct CreationActor(SharedRecord<Creations>);

impl CreationActor {
    pub fn new(kube: Option<kube::Client>, is_read_only: bool) -> Self {
        Self(SharedRecord::new(kube, is_read_only))
    }
}

impl Actor for CreationActor {
    type Context = Context<Self>;
}

impl KeepsRecord for CreationActor {
    type Record = Creations;

    fn record(&mut self) -> &mut SharedRecord<Creations> {
        &mut self.0
    }
}

metered!(CreationActor => "CreationActor");
labels! {
    EditCreation => "EditCreation",
    GetAbandoned => "GetAbandoned",
}

pub struct Edited {
    pub entry: Option<Creation>,
    /// False if the record is only this process's, so that a missing entry proves nothing.
    pub is_shared: bool,
}

/// Edits the entry for the file of this name. It answers once the edit is stored.
#[derive(Message)]
#[rtype(result = "Result<Edited, Error>")]
pub struct EditCreation(pub String, pub Edit);

impl Handler<EditCreation> for CreationActor {
    type Result = ResponseFuture<Result<Edited, Error>>;

    fn handle(&mut self, edit: EditCreation, context: &mut Context<Self>) -> Self::Result {
        let stored = self.edit_record(edit, context);
        Box::pin(async {
            stored.await.map(|Stored { answer, is_shared }| Edited { entry: answer, is_shared })
        })
    }
}

/// The names of the files whose creation nobody has come back for.
#[derive(Message)]
#[rtype(result = "Vec<String>")]
pub struct GetAbandoned;

impl Handler<GetAbandoned> for CreationActor {
    type Result = ResponseFuture<Vec<String>>;

    /// If the Lease cannot be read, the record as it last was will do, since each removal is confirmed by an edit.
    fn handle(&mut self, _: GetAbandoned, _: &mut Context<Self>) -> Self::Result {
        let creations = self.0.latest();
        Box::pin(async { creations.await.abandoned(now()) })
    }
}
