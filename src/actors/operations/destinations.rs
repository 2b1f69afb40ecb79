//! The VM that each volume was last sent to, by any replica.
//!
//! It is kept in the Lease of the locks, so that whoever takes a volume's lock has read it by then.

use actix::prelude::*;

use super::actor::OperationActor;
use crate::actors::mailbox::labels;
use crate::actors::shared_record::now;
use crate::error::Error;
use crate::node::identity::ObjectId;
use crate::volume::locks::LockEdit;

labels! {
    NoteDestination => "NoteDestination",
    ForgetDestination => "ForgetDestination",
    GetDestination => "GetDestination",
    IsSentByAnother => "IsSentByAnother",
}

/// Records that the volume of this key is about to be sent to the VM. It answers once that is stored.
#[derive(Message)]
#[rtype(result = "Result<(), Error>")]
pub struct NoteDestination(pub String, pub ObjectId);

impl Handler<NoteDestination> for OperationActor {
    type Result = ResponseFuture<Result<(), Error>>;

    fn handle(
        &mut self,
        NoteDestination(volume, vm): NoteDestination,
        context: &mut Context<Self>,
    ) -> Self::Result {
        let stored = self.edit(LockEdit::Send { volume, vm }, context);
        Box::pin(async { stored.await.map(drop) })
    }
}

/// The volume of this key is surely not on the VM. If that is not stored, the VM is only read more often.
#[derive(Message)]
#[rtype(result = "()")]
pub struct ForgetDestination(pub String, pub ObjectId);

impl Handler<ForgetDestination> for OperationActor {
    type Result = ();

    fn handle(&mut self, ForgetDestination(volume, vm): ForgetDestination, context: &mut Context<Self>) {
        if self.locks.last().destination(&volume, now()).as_ref() == Some(&vm) {
            drop(self.edit(LockEdit::Recall { volume, vm }, context));
        }
    }
}

/// Whether another process last sent the volume of this key to the VM.
#[derive(Message)]
#[rtype(result = "bool")]
pub struct IsSentByAnother(pub String, pub ObjectId);

impl Handler<IsSentByAnother> for OperationActor {
    type Result = bool;

    fn handle(&mut self, IsSentByAnother(volume, vm): IsSentByAnother, _: &mut Context<Self>) -> bool {
        let locks = self.locks.last();
        locks.destination(&volume, now()) == Some(vm) && !locks.was_sent_by(&volume, &self.heartbeat.process)
    }
}

/// The VM that any process last sent the volume of this key to. The answer is current for whoever has its lock.
#[derive(Message)]
#[rtype(result = "Option<ObjectId>")]
pub struct GetDestination(pub String);

impl Handler<GetDestination> for OperationActor {
    type Result = Option<ObjectId>;

    fn handle(&mut self, GetDestination(volume): GetDestination, _: &mut Context<Self>) -> Self::Result {
        self.locks.last().destination(&volume, now())
    }
}
