//! What a transport reports about its server, for the metrics.

use std::fmt::Debug;
use std::time::{Duration, SystemTime};

pub trait Observer: Debug + Send + Sync {
    /// `outcome` is `ok`, `fault`, or the kind of error that took the place of an answer.
    fn request_ended(&self, method: &'static str, outcome: &'static str, elapsed: Duration);

    /// Also for a certificate that is then refused, since it may be refused for having expired.
    fn certificate_shown(&self, expiry: SystemTime);
}
