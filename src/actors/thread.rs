//! The thread that the actors live on. actix needs one of its own, whatever the caller runs on.

use std::time::Duration;

use actix::System;
use futures::future::BoxFuture;
use tokio::sync::{mpsc, oneshot};
use tokio_util::sync::CancellationToken;

use super::{Actors, Stopped};
use crate::error::Error;

/// Well within the 30 s that Kubernetes gives a pod to end.
const LOGOUT_DEADLINE: Duration = Duration::from_secs(5);

/// A volume operation is a deep nest of futures, which in an unoptimised build outgrows the usual 2 MiB. Only the
/// pages that are touched count as memory.
const STACK_BYTES: usize = 16 << 20;

pub struct ActorThread {
    tasks: mpsc::UnboundedSender<BoxFuture<'static, ()>>,
    stop: CancellationToken,
    stopped: CancellationToken,
}

impl ActorThread {
    pub async fn spawn(
        starting: impl Future<Output = Result<Actors, Stopped>> + Send + 'static,
    ) -> Result<(Self, Actors), Error> {
        let no_thread = |error| Error::Unknown(format!("cannot start a thread: {error}"));
        let (report, started) = oneshot::channel();
        #[cfg(test)]
        if crate::simulation::is_running() {
            actix::spawn(Self::host(starting, report));
            return started.await.map_err(|_| Stopped)?;
        }
        let main = move || {
            // One worker parses faster than vCenter answers, and each costs a heap arena of its own.
            let runtime = match tokio::runtime::Builder::new_multi_thread()
                .worker_threads(1)
                .thread_stack_size(STACK_BYTES)
                .enable_all()
                .build()
            {
                Ok(runtime) => std::cell::Cell::new(Some(runtime)),
                Err(error) => return drop(report.send(Err(no_thread(error)))),
            };
            #[expect(clippy::expect_used, reason = "actix calls this once, though it asks for an `Fn`")]
            let system = System::with_tokio_rt(|| runtime.take().expect("one system needs one runtime"));
            system.block_on(Self::host(starting, report));
        };
        std::thread::Builder::new()
            .name("actors".into())
            .stack_size(STACK_BYTES)
            .spawn(main)
            .map_err(no_thread)?;
        started.await.map_err(|_| Stopped)?
    }

    /// Starts the actors, and logs out when it is told to stop.
    async fn host(
        starting: impl Future<Output = Result<Actors, Stopped>>,
        report: oneshot::Sender<Result<(Self, Actors), Error>>,
    ) {
        let Ok(actors) = starting.await else { return };
        let (stop, stopped) = (CancellationToken::new(), CancellationToken::new());
        let _on_exit = stopped.clone().drop_guard();
        let (tasks, mut received) = mpsc::unbounded_channel();
        _ = report.send(Ok((Self { tasks, stop: stop.clone(), stopped }, actors.clone())));
        actix::spawn(async move {
            while let Some(task) = received.recv().await {
                actix::spawn(task);
            }
        });
        stop.cancelled().await;
        _ = tokio::time::timeout(LOGOUT_DEADLINE, actors.log_out()).await;
    }

    /// Runs `task` on the thread, until it ends or the thread does.
    pub fn run(&self, task: impl Future<Output = ()> + Send + 'static) {
        _ = self.tasks.send(Box::pin(task));
    }

    pub async fn stop(&self) {
        self.stop.cancel();
        self.stopped.cancelled().await;
    }
}

impl Drop for ActorThread {
    fn drop(&mut self) {
        self.stop.cancel();
    }
}
