//! The lock-out guard, across replicas, vCenters and restarts.

use std::time::Duration;

use k8s_openapi::api::coordination::v1::Lease;
use kube::{Api, ResourceExt};
use serde_json::Value;
use testbed::*;

use crate::support::*;

const LEASE: &str = "vsphere-provider-logins";
const ANNOTATION: &str = "vsphere-provider/logins";
/// Longer than the pause between two looks at the record.
const RETRY_WINDOW: Duration = Duration::from_secs(3);

fn config(vcenters: &[&VCenter]) -> String {
    let login = "secret-name = login\nsecret-namespace = kube-system\n";
    vcenters.iter().map(|vcenter| vcenter.ini_address() + &vcenter.ini_trust() + login).collect()
}

async fn put_password(cluster: &Cluster, vcenters: &[&VCenter], password: &str) {
    let keys = |it: &&VCenter| {
        [
            (format!("{}.username", it.host()), it.user().to_owned()),
            (format!("{}.password", it.host()), password.into()),
        ]
    };
    let entries = Vec::from_iter(vcenters.iter().flat_map(keys));
    cluster.put_secret("login", &Vec::from_iter(entries.iter().map(|(key, value)| (&**key, &**value)))).await;
}

async fn start_turned_away(command: &ControllerCommand) -> Controller {
    let replica = command.start().await;
    replica.wait_for_log("not watching").await;
    replica
}

/// Makes every login on record older, and returns the record as it was.
async fn age_record(cluster: &Cluster, seconds: u64) -> Value {
    let leases = Api::<Lease>::namespaced(cluster.client(), "kube-system");
    let mut lease = leases.get(LEASE).await.unwrap();
    let before: Value = serde_json::from_str(&lease.annotations()[ANNOTATION]).unwrap();
    let mut record = before.clone();
    for attempt in record.as_object_mut().unwrap().values_mut().flat_map(|it| it.as_array_mut().unwrap()) {
        for time in ["at", "countsUntil"] {
            attempt[time] = (attempt[time].as_u64().unwrap() - seconds).into();
        }
    }
    lease.annotations_mut().insert(ANNOTATION.into(), record.to_string());
    leases.replace(LEASE, &Default::default(), &lease).await.unwrap();
    before
}

#[tokio::test]
async fn three_replicas_with_two_vcenters_and_a_crash_loop_are_refused_twice_and_recover_when_the_time_is_over()
 {
    let (cluster, north, south) = two_vcenters().await;
    let (both, refusals) = ([&north, &south], async || north.count("Login") + south.count("Login"));
    join(&cluster, &south, worker(1)).await;
    put_password(&cluster, &both, "stale-moss").await;
    let command = Controller::command(BINARY, cluster.controller_kubeconfig(), config(&both));
    let start = || start_turned_away(&command);
    let replicas = <[_; 3]>::from(tokio::join!(start(), start(), start()));
    eventually("two refusals", refusals, |count| *count == 2).await;
    for _ in 0..3 {
        let restarted = start().await;
        restarted.wait_for_log("more could lock it").await;
        restarted.signal(Signal::SIGKILL);
    }
    put_password(&cluster, &both, north.password()).await;
    consistently(RETRY_WINDOW, "no third login", refusals, |count| *count == 2).await;

    let record = age_record(&cluster, 190).await;
    cluster.wait_until_all_initialized().await;
    for replica in &replicas {
        eventually("readiness", async || replica.is_ready().await, |is_ready| *is_ready).await;
    }
    // Beside a random id, an entry has only these fields, so nothing in it is made from the password.
    let (account, attempts) = record.as_object().unwrap().iter().next().unwrap();
    let fields = Vec::from_iter(attempts[0].as_object().unwrap().keys().map(String::as_str));
    assert_eq!((account.len(), fields), (4, vec!["at", "countsUntil", "id", "server", "state"]));
    assert!(cluster.forbidden_calls().iter().all(|call| call.resource != "leases"));
}

#[tokio::test]
async fn a_password_that_changes_under_three_replicas_is_refused_once_and_its_correction_is_tried_at_once() {
    let (cluster, vcenter) = bed().await;
    put_password(&cluster, &[&vcenter], vcenter.password()).await;
    let command = Controller::command(BINARY, cluster.controller_kubeconfig(), config(&[&vcenter]));
    let replicas = <[_; 3]>::from(tokio::join!(command.start(), command.start(), command.start()));
    for replica in &replicas {
        replica.wait_for_log("logged in").await;
    }
    vcenter.set_password("second").await;
    vcenter.forget_requests();
    vcenter.end_sessions().await;
    for replica in &replicas {
        wait_for_metric(replica, "vsphere_vcenter_login_refused", &[], 1.0).await;
    }
    assert_eq!(vcenter.count("Login"), 1);

    put_password(&cluster, &[&vcenter], "second").await;
    eventually("three sessions", async || vcenter.usage().await.soap_sessions, |count| *count == 3).await;
    assert_eq!(vcenter.count("Login"), 4);
}

#[tokio::test]
async fn a_vcenter_that_refuses_the_account_does_not_keep_it_from_another() {
    let (cluster, north, south) = two_vcenters().await;
    join(&cluster, &south, worker(1)).await;
    put_password(&cluster, &[&north, &south], south.password()).await;
    north.set_password("another").await;
    let controller = controller(&cluster, config(&[&north, &south])).start().await;
    wait_for_metric(&controller, "vsphere_vcenter_login_refused", &[("vcenter", &north.host())], 1.0).await;
    south.wait_for_requests("WaitForUpdatesEx", 1).await;
    south.end_sessions().await;
    south.wait_for_requests("Login", 2).await;
    assert_eq!(north.count("Login"), 1);
}

#[tokio::test]
async fn under_a_role_that_forbids_the_lease_each_replica_counts_alone_and_says_so() {
    let (cluster, vcenter) = bed().await;
    cluster.revoke_leases().await;
    join(&cluster, &vcenter, worker(1)).await;
    let controller = controller(&cluster, vcenter.ini()).start().await;
    cluster.wait_until_all_initialized().await;
    assert!(controller.wait_for_log("may lock the account").await.contains(LEASE));
}
