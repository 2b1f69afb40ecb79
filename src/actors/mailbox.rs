//! The one way to reach an actor: bounded, and metered.
//!
//! actix bounds nothing and hides its queue's depth. Here a message holds one of the mailbox's permits
//! from sending to answer, so a full mailbox makes senders wait. Requests between actors must
//! therefore form no cycle.

use std::sync::Arc;

use actix::dev::MessageResponse;
use actix::{Actor, Addr, Context, Handler, Message};
use prometheus_client::metrics::gauge::Gauge;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, oneshot};
use tokio::time::Instant;

use crate::metrics::{Load, Metrics};

/// Room for one message about each Node of the largest cluster that Kubernetes supports.
const CAPACITY: usize = 8192;

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the provider has stopped")]
pub struct Stopped;

impl From<Stopped> for crate::error::Error {
    fn from(stopped: Stopped) -> Self {
        Self::unknown(stopped)
    }
}

impl From<Stopped> for crate::vclib::Error {
    fn from(stopped: Stopped) -> Self {
        Self::Interrupted(stopped.to_string())
    }
}

/// An actor or a message, as the metrics call it. Dashboards and alerts select by these labels, so each is
/// written out and stays the same when its type is renamed.
pub trait Labelled {
    const LABEL: &'static str;
}

/// Gives messages their labels.
macro_rules! labels {
    ($($message:ty => $label:literal),+ $(,)?) => {
        $(impl $crate::actors::mailbox::Labelled for $message {
            const LABEL: &'static str = $label;
        })+
    };
}
pub(super) use labels;

pub struct Mailbox<A: Actor> {
    address: Addr<A>,
    meter: Arc<Meter>,
}

struct Meter {
    permits: Arc<Semaphore>,
    metrics: Arc<Metrics>,
    load: Arc<Load>,
}

impl<A: Actor> Clone for Mailbox<A> {
    fn clone(&self) -> Self {
        Self { address: self.address.clone(), meter: self.meter.clone() }
    }
}

impl<A: Actor<Context = Context<A>> + Labelled> Mailbox<A> {
    /// Starts an actor. `name` tells it from others of its kind. Call this on the actors' thread.
    pub fn start(metrics: &Arc<Metrics>, name: &str, actor: A) -> Self {
        let labels = [("actor", A::LABEL.to_owned()), ("name", name.to_owned())];
        let meter = Meter {
            permits: Arc::new(Semaphore::new(CAPACITY)),
            metrics: metrics.clone(),
            load: metrics.new_load(labels),
        };
        Self { address: actor.start(), meter: Arc::new(meter) }
    }

    /// Sends a message and waits for its answer. A message whose sender has given up is skipped.
    pub async fn ask<M>(&self, message: M) -> Result<M::Result, Stopped>
    where
        M: Message<Result: Send> + Send + 'static,
        A: Handler<Metered<M>>,
    {
        self.meter.ask(message, |metered| self.address.do_send(metered)).await
    }

    /// This mailbox, for a sender that knows one message and not who receives it.
    pub fn recipient<M>(&self) -> Recipient<M>
    where
        M: Message<Result: Send> + Send + 'static,
        A: Handler<Metered<M>>,
    {
        Recipient { address: self.address.clone().recipient(), meter: self.meter.clone() }
    }
}

/// The mailbox of some actor that handles `M`.
pub struct Recipient<M: Message<Result: Send> + Send> {
    address: actix::Recipient<Metered<M>>,
    meter: Arc<Meter>,
}

impl<M: Message<Result: Send> + Send> Recipient<M> {
    /// See [`Mailbox::ask`].
    pub async fn ask(&self, message: M) -> Result<M::Result, Stopped> {
        self.meter.ask(message, |metered| self.address.do_send(metered)).await
    }
}

impl Meter {
    async fn ask<M: Message>(
        self: &Arc<Self>,
        message: M,
        send: impl FnOnce(Metered<M>),
    ) -> Result<M::Result, Stopped> {
        let (sent, queued) = (Instant::now(), Counted::on(&self.load.depth));
        let permit = self.permits.clone().acquire_owned().await.map_err(|_| Stopped)?;
        let (reply, answer) = oneshot::channel();
        send(Metered { message, reply, sent, queued, permit, meter: self.clone() });
        answer.await.map_err(|_| Stopped)
    }
}

/// A message on its way through a [`Mailbox`].
pub struct Metered<M: Message> {
    message: M,
    reply: oneshot::Sender<M::Result>,
    sent: Instant,
    queued: Counted,
    permit: OwnedSemaphorePermit,
    meter: Arc<Meter>,
}

impl<M: Message> Message for Metered<M> {
    type Result = ();
}

impl<M: Message + Labelled + 'static> Metered<M> {
    pub(super) fn deliver<A: Handler<M>>(self, actor: &mut A, context: &mut A::Context) {
        let Self { message, reply, sent, queued, permit, meter } = self;
        drop(queued);
        let [actor_label, name_label] = meter.load.labels.clone();
        let labels = [actor_label, name_label, ("message", M::LABEL.to_owned())];
        let waited = sent.elapsed().as_secs_f64();
        meter.metrics.wait_seconds.get_or_create(&labels).observe(waited);
        meter.load.wait_seconds.inc_by(waited);
        meter.load.messages.inc();
        if reply.is_closed() {
            return;
        }
        let (started, in_flight) = (Instant::now(), Counted::on(&meter.load.in_flight));
        let (handled, answer) = oneshot::channel();
        actor.handle(message, context).handle(context, Some(handled));
        actix::spawn(async move {
            let answer = answer.await;
            meter.metrics.handle_seconds.get_or_create(&labels).observe(started.elapsed().as_secs_f64());
            drop((in_flight, permit));
            if let Ok(answer) = answer {
                _ = reply.send(answer);
            }
        });
    }
}

/// Gives an actor its label, and lets its handlers be reached through a [`Mailbox`]. The orphan rule forbids a
/// blanket impl.
macro_rules! metered {
    ($actor:ty => $label:literal) => {
        $crate::actors::mailbox::labels!($actor => $label);

        impl<M> actix::Handler<$crate::actors::mailbox::Metered<M>> for $actor
        where
            M: actix::Message + $crate::actors::mailbox::Labelled + 'static,
            Self: actix::Handler<M> + actix::Actor<Context = actix::Context<Self>>,
        {
            type Result = ();

            fn handle(&mut self, metered: $crate::actors::mailbox::Metered<M>, context: &mut Self::Context) {
                metered.deliver(self, context);
            }
        }
    };
}
pub(super) use metered;

/// Counts one on a gauge until dropped, so that every way out is counted.
struct Counted(Gauge);

impl Counted {
    fn on(gauge: &Gauge) -> Self {
        gauge.inc();
        Self(gauge.clone())
    }
}

impl Drop for Counted {
    fn drop(&mut self) {
        self.0.dec();
    }
}

#[cfg(test)]
mod tests {
    use actix::ResponseFuture;
    use futures::future::join_all;
    use tokio::sync::watch;

    use super::*;

    struct Turnstile(watch::Receiver<bool>);

    impl Actor for Turnstile {
        type Context = Context<Self>;
    }

    metered!(Turnstile => "Turnstile");
    labels!(Pass => "Pass");

    #[derive(Message)]
    #[rtype(result = "()")]
    struct Pass;

    impl Handler<Pass> for Turnstile {
        type Result = ResponseFuture<()>;

        fn handle(&mut self, _: Pass, _: &mut Context<Self>) -> Self::Result {
            let mut is_open = self.0.clone();
            Box::pin(async move { _ = is_open.wait_for(|open| *open).await })
        }
    }

    #[actix::test]
    async fn senders_past_the_capacity_wait_and_show_as_depth() {
        let (metrics, (open, is_open)) = (Metrics::new(), watch::channel(false));
        let mailbox = Mailbox::start(&metrics, "north", Turnstile(is_open));
        let senders = (0..CAPACITY + 3).map(|_| mailbox.clone());
        let senders: Vec<_> =
            senders.map(|mailbox| actix::spawn(async move { mailbox.ask(Pass).await })).collect();
        while mailbox.meter.load.in_flight.get() < CAPACITY as i64 {
            tokio::task::yield_now().await;
        }
        assert_eq!(
            (mailbox.meter.load.depth.get(), mailbox.meter.load.in_flight.get()),
            (3, CAPACITY as i64)
        );

        open.send_replace(true);
        assert!(join_all(senders).await.into_iter().all(|answer| answer.unwrap().is_ok()));
        let page = metrics.render().unwrap();
        assert!(page.contains(r#"vsphere_actor_in_flight{actor="Turnstile",name="north"} 0"#), "{page}");
        assert!(page.contains(r#"handle_seconds_count{actor="Turnstile",name="north",message="Pass"} 8195"#));
    }
}
