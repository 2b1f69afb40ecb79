//! The gauges that say that someone must step in.

use testbed::*;

use crate::support::*;

const STUCK: &str = "vsphere_nodes_stuck";
const REFUSED: &str = "vsphere_vcenter_login_refused";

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
