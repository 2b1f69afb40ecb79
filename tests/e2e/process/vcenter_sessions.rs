//! Logins that expire, watches that break, and vCenters that are slow or down.

use futures::future::join_all;
use testbed::*;
use vsphere_provider::Instance;

use crate::support::*;

#[tokio::test]
async fn an_expired_login_is_renewed_once_and_the_watch_is_rebuilt() {
    let (cluster, vcenter) = bed().await;
    let vms = vcenter.create_vms((1..=20).map(worker)).await;
    cluster.register(TestNode::on(&vms[0])).await;
    let _controller = controller(&cluster, vcenter.ini()).start().await;
    cluster.wait_until_all_initialized().await;

    vcenter.end_sessions().await;
    cluster.register_all(vms[1..].iter().map(TestNode::on)).await;
    cluster.wait_until_all_initialized().await;
    vcenter.set_guest(&vms[0], Guest::with_ip("wrk-1", "192.0.2.101")).await;
    wait_for_ip(&cluster, "wrk-1", "192.0.2.101").await;
    assert_eq!(vcenter.count("Login"), 2);
    assert!(vcenter.requests_for("Login").iter().all(|login| login.header("cookie").is_none()));
}

#[tokio::test]
async fn many_callers_that_notice_an_expiry_cause_one_login() {
    let vcenter = VCenter::start_with(VCenterOptions { datacenters: 4, ..VCenterOptions::default() }).await;
    let vms = vcenter.create_vms((1..=8).map(worker)).await;
    // With the watch held back, the searches of all four datacenters are the ones to notice.
    vcenter.add_rule(Rule::on("WaitForUpdatesEx").hang());
    let provider = provider(&format!("{}datacenters = DC0,DC1,DC2,DC3\n", vcenter.ini())).await;
    provider.instance_id(Instance::Named("wrk-1")).await.unwrap();

    vcenter.end_sessions().await;
    let ids = join_all(vms.iter().map(|vm| provider.instance_id(Instance::Named(&vm.name)))).await;
    assert_eq!(ids, Vec::from_iter(vms.iter().map(|vm| Ok(vm.uuid.clone()))));
    assert_eq!(vcenter.count("Login"), 2);
}

#[tokio::test]
async fn a_broken_watch_is_replaced_without_a_new_login_or_a_leaked_view() {
    let (cluster, vcenter) = bed().await;
    let vm = join(&cluster, &vcenter, worker(1)).await;
    let controller = controller(&cluster, vcenter.ini()).start().await;
    cluster.wait_until_all_initialized().await;

    let wait = || Rule::on("WaitForUpdatesEx").times(2);
    let cut_off = Reply::new(200, "text/xml", "<Envelope><Body><WaitForUpdatesExResponse>");
    let faults = [wait().fault("InvalidCollectorVersion"), wait().unavailable(), wait().reply(cut_off)];
    for (round, fault) in faults.into_iter().enumerate() {
        let rule = vcenter.add_rule(fault);
        vcenter.reset_connections();
        eventually("the fault to be met", async || vcenter.rule_hits(rule), |hits| *hits == 2).await;
        let ip = format!("192.0.2.10{round}");
        vcenter.set_guest(&vm, Guest::with_ip("wrk-1", &ip)).await;
        wait_for_ip(&cluster, "wrk-1", &ip).await;
    }
    assert_eq!((vcenter.count("Login"), vcenter.usage().await.views), (1, 1));

    assert!(controller.terminate().await.success());
    assert_eq!(vcenter.usage().await.soap_sessions, 0);
}

#[tokio::test]
async fn a_vcenter_that_is_down_at_start_holds_up_only_its_own_nodes() {
    let (cluster, up, down) = two_vcenters().await;
    join(&cluster, &up, worker(1)).await;
    join(&cluster, &down, worker(2)).await;
    down.down().await;
    let controller = controller(&cluster, up.ini() + &down.ini()).start().await;

    wait_for_ip(&cluster, "wrk-1", "192.0.2.1").await;
    wait_for_warning(&cluster, "wrk-2", &format!("vCenter {}: cannot connect", down.host())).await;
    let (_, page) = eventually("readiness", async || controller.get("/readyz").await, |it| it.0 == 200).await;
    assert!(page.contains(&format!("[-]vCenter {}: cannot connect", down.host())), "{page}");

    down.up();
    wait_for_ip(&cluster, "wrk-2", "192.0.2.2").await;

    tokio::join!(up.down(), down.down());
    eventually("unreadiness", async || controller.is_ready().await, |ready| !ready).await;
    assert!(controller.is_healthy().await);
}

#[tokio::test]
async fn a_vcenter_that_hangs_ties_up_no_worker_that_another_needs() {
    let options = VCenterOptions { datacenters: 3, ..VCenterOptions::default() };
    let (cluster, quick, slow) =
        tokio::join!(Cluster::start(), VCenter::start(), VCenter::start_with(options));
    let hang = slow.add_rule(Rule::on("FindAllByUuid").hang());
    let config = format!("{}{}datacenters = DC0,DC1,DC2\n", quick.ini(), slow.ini());
    // The deadline is beyond the test's own, so no Node can be waiting for it to pass.
    let _controller =
        controller(&cluster, config).flag("--search-workers=2").flag("--vcenter-timeout=1h").start().await;
    for number in 1..=3 {
        join(&cluster, &quick, worker(number)).await;
        cluster.wait_until_all_initialized().await;
    }
    assert_eq!(slow.rule_hits(hang), 1);
}

#[tokio::test]
async fn a_request_that_hangs_meets_its_deadline() {
    let (cluster, vcenter) = bed().await;
    join(&cluster, &vcenter, worker(1)).await;
    let hang = vcenter.add_rule(Rule::on("FindAllByUuid").hang());
    let controller = controller(&cluster, vcenter.ini()).flag("--vcenter-timeout=2s").start().await;
    wait_for_warning(&cluster, "wrk-1", "no reply within 2s").await;
    assert!(
        controller
            .metrics()
            .await
            .value("vsphere_vcenter_requests_total", &[("outcome", "timeout")])
            .is_some()
    );
    vcenter.remove_rule(hang);
    cluster.wait_until_all_initialized().await;
}

#[tokio::test]
async fn views_that_cannot_be_destroyed_end_with_their_login_even_if_the_first_logouts_fail() {
    for (fault, method) in
        [(Trigger::reset as fn(_) -> _, "DestroyView"), (Trigger::lose_reply, "CreateContainerView")]
    {
        let vcenter = VCenter::start().await;
        vcenter.create_vm(worker(1)).await;
        let provider = provider(&vcenter.ini()).await;
        provider.instance_id(Instance::Named("wrk-1")).await.unwrap();

        let logouts = vcenter.add_rule(Rule::on("Logout").times(2).unavailable());
        let litter = vcenter.add_rule(fault(Rule::on(method).times(4)));
        let search = async || {
            _ = provider.instance_id(Instance::Named("wrk-1")).await;
            vcenter.rule_hits(litter)
        };
        eventually("four views to be left", search, |hits| *hits == 4).await;

        let tidy = Usage { soap_sessions: 1, rest_sessions: 0, views: 1 };
        eventually("one login with one view", async || vcenter.usage().await, |usage| *usage == tidy).await;
        assert_eq!((vcenter.count("Login"), vcenter.rule_hits(logouts)), (2, 2), "{method}");
    }
}
