//! What a vCenter's relay does to the requests of all its clients.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use testbed::csi::proto::ControllerUnpublishVolumeRequest;
use testbed::*;

use crate::soak::control_plane::Replica;
use crate::soak::environment::Environment;
use crate::soak::random::Random;
use crate::soak::wait::wait_until;

const WAIT: &str = "WaitForUpdatesEx";
const CLEAN_UPS: [&str; 3] = ["DestroyView", "DestroyPropertyCollector", "Logout"];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum WireFault {
    Reset,
    Unavailable,
    Hang,
    LateUpdates,
    CutOff,
    LostLogin,
    ExpiredLogin,
    LostCleanUp,
}

impl WireFault {
    /// Without `LostCleanUp`, which ends every storm: a later expiry or kill would excuse what it leaves.
    pub const IN_TURN: [Self; 7] = [
        Self::Reset,
        Self::Unavailable,
        Self::Hang,
        Self::LateUpdates,
        Self::CutOff,
        Self::LostLogin,
        Self::ExpiredLogin,
    ];

    pub async fn inject(self, env: &Environment, random: &mut Random) {
        let zone = &env.zones[random.below(env.zones.len())];
        let replica = &env.control_plane.replicas[random.below(env.control_plane.replicas.len())];
        let (vcenter, count, percent) = (&zone.vcenter, 2 + random.below(4), 1 + random.below(99));
        env.log.note(format!("injecting {self:?} in {}", zone.name));
        let (rule, hits) = match self {
            Self::Reset => (scattered(random).times(count).reset(), count),
            Self::Unavailable => (scattered(random).times(count).unavailable(), count),
            // A wait that hangs is not given up for most of a minute, so those are only made late.
            Self::Hang => (Rule::when(|request| request.method != WAIT).times(2).hang(), 2),
            Self::LateUpdates => (Rule::on(WAIT).times(3).delay(Duration::from_secs(2)), 3),
            Self::CutOff => {
                (scattered(random).times(count).rewrite(move |_, reply| cut(reply, percent)), count)
            }
            Self::LostLogin => (Rule::on("Login").times(1).lose_reply(), 1),
            Self::ExpiredLogin => (Rule::on("Login").times(1).rewrite(|_, _| {}), 1),
            Self::LostCleanUp => (Rule::when(|it| CLEAN_UPS.contains(&&*it.method)).times(8).reset(), 8),
        };
        let rule = vcenter.add_rule(rule);
        if matches!(self, Self::LostLogin | Self::ExpiredLogin) {
            vcenter.end_sessions().await;
        }
        let met = async || {
            if self == Self::LostCleanUp {
                cause_a_view(replica).await;
            }
            vcenter.rule_hits(rule)
        };
        wait_until(&format!("{self:?} to be met"), met, |met| *met >= hits).await;
        env.log.record("wire", self, "was met");
    }
}

/// To prove that there is no such VM, the controller reads them all through a view.
async fn cause_a_view(replica: &Replica) {
    let request = ControllerUnpublishVolumeRequest {
        volume_id: "[east-vmfs] kubevols/none.vmdk".into(),
        node_id: "42000000-0000-4000-8000-000000000001".into(),
    };
    _ = replica.client().controller_unpublish_volume(request).await;
}

/// Every few requests, whatever they are.
fn scattered(random: &mut Random) -> Trigger {
    let (stride, seen) = (1 + random.below(8), AtomicUsize::new(1));
    Rule::when(move |_| seen.fetch_add(1, Ordering::Relaxed).is_multiple_of(stride))
}

fn cut(reply: &mut Reply, percent: usize) {
    reply.body.truncate(reply.body.floor_char_boundary(reply.body.len() * percent / 100));
}
