//! The gauges that say that someone must step in.

use std::time::{SystemTime, UNIX_EPOCH};

use testbed::*;

use crate::support::*;

const STUCK: &str = "vsphere_nodes_stuck";
const REFUSED: &str = "vsphere_vcenter_login_refused";
const DISCONNECTED: &str = "vsphere_nodes_disconnected";
const LAST_ANSWER: &str = "vsphere_vcenter_last_answer_timestamp_seconds";
const EXPIRY: &str = "vsphere_vcenter_certificate_expiry_timestamp_seconds";
/// The first second of the year 4096, when the test bed's certificates expire.
const CERTIFICATES_EXPIRE: f64 = 67_090_118_400.0;

#[tokio::test]
async fn every_replica_counts_the_nodes_that_cannot_be_initialised() {
    let (cluster, vcenter) = bed().await;
    join(&cluster, &vcenter, worker(1)).await;
    let silent = join(&cluster, &vcenter, VmSpec::named("silent")).await;
    cluster.register_all([TestNode::named("no-vm"), TestNode::named("metal").initialized()]).await;
    let command = Controller::command(BINARY, cluster.controller_kubeconfig(), vcenter.ini());
    let replicas = [command.start().await, command.start().await];
    wait_for_ip(&cluster, "wrk-1", "192.0.2.1").await;
    for replica in &replicas {
        wait_for_metric(replica, STUCK, &[], 2.0).await;
    }

    vcenter.set_guest(&silent, Guest::with_ip("silent", "192.0.2.2")).await;
    for replica in &replicas {
        wait_for_metric(replica, STUCK, &[], 1.0).await;
    }
}

#[tokio::test]
async fn a_login_stands_refused_until_the_credentials_are_corrected() {
    let (cluster, vcenter) = bed().await;
    let (host, config) = (vcenter.host(), config_with_secret(&cluster, &vcenter).await);
    let labels = [("vcenter", host.as_str())];
    let put_password = async |password| {
        let keys = ["username", "password"].map(|field| format!("{host}.{field}"));
        cluster.put_secret("login", &[(&keys[0], vcenter.user()), (&keys[1], password)]).await;
    };
    put_password("typo").await;
    let controller = controller(&cluster, config).start().await;
    wait_for_metric(&controller, REFUSED, &labels, 1.0).await;

    put_password(vcenter.password()).await;
    wait_for_metric(&controller, "vsphere_vcenter_up", &labels, 1.0).await;
    assert_eq!(controller.metrics().await.value(REFUSED, &labels), Some(0.0));

    // The old login lives on, so nothing else shows that the next restart would fail.
    put_password("another typo").await;
    wait_for_metric(&controller, REFUSED, &labels, 1.0).await;
    assert!(controller.is_ready().await);
    put_password(vcenter.password()).await;
    wait_for_metric(&controller, REFUSED, &labels, 0.0).await;

    vcenter.down().await;
    wait_for_metric(&controller, "vsphere_vcenter_up", &labels, 0.0).await;
    assert_eq!(controller.metrics().await.value(REFUSED, &labels), Some(0.0));
}

#[tokio::test]
async fn a_disconnected_vm_is_counted_and_each_vcenter_has_its_times_while_it_is_configured() {
    let now = || SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_secs() as f64;
    let (cluster, east, west) = two_vcenters().await;
    let (started, hosts) = (now(), [east.host(), west.host()]);
    let [of_east, of_west] = hosts.each_ref().map(|host| [("vcenter", host.as_str())]);
    let vm = join(&cluster, &east, worker(1)).await;
    let controller = controller(&cluster, east.ini() + &west.ini()).start().await;
    wait_for_ip(&cluster, "wrk-1", "192.0.2.1").await;
    wait_for_metric(&controller, "vsphere_vcenter_up", &of_west, 1.0).await;

    let metrics = controller.metrics().await;
    assert_eq!(metrics.value("vsphere_build_info", &[("version", env!("CARGO_PKG_VERSION"))]), Some(1.0));
    assert_eq!(metrics.value(DISCONNECTED, &[]), Some(0.0));
    for labels in [&of_east, &of_west] {
        assert_eq!(metrics.value(EXPIRY, labels), Some(CERTIFICATES_EXPIRE));
        assert!((started..=now()).contains(&metrics.value(LAST_ANSWER, labels).unwrap()));
    }

    east.set_connection(&vm, ConnectionState::Disconnected).await;
    wait_for_metric(&controller, DISCONNECTED, &[], 1.0).await;
    east.set_connection(&vm, ConnectionState::Connected).await;
    wait_for_metric(&controller, DISCONNECTED, &[], 0.0).await;

    controller.write_config(east.ini());
    eventually("the logout", async || west.usage().await.soap_sessions, |sessions| *sessions == 0).await;
    let series = async || {
        let metrics = controller.metrics().await;
        [&of_east, &of_west]
            .map(|labels| [EXPIRY, LAST_ANSWER].map(|name| metrics.value(name, labels).is_some()))
    };
    eventually("only east's series to stay", series, |series| *series == [[true; 2], [false; 2]]).await;
}
