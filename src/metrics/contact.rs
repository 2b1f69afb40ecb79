//! What the requests to each vCenter show: their counts and durations, its last answer, and its certificate's expiry.

use std::sync::{Arc, OnceLock};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::Histogram;

use super::load::Labels;
use crate::vclib::Observer;

#[derive(Clone, Debug)]
pub struct Contact {
    pub(super) requests: Family<Labels<3>, Counter>,
    pub(super) request_seconds: Family<Labels<2>, Histogram>,
    pub(super) last_answer: Family<Labels<1>, Gauge>,
    pub(super) certificate_expiry: Family<Labels<1>, Gauge>,
}

impl Contact {
    pub(super) fn observer(&self, vcenter: &str) -> Arc<dyn Observer> {
        Arc::new(VCenterObserver {
            families: self.clone(),
            vcenter: ("vcenter", vcenter.to_owned()),
            last_answer: OnceLock::new(),
            certificate_expiry: OnceLock::new(),
        })
    }

    /// `None` until the vCenter has answered.
    pub fn last_answer(&self, vcenter: &str) -> Option<SystemTime> {
        let seconds = self.last_answer.get(&[("vcenter", vcenter.to_owned())])?.get();
        (seconds > 0).then(|| UNIX_EPOCH + Duration::from_secs(seconds.unsigned_abs()))
    }

    /// For a vCenter that has left the config, whose times would otherwise raise alerts for ever.
    pub fn forget(&self, vcenter: &str) {
        let labels = [("vcenter", vcenter.to_owned())];
        self.last_answer.remove(&labels);
        self.certificate_expiry.remove(&labels);
    }
}

/// Each gauge is made with its first value, since a zero would read as 1970. It is looked up only once, so that a
/// request which ends after [`Contact::forget`] does not bring the series back.
#[derive(Debug)]
struct VCenterObserver {
    families: Contact,
    vcenter: (&'static str, String),
    last_answer: OnceLock<Gauge>,
    certificate_expiry: OnceLock<Gauge>,
}

impl VCenterObserver {
    fn set(&self, gauge: &OnceLock<Gauge>, family: &Family<Labels<1>, Gauge>, time: SystemTime) {
        let seconds = time.duration_since(UNIX_EPOCH).unwrap_or_default().as_secs();
        let labels = [self.vcenter.clone()];
        gauge.get_or_init(|| family.get_or_create_owned(&labels)).set(seconds.cast_signed());
    }
}

impl Observer for VCenterObserver {
    fn request_ended(&self, method: &'static str, outcome: &'static str, elapsed: Duration) {
        let Contact { requests, request_seconds, last_answer, .. } = &self.families;
        let method = ("method", method.to_owned());
        requests.get_or_create(&[self.vcenter.clone(), method.clone(), ("outcome", outcome.into())]).inc();
        request_seconds.get_or_create(&[self.vcenter.clone(), method]).observe(elapsed.as_secs_f64());
        // An HTTP error comes from the proxy in front of vCenter, which answers even while vCenter is frozen.
        if matches!(outcome, "ok" | "fault") {
            self.set(&self.last_answer, last_answer, SystemTime::now());
        }
    }

    fn certificate_shown(&self, expiry: SystemTime) {
        self.set(&self.certificate_expiry, &self.families.certificate_expiry, expiry);
    }
}
