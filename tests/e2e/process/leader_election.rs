//! One writer at a time, whatever happens to it.

use std::path::Path;
use std::time::{Duration, Instant};

use k8s_openapi::api::coordination::v1::{Lease, LeaseSpec};
use k8s_openapi::api::core::v1::Event;
use k8s_openapi::api::rbac::v1::ClusterRole;
use kube::Api;
use kube::api::{ListParams, Patch, PatchParams};
use serde_json::json;
use testbed::*;

use crate::support::*;

const LEASE: &str = "cloud-controller-manager";
const TERM: Duration = Duration::from_secs(7);
const IS_LEADER: &str = "leader_election_master_status";

fn replica(kubeconfig: &Path, vcenter: &VCenter) -> ControllerCommand {
    Controller::command(BINARY, kubeconfig, vcenter.ini())
        .flag(format!("--leader-elect-lease-duration={TERM:?}"))
        .flag("--leader-elect-renew-deadline=4s")
        .flag("--leader-elect-retry-period=250ms")
}

fn leases(cluster: &Cluster) -> Api<Lease> {
    Api::namespaced(cluster.client(), "kube-system")
}

pub async fn lease_in(cluster: &Cluster, namespace: &str) -> LeaseSpec {
    Api::<Lease>::namespaced(cluster.client(), namespace).get(LEASE).await.unwrap().spec.unwrap()
}

/// Writes the Lease as cloud-provider-vsphere would, on a machine whose clock is years behind.
async fn renew_as_upstream(cluster: &Cluster, renewal: u32) {
    let lease = json!({ "apiVersion": "coordination.k8s.io/v1", "kind": "Lease", "metadata": { "name": LEASE }, "spec": {
        "holderIdentity": "cp-1_0b6f3c52-8d1e-4a7b-9c40-5e2d7f1a6b38",
        "leaseDurationSeconds": TERM.as_secs(),
        "acquireTime": "2020-01-01T00:00:00.000000Z",
        "renewTime": format!("2020-01-01T00:00:01.{renewal:06}Z"),
        "leaseTransitions": 4,
    } });
    leases(cluster)
        .patch(LEASE, &PatchParams::apply("upstream").force(), &Patch::Apply(lease))
        .await
        .unwrap();
}

/// A leader that has initialised a Node, and a standby, each on a route of its own.
struct Pair {
    leader: Controller,
    standby: Controller,
    leaders_route: ApiRelay,
    _standbys_route: ApiRelay,
    vm: Vm,
    vcenter: VCenter,
    cluster: Cluster,
}

impl Pair {
    async fn start() -> Self {
        let (cluster, vcenter) = bed().await;
        let vm = join(&cluster, &vcenter, worker(1)).await;
        let (leaders_route, standbys_route) = (cluster.relay(), cluster.relay());
        let leader = replica(leaders_route.kubeconfig(), &vcenter).start().await;
        cluster.wait_for_event("wrk-1", "Synced").await;
        let standby = replica(standbys_route.kubeconfig(), &vcenter).start().await;
        standby.wait_for_log("standing by").await;
        Self { leader, standby, leaders_route, _standbys_route: standbys_route, vm, vcenter, cluster }
    }

    async fn change_ip(&self, ip: &str) {
        self.vcenter.set_guest(&self.vm, Guest::with_ip("wrk-1", ip)).await;
        wait_for_ip(&self.cluster, "wrk-1", ip).await;
    }

    /// Both have written the Node, and the old leader never after the standby took the Lease.
    async fn assert_one_clean_hand_over(&self) {
        let by_standby = |call: &ApiCall| !call.came_through(&self.leaders_route);
        let standby_has_written =
            |calls: &Vec<ApiCall>| calls.iter().any(|it| by_standby(it) && it.is_node_write());
        let calls =
            eventually("the standby's write", async || self.cluster.controller_calls(), standby_has_written);
        let mut writes = calls.await;
        writes.retain(|it| it.is_node_write() || it.is_write() && it.name == LEASE && it.status < 300);
        writes.sort_by_key(|call| call.received_at);
        let (before, after) = writes.split_at(writes.iter().position(by_standby).unwrap());
        assert!(before.iter().any(ApiCall::is_node_write) && after[0].resource == "leases", "{writes:#?}");
        assert!(after.iter().all(by_standby), "{after:#?}");
    }
}

#[tokio::test]
async fn a_standby_watches_and_is_healthy_and_takes_over_from_a_killed_leader() {
    let pair = Pair::start().await;
    eventually("the standby to be ready", async || pair.standby.is_ready().await, |it| *it).await;
    assert!(pair.standby.is_healthy().await);
    wait_for_metric(&pair.leader, IS_LEADER, &[("name", LEASE)], 1.0).await;
    wait_for_metric(&pair.standby, IS_LEADER, &[("name", LEASE)], 0.0).await;
    pair.change_ip("192.0.2.101").await;

    pair.leader.signal(Signal::SIGKILL);
    pair.change_ip("192.0.2.102").await;
    pair.assert_one_clean_hand_over().await;
    assert_eq!(lease_in(&pair.cluster, "kube-system").await.lease_transitions, Some(1));
}

#[tokio::test]
async fn a_leader_that_is_cut_off_stops_before_the_standby_starts() {
    let pair = Pair::start().await;
    pair.leaders_route.hang();
    pair.standby.wait_for_log("became the leader").await;
    assert!(pair.leader.logs().contains("shutting down"));

    pair.leaders_route.restore();
    pair.change_ip("192.0.2.101").await;
    assert_eq!(pair.leader.wait_for_exit().await.code(), Some(1));
    pair.assert_one_clean_hand_over().await;
    assert_eq!(pair.vcenter.usage().await.soap_sessions, 1);
}

#[tokio::test]
async fn a_leader_that_was_frozen_past_its_term_wakes_without_writing() {
    let pair = Pair::start().await;
    pair.leader.signal(Signal::SIGSTOP);
    pair.change_ip("192.0.2.101").await;
    pair.leader.signal(Signal::SIGCONT);
    assert_eq!(pair.leader.wait_for_exit().await.code(), Some(1));
    pair.assert_one_clean_hand_over().await;
}

#[tokio::test]
async fn sigterm_hands_over_without_waiting_for_the_term_to_end() {
    let pair = Pair::start().await;
    assert!(pair.leader.terminate().await.success());
    pair.change_ip("192.0.2.101").await;
    pair.assert_one_clean_hand_over().await;
    assert_eq!(pair.vcenter.usage().await.soap_sessions, 1);

    let mut writes = pair.cluster.controller_calls();
    writes.retain(|call| call.name == LEASE && call.is_write());
    let first = writes.iter().position(|call| !call.came_through(&pair.leaders_route)).unwrap();
    let gap = writes[first].received_at.duration_since(writes[first - 1].received_at);
    assert!(gap.unsigned_abs() < TERM / 2, "{gap:?}");
}

#[tokio::test]
async fn a_standby_that_ends_leaves_the_lease_alone() {
    let pair = Pair::start().await;
    assert!(pair.standby.terminate().await.success());
    pair.change_ip("192.0.2.101").await;
    let calls = pair.cluster.controller_calls();
    assert!(
        calls
            .iter()
            .filter(|it| it.name == LEASE && it.is_write())
            .all(|it| it.came_through(&pair.leaders_route))
    );
}

#[tokio::test]
async fn a_leader_that_can_write_nodes_but_not_renew_stops_within_its_term() {
    let (cluster, vcenter) = bed().await;
    let vm = join(&cluster, &vcenter, worker(1)).await;
    let leader = replica(cluster.controller_kubeconfig(), &vcenter).start().await;
    cluster.wait_until_all_initialized().await;

    let (roles, name) = (Api::<ClusterRole>::all(cluster.client()), "system:cloud-controller-manager");
    let mut role = roles.get(name).await.unwrap();
    role.rules.as_mut().unwrap().retain(|rule| rule.resources != Some(vec!["leases".into()]));
    roles.replace(name, &Default::default(), &role).await.unwrap();
    let mut ips = (1..200).cycle().map(|last| format!("192.0.2.{last}"));
    let keep_it_busy = async || {
        vcenter.set_guest(&vm, Guest::with_ip("wrk-1", &ips.next().unwrap())).await;
        leader.exit_status()
    };
    assert_eq!(
        eventually("the leader to exit", keep_it_busy, Option::is_some).await.unwrap().code(),
        Some(1)
    );

    let calls = cluster.controller_calls();
    let renewal = calls.iter().rfind(|call| call.name == LEASE && call.status < 300).unwrap();
    let write = calls.iter().rfind(|call| call.is_node_write()).unwrap();
    let overrun = write.received_at.duration_since(renewal.received_at);
    assert!(overrun.is_positive() && overrun.unsigned_abs() < TERM, "{overrun:?}");
}

#[tokio::test]
async fn upstreams_lease_is_honoured_while_it_changes_and_taken_over_in_upstreams_form() {
    let (cluster, vcenter) = bed().await;
    join(&cluster, &vcenter, worker(1)).await;
    renew_as_upstream(&cluster, 0).await;
    let controller = replica(cluster.controller_kubeconfig(), &vcenter).start().await;
    controller.wait_for_log("cp-1_").await;

    let (mut renewals, mut last_renewal) = (1.., Instant::now());
    let renew = async || {
        last_renewal = Instant::now();
        renew_as_upstream(&cluster, renewals.next().unwrap()).await;
        cluster.node_writes()
    };
    consistently(TERM + Duration::from_secs(1), "no write", renew, |writes| *writes == 0).await;
    cluster.wait_until_all_initialized().await;
    assert!(last_renewal.elapsed() >= TERM);

    let lease = lease_in(&cluster, "kube-system").await;
    let holder = lease.holder_identity.unwrap();
    let (host, id) = holder.rsplit_once('_').unwrap();
    assert!(host == nix::unistd::gethostname().unwrap() && id.parse::<uuid::Uuid>().is_ok(), "{holder}");
    assert_eq!((lease.lease_transitions, lease.lease_duration_seconds), (Some(5), Some(7)));

    let events = Api::<Event>::namespaced(cluster.client(), "kube-system");
    let elections =
        async || events.list(&ListParams::default().fields("reason=LeaderElection")).await.unwrap().items;
    let event = eventually("the event", elections, |events| !events.is_empty()).await.remove(0);
    assert_eq!(event.message, Some(format!("{holder} became leader")));
    assert_eq!(event.involved_object.kind.as_deref(), Some("Lease"));
}

#[tokio::test]
async fn a_leader_restores_a_deleted_lease_and_yields_one_that_names_another() {
    let (cluster, vcenter) = bed().await;
    let leader = replica(cluster.controller_kubeconfig(), &vcenter).start().await;
    leader.wait_for_log("became the leader").await;
    leases(&cluster).delete(LEASE, &Default::default()).await.unwrap();
    eventually("the Lease", async || leases(&cluster).get_opt(LEASE).await.unwrap(), Option::is_some).await;

    renew_as_upstream(&cluster, 0).await;
    assert_eq!(leader.wait_for_exit().await.code(), Some(1));
    assert!(leader.logs().contains("no longer names this replica"));
    assert!(lease_in(&cluster, "kube-system").await.holder_identity.unwrap().starts_with("cp-1_"));
}

#[tokio::test]
async fn a_second_signal_ends_a_shutdown_that_hangs() {
    let (cluster, vcenter) = bed().await;
    vcenter.add_rule(Rule::on("Logout").hang());
    let leader = replica(cluster.controller_kubeconfig(), &vcenter).start().await;
    eventually("readiness", async || leader.is_ready().await, |it| *it).await;
    leader.signal(Signal::SIGTERM);
    leader.wait_for_log("shutting down").await;
    leader.signal(Signal::SIGINT);
    assert_eq!(leader.wait_for_exit().await.code(), Some(1));
    assert!(leader.logs().contains("cut the shutdown short"));
}

#[tokio::test]
async fn a_standby_hears_of_a_clean_stop_without_waiting_for_its_next_read() {
    let (cluster, vcenter) = bed().await;
    let command = Controller::command(BINARY, cluster.controller_kubeconfig(), vcenter.ini())
        .flag("--leader-elect-lease-duration=1h")
        .flag("--leader-elect-renew-deadline=30m")
        .flag("--leader-elect-retry-period=10m");
    let leader = command.start().await;
    leader.wait_for_log("became the leader").await;
    let standby = command.start().await;
    standby.wait_for_log("standing by").await;
    assert!(leader.terminate().await.success());
    standby.wait_for_log("became the leader").await;
}
