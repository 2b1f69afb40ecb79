//! Tells from its Leases whether the controller of VMware's CSI driver is running.
//!
//! Under VMware's driver name our own sidecars take Leases of the same names, and often in the same namespace,
//! so a live Lease alone proves nothing. See [`is_vmwares`].

use std::collections::BTreeMap;
use std::fmt;
use std::time::Duration;

use k8s_openapi::api::coordination::v1::{Lease, LeaseSpec};
use k8s_openapi::jiff::Timestamp;
use kube::api::ListParams;
use kube::{Api, ResourceExt};
use tokio::time::Instant;

use super::lease::holder;
use super::request::{ApiError, with_deadline};

pub const DEFAULT_CSI_NAMESPACE: &str = "vmware-system-csi";

const SYNCER: &str = "vsphere-syncer";
const PROVISIONER: &str = "csi-vsphere-vmware-com";
/// These name their holder by the host name of its pod.
const OTHER_SIDECARS: [&str; 3] = [
    "external-attacher-leader-csi-vsphere-vmware-com",
    "external-resizer-csi-vsphere-vmware-com",
    "external-snapshotter-leader-csi-vsphere-vmware-com",
];
/// How the names of VMware's controller pods begin. Ours are on the host's network, and so have its name.
const VMWARE_POD_PREFIX: &str = "vsphere-csi-controller";

/// A Lease that VMware's controller holds, and that has not lapsed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LiveLease {
    pub name: String,
    pub holder: String,
    /// Unless it is renewed.
    pub lapses_in: Duration,
}

impl fmt::Display for LiveLease {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let seconds = self.lapses_in.as_secs_f64().ceil();
        write!(f, "{} is held by {:?} for another {seconds} s", self.name, self.holder)
    }
}

pub async fn read(kube: &kube::Client, namespace: &str) -> Result<Vec<Lease>, ApiError> {
    let api = Api::<Lease>::namespaced(kube.clone(), namespace);
    Ok(with_deadline(api.list(&ListParams::default())).await?.items)
}

/// We run no syncer. A provisioner's identity is random, so it is ours only in the company of our other sidecars.
fn is_vmwares(lease: &Lease, all: &[Lease]) -> bool {
    let is_sidecars = |lease: &Lease| OTHER_SIDECARS.contains(&lease.name_any().as_str());
    let is_ours = |lease: &Lease| holder(lease).is_some_and(|pod| !pod.starts_with(VMWARE_POD_PREFIX));
    match lease.name_any().as_str() {
        SYNCER => true,
        PROVISIONER => !all.iter().any(|other| is_sidecars(other) && is_ours(other)),
        _ => is_sidecars(lease) && !is_ours(lease),
    }
}

/// What earlier reads have shown. A renewal's time comes from another machine's clock, so it is believed only
/// as far as our own reads leave room for it.
#[derive(Clone, Default)]
pub struct Sightings {
    read_at: Option<Instant>,
    /// Each Lease as it last was, and when it lapses.
    leases: BTreeMap<String, (LeaseSpec, Instant)>,
}

impl Sightings {
    /// Takes in one read, made at `now`, when this machine's clock showed `clock`.
    pub fn live(&mut self, leases: &[Lease], now: Instant, clock: Timestamp) -> Vec<LiveLease> {
        let earlier = std::mem::replace(self, Self { read_at: Some(now), leases: BTreeMap::new() });
        let mut live = Vec::new();
        for lease in leases.iter().filter(|lease| is_vmwares(lease, leases)) {
            let (name, Some((spec, holder))) = (lease.name_any(), lease.spec.as_ref().zip(holder(lease)))
            else {
                continue;
            };
            let term = Duration::from_secs(spec.lease_duration_seconds.unwrap_or(0).try_into().unwrap_or(0));
            let age = spec.renew_time.as_ref().map_or(Duration::MAX, |renewed| {
                clock.duration_since(renewed.0).try_into().unwrap_or_default()
            });
            let by_the_clock = now + term.saturating_sub(age);
            let lapses = match earlier.leases.get(&name).zip(earlier.read_at) {
                Some(((seen, lapses), _)) if seen == spec => *lapses,
                Some((_, read_at)) => by_the_clock.max(read_at + term),
                None => by_the_clock,
            };
            if lapses > now {
                live.push(LiveLease { name: name.clone(), holder: holder.clone(), lapses_in: lapses - now });
            }
            self.leases.insert(name, (spec.clone(), lapses));
        }
        live
    }
}

#[cfg(test)]
mod tests {
    use k8s_openapi::apimachinery::pkg::apis::meta::v1::{MicroTime, ObjectMeta};

    use super::*;

    const ATTACHER: &str = OTHER_SIDECARS[0];
    const RESIZER: &str = OTHER_SIDECARS[1];
    const THEIR_POD: &str = "vsphere-csi-controller-6c9f7d-x2k4q";
    const RANDOM: &str = "1790000000000-8081-csi-vsphere-vmware-com";

    fn lease(name: &str, holder: &str, renewed_at: i64) -> Lease {
        let spec = LeaseSpec {
            holder_identity: Some(holder.into()),
            lease_duration_seconds: Some(30),
            renew_time: Some(MicroTime(Timestamp::from_second(renewed_at).unwrap())),
            ..LeaseSpec::default()
        };
        Lease { metadata: ObjectMeta { name: Some(name.into()), ..ObjectMeta::default() }, spec: Some(spec) }
    }

    #[test]
    fn only_leases_that_vmwares_pods_hold_count() {
        let cases: [(&[_], &[&str]); 7] = [
            (&[(SYNCER, "control-1")], &[SYNCER]),
            (&[(SYNCER, "")], &[]),
            (&[(PROVISIONER, RANDOM)], &[PROVISIONER]),
            (&[(PROVISIONER, RANDOM), (ATTACHER, THEIR_POD)], &[PROVISIONER, ATTACHER]),
            (&[(PROVISIONER, RANDOM), (ATTACHER, "control-1")], &[]),
            (&[(ATTACHER, "control-1"), (RESIZER, THEIR_POD)], &[RESIZER]),
            (&[("kube-scheduler", THEIR_POD)], &[]),
        ];
        for (held, expected) in cases {
            let leases = Vec::from_iter(held.iter().map(|(name, holder)| lease(name, holder, 0)));
            let live = Sightings::default().live(&leases, Instant::now(), Timestamp::UNIX_EPOCH);
            assert_eq!(Vec::from_iter(live.iter().map(|lease| lease.name.as_str())), expected, "{held:?}");
        }
    }

    /// Each read is the second on our clock, and the renewal that it shows.
    fn verdicts<const N: usize>(reads: [(u32, i64); N]) -> [bool; N] {
        let (mut sightings, start) = (Sightings::default(), Instant::now());
        reads.map(|(second, renewed_at)| {
            let now = start + Duration::from_secs(second.into());
            let clock = Timestamp::from_second(second.into()).unwrap();
            !sightings.live(&[lease(SYNCER, THEIR_POD, renewed_at)], now, clock).is_empty()
        })
    }

    #[test]
    fn a_lease_lapses_one_term_after_its_last_renewal() {
        assert_eq!(verdicts([(10, 0), (29, 0), (30, 0)]), [true, true, false]);
        assert_eq!(verdicts([(10, 0), (900, 100)]), [true, false]);
    }

    #[test]
    fn a_holder_whose_clock_is_behind_is_found_out_by_its_renewals() {
        assert_eq!(verdicts([(0, -600), (10, -590), (29, -590), (30, -590)]), [false, true, true, false]);
    }

    #[test]
    fn a_renewal_in_the_future_lasts_one_term() {
        assert_eq!(verdicts([(0, 9000), (29, 9000), (30, 9000)]), [true, true, false]);
    }
}
