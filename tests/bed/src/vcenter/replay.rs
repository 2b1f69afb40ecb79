//! A vCenter that answers from a recording of the self-test.

use super::{VCenter, VCenterOptions};
use crate::relay::{Recording, Replay};

impl VCenter {
    /// Starts one of the recorded release. It takes any password, and nothing can be arranged in it.
    pub async fn replaying(recording: &Recording) -> Self {
        let vcenter = Self::start_with(VCenterOptions::release(&format!("{}.0", recording.release))).await;
        vcenter.relay.replay.get_or_init(|| Replay::of(recording));
        vcenter
    }

    /// The requests that the recording had no reply to, and then the recorded changes that were never asked for.
    pub fn departures_from_recording(&self) -> Vec<String> {
        self.relay.replay.get().expect("this vCenter replays a recording").departures()
    }
}
