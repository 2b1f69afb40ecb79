//! Makes CSI calls as the sidecars do: to any replica, with a timeout, and again until they succeed.

use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use futures::future::select_ok;
use tokio::time::timeout;
use tonic::{Code, Request, Status};

use super::faults::{Fault, is_stormy, strikes};
use super::journal::{self, note};
use super::random::{chance, pause};
use super::replicas::Process;
use super::world::World;
use crate::csi::in_process::controller_server::Controller as _;
use crate::csi::in_process::*;

/// The sidecars' default, and what the chart sets.
const TIMEOUTS: [Duration; 2] = [Duration::from_secs(15), Duration::from_secs(300)];

pub trait Call: Clone + std::fmt::Debug + 'static {
    const NAME: &'static str;
    type Response: std::fmt::Debug + 'static;

    async fn send(self, controller: Arc<Controller>) -> Result<Self::Response, Status>;
}

macro_rules! calls {
    ($($name:ident: $method:ident($request:ty) -> $response:ty;)+) => {
        pub const CALLS: &[&str] = &[$(stringify!($name)),+];

        $(impl Call for $request {
            const NAME: &'static str = stringify!($name);
            type Response = $response;

            async fn send(self, controller: Arc<Controller>) -> Result<$response, Status> {
                Ok(controller.$method(Request::new(self)).await?.into_inner())
            }
        })+
    };
}

calls! {
    CreateVolume: create_volume(CreateVolumeRequest) -> CreateVolumeResponse;
    DeleteVolume: delete_volume(DeleteVolumeRequest) -> Empty;
    ControllerPublishVolume: controller_publish_volume(ControllerPublishVolumeRequest) -> ControllerPublishVolumeResponse;
    ControllerUnpublishVolume: controller_unpublish_volume(ControllerUnpublishVolumeRequest) -> Empty;
    ControllerExpandVolume: controller_expand_volume(ControllerExpandVolumeRequest) -> ControllerExpandVolumeResponse;
    ListVolumes: list_volumes(ListVolumesRequest) -> ListVolumesResponse;
}

/// Whether the provisioner takes this failure as a promise that no volume exists or is being made.
pub fn is_final(status: &Status) -> bool {
    !matches!(status.code(), Code::Unavailable | Code::Aborted | Code::DeadlineExceeded | Code::Cancelled)
}

pub async fn call_on<C: Call>(process: &Process, request: &C) -> Result<C::Response, Status> {
    let controller = process.serving.borrow().as_ref().map(|(controller, _)| controller.clone());
    let controller = controller.ok_or_else(|| Status::unavailable("the replica is starting"))?;
    note!("CALL to {}: {request:?}", process.number);
    let deadline = TIMEOUTS[usize::from(chance(50))];
    let answer = match timeout(deadline, process.spawn(request.clone().send(controller))).await {
        Ok(Ok(answer)) => answer,
        Ok(Err(_)) => Err(Status::unavailable("the replica is gone")),
        Err(_) => Err(Status::deadline_exceeded("the sidecar has stopped waiting")),
    };
    note!("ANSWER of {} to {request:?}: {answer:?}", process.number);
    journal::count(C::NAME, answer.is_ok().into());
    answer
}

/// One try. Each sidecar elects its own leader, and a leader can change at any time, so any replica may get it.
pub async fn call<C: Call>(world: &World, request: &C) -> Result<C::Response, Status> {
    let mut processes: Vec<Rc<Process>> = world.running_processes();
    processes.retain(|process| process.serving.borrow().is_some());
    fastrand::shuffle(&mut processes);
    match &processes[..] {
        [] => Err(Status::unavailable("no replica is running")),
        [one, other, ..] if strikes(Fault::CallToTwoReplicas, 1) => {
            journal::met(Fault::CallToTwoReplicas);
            let calls = [one, other].map(|process| Box::pin(call_on(process, request)));
            let answer = select_ok(calls).await.map(|(response, _)| response);
            // One replica's refusal promises nothing about what the other has done.
            answer.map_err(|status| Status::unavailable(status.message()))
        }
        [one, ..] => call_on(one, request).await,
    }
}

/// Tries until the call succeeds, or until `gives_up` says so after a failure.
pub async fn repeat<C: Call>(
    world: &World,
    request: &C,
    mut gives_up: impl FnMut(&Status) -> bool,
) -> Option<C::Response> {
    /// The product's longest pause between looks at a VM is about 4 minutes, and it keeps a catalogue for 10.
    const PATIENCE: Duration = Duration::from_secs(20 * 60);
    let mut calm_since = None;
    loop {
        let status = match call(world, request).await {
            Ok(response) => return Some(response),
            Err(status) if gives_up(&status) => return None,
            Err(status) => status,
        };
        if is_stormy() {
            pause(100..=4000).await;
        } else {
            let calm = calm_since.get_or_insert_with(tokio::time::Instant::now).elapsed();
            assert!(
                calm < PATIENCE,
                "a call is stuck: {} fails with {:?}: {request:?}",
                C::NAME,
                status.message()
            );
            pause(2000..=20_000).await;
        }
    }
}
