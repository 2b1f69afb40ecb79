//! Each mailbox's load, in a form that can be read back. A metric family cannot be listed.

use std::sync::atomic::AtomicU64;
use std::sync::{Arc, Weak};

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::gauge::Gauge;
use tokio::sync::watch;

use super::{Labels, Metrics};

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
pub(super) struct Roster(watch::Sender<Vec<Weak<Load>>>);

impl Metrics {
    /// It is among the [`Metrics::loads`] until it is dropped.
    pub fn new_load(&self, labels: Labels<2>) -> Arc<Load> {
        let load = Arc::new(Load {
            depth: self.mailbox_depth.get_or_create_owned(&labels),
            in_flight: self.in_flight.get_or_create_owned(&labels),
            messages: Counter::default(),
            wait_seconds: Counter::default(),
            labels,
        });
        self.roster.0.send_modify(|loads| {
            loads.retain(|load| load.strong_count() > 0);
            loads.push(Arc::downgrade(&load));
        });
        load
    }

    /// In the order in which their actors started.
    pub fn loads(&self) -> Vec<Arc<Load>> {
        self.roster.0.borrow().iter().filter_map(Weak::upgrade).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_load_is_listed_only_while_its_mailbox_holds_it() {
        let metrics = Metrics::new();
        let [retired, kept] =
            ["old", "new"].map(|name| metrics.new_load([("actor", "A".into()), ("name", name.into())]));
        drop(retired);
        assert_eq!(Vec::from_iter(metrics.loads().iter().map(|it| &it.labels)), [&kept.labels]);
    }
}
