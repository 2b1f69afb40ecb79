//! Each mailbox's load, in a form that can be read back. A metric family cannot be listed.

use std::sync::atomic::AtomicU64;
use std::sync::{Arc, Weak};

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::gauge::Gauge;
use tokio::sync::watch;

pub type Labels<const N: usize> = [(&'static str, String); N];

pub struct Load {
    /// `actor` and `name`.
    pub labels: Labels<2>,
    pub depth: Gauge,
    pub in_flight: Gauge,
    /// The messages taken up so far, and the time that they waited in all.
    pub messages: Counter,
    pub wait_seconds: Counter<f64, AtomicU64>,
}

#[derive(Default)]
pub(super) struct Mailboxes(watch::Sender<Vec<Weak<Load>>>);

impl Mailboxes {
    /// The load is among [`Mailboxes::all`] until it is dropped.
    pub fn add(&self, labels: Labels<2>, depth: Gauge, in_flight: Gauge) -> Arc<Load> {
        let load = Arc::new(Load {
            labels,
            depth,
            in_flight,
            messages: Counter::default(),
            wait_seconds: Counter::default(),
        });
        self.0.send_modify(|loads| {
            loads.retain(|load| load.strong_count() > 0);
            loads.push(Arc::downgrade(&load));
        });
        load
    }

    pub fn all(&self) -> Vec<Arc<Load>> {
        self.0.borrow().iter().filter_map(Weak::upgrade).collect()
    }
}
