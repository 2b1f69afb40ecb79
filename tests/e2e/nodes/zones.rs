//! Zone, region and host labels.

use testbed::*;
use vsphere_provider::{Error, Instance};

use crate::support::*;

const HOST_LABEL: &str = "vsphere-provider/host";

/// Region `north`, with zone `a` on the cluster and the nearer zone `b` on its second host.
async fn tagged(options: VCenterOptions) -> VCenter {
    let vcenter = VCenter::start_with(options).await;
    for (object, category, tag) in [
        ("DC0", "k8s-region", "north"),
        ("DC0_C0", "k8s-zone", "a"),
        ("DC0_C0_H1", "k8s-zone", "b"),
        ("DC0_C0_H0", "backup", "nightly"),
    ] {
        vcenter.tag(&vcenter.find(object).await, category, tag).await;
    }
    vcenter
}

async fn zoned_bed() -> (Cluster, VCenter) {
    tokio::join!(Cluster::start(), tagged(VCenterOptions::default()))
}

async fn zone_labels(cluster: &Cluster, node: &str) -> String {
    let node = cluster.wait_for_node(node, |node| node.is_initialized()).await;
    let [current, beta] = ["topology.kubernetes.io", "failure-domain.beta.kubernetes.io"].map(|prefix| {
        ["region", "zone"].map(|key| node.label(&format!("{prefix}/{key}")).unwrap_or("none")).join("/")
    });
    assert_eq!(current, beta);
    current
}

fn is_tag_read(request: &Request) -> bool {
    request.target.contains("tag-association")
}

fn rest_logins(vcenter: &VCenter) -> usize {
    vcenter.requests().iter().filter(|it| it.target.ends_with("/session") && it.verb == "POST").count()
}

#[tokio::test]
async fn labels_are_set_once_drift_is_told_and_the_host_label_follows_vmotion() {
    let (cluster, vcenter) = zoned_bed().await;
    let vm = join(&cluster, &vcenter, worker(1).host("DC0_C0_H0")).await;
    let controller = controller(&cluster, vcenter.ini() + LABELS).start().await;
    assert_eq!(zone_labels(&cluster, "wrk-1").await, "north/a");
    assert_eq!(cluster.node("wrk-1").await.unwrap().label(HOST_LABEL), Some("DC0_C0_H0"));

    vcenter.relocate(&vm, "DC0_C0_H1").await;
    cluster.wait_for_node("wrk-1", |node| node.label(HOST_LABEL) == Some("DC0_C0_H1")).await;
    wait_for_warning(&cluster, "wrk-1", r#"its VM is now in zone "b""#).await;
    assert_eq!(zone_labels(&cluster, "wrk-1").await, "north/a");

    vcenter.rename(&vcenter.find("DC0_C0_H1").await, "2001:db8::7").await;
    cluster
        .wait_for_node("wrk-1", |node| {
            node.label(HOST_LABEL).is_some_and(|it| it.starts_with("2001-db8--7-"))
        })
        .await;

    assert_eq!(rest_logins(&vcenter), 1);
    controller.terminate().await;
    assert_eq!(vcenter.usage().await, Usage::default());

    let _controller =
        self::controller(&cluster, vcenter.ini() + LABELS).flag("--host-label=false").start().await;
    cluster.wait_for_node("wrk-1", |node| node.label(HOST_LABEL).is_none()).await;
}

#[tokio::test]
async fn a_failed_tag_read_holds_up_initialisation_but_not_addresses() {
    let (cluster, vcenter) = zoned_bed().await;
    let settled = join(&cluster, &vcenter, worker(1)).await;
    let _controller = controller(&cluster, vcenter.ini() + LABELS).start().await;
    cluster.wait_until_all_initialized().await;

    let outage = vcenter.add_rule(Rule::when(is_tag_read).unavailable());
    join(&cluster, &vcenter, worker(2).host("DC0_C0_H1")).await;
    wait_for_warning(&cluster, "wrk-2", "cannot be read: it answered HTTP 503").await;
    vcenter.relocate(&settled, "DC0_C0_H1").await;
    vcenter.set_guest(&settled, Guest::with_ip("wrk-1", "192.0.2.101")).await;
    wait_for_ip(&cluster, "wrk-1", "192.0.2.101").await;
    assert_eq!(zone_labels(&cluster, "wrk-1").await, "north/a");

    vcenter.end_sessions().await;
    vcenter.remove_rule(outage);
    assert_eq!(zone_labels(&cluster, "wrk-2").await, "north/b");
}

#[tokio::test]
async fn a_missing_or_unusable_tag_is_explained_and_its_correction_is_noticed() {
    let (cluster, vcenter) = bed().await;
    join(&cluster, &vcenter, worker(1)).await;
    let (datacenter, compute) = (vcenter.find("DC0").await, vcenter.find("DC0_C0").await);
    vcenter.tag(&compute, "k8s-zone", "a").await;
    let _controller = controller(&cluster, vcenter.ini() + LABELS).start().await;
    wait_for_warning(&cluster, "wrk-1", "tags of both categories").await;
    vcenter.tag(&datacenter, "k8s-region", "North Coast").await;
    wait_for_warning(&cluster, "wrk-1", "rename the tags").await;
    vcenter.untag(&datacenter, "k8s-region", "North Coast").await;
    vcenter.tag(&datacenter, "k8s-region", "north").await;
    assert_eq!(zone_labels(&cluster, "wrk-1").await, "north/a");
}

#[tokio::test]
async fn the_host_chain_comes_first_then_the_pool_then_the_folder() {
    let vcenter = VCenter::start_with(VCenterOptions { pools: 1, ..VCenterOptions::default() }).await;
    let folder = vcenter.create_folder(&vcenter.find("DC0/vm").await, "edge").await;
    let pool = vcenter.find("DC0_C0_RP1").await;
    vcenter.tag(&vcenter.find("DC0").await, "k8s-region", "north").await;
    for (object, zone) in
        [(&vcenter.find("DC0_C0_H1").await, "by-host"), (&pool, "by-pool"), (&folder, "by-folder")]
    {
        vcenter.tag(object, "k8s-zone", zone).await;
    }
    let everywhere = |number| worker(number).folder(&folder).pool(&pool);
    let specs = [
        everywhere(1).host("DC0_C0_H1"),
        everywhere(2),
        worker(3).folder(&folder),
        worker(4).folder(&folder),
        worker(5),
    ];
    let vms = vcenter.create_vms(specs).await;
    vcenter.tag(&vms[3].reference, "k8s-zone", "by-vm").await;

    let provider = provider(&(vcenter.ini() + LABELS)).await;
    for (vm, expected) in
        vms.iter().zip([Some("by-host"), Some("by-pool"), Some("by-folder"), Some("by-vm"), None])
    {
        for instance in [Instance::Named(&vm.name), Instance::ProviderId(&vm.provider_id())] {
            assert_eq!(provider.zone(instance).await.unwrap().map(|it| it.zone).as_deref(), expected);
        }
    }
    vcenter.add_rule(Rule::when(is_tag_read).reply(Reply::new(403, "application/json", "{}")));
    assert!(matches!(provider.zone(Instance::Named("wrk-5")).await, Err(Error::Unknown(_))));
    assert!(matches!(provider.hosts_by_zone().await, Err(Error::Unknown(_))));
}

#[tokio::test]
async fn hosts_are_grouped_by_zone_through_either_rest_dialect() {
    for (api_version, serves_api, prefix) in
        [("8.0.3.0", true, "/api/"), ("8.0.3.0", false, "/rest/"), ("6.7.3", true, "/rest/")]
    {
        let vcenter =
            tagged(VCenterOptions { datacenters: 2, api_version: api_version.into(), ..Default::default() })
                .await;
        vcenter.tag(&vcenter.find("DC1_C0").await, "k8s-zone", "without-region").await;
        vcenter.serve_api_routes(serves_api);
        let vm = vcenter.create_vm(worker(1)).await;
        let provider = provider(&format!("[Global]\nvm-uuid = {}\n{}{LABELS}", vm.uuid, vcenter.ini())).await;

        let zones = provider.hosts_by_zone().await.unwrap().into_iter();
        let zones =
            zones.map(|(zone, hosts)| (zone.zone, Vec::from_iter(hosts.into_iter().map(|host| host.name))));
        assert_eq!(
            Vec::from_iter(zones),
            [("a".into(), vec!["DC0_C0_H0".to_owned()]), ("b".into(), vec!["DC0_C0_H1".into()])]
        );
        assert_eq!(provider.current_zone().await.unwrap().unwrap().region, "north");
        assert!(
            vcenter.requests().iter().filter(|it| is_tag_read(it)).all(|it| it.target.starts_with(prefix))
        );
    }
}

#[tokio::test]
async fn a_password_that_the_tag_api_refuses_is_not_tried_again() {
    let vcenter = tagged(VCenterOptions::default()).await;
    vcenter.create_vm(worker(1)).await;
    let provider = provider(&(vcenter.ini() + LABELS)).await;
    provider.instance_id(Instance::Named("wrk-1")).await.unwrap();
    vcenter.set_password("rotated").await;
    for _ in 0..3 {
        let error = provider.zone(Instance::Named("wrk-1")).await.unwrap_err();
        assert!(error.to_string().contains("the login was refused"), "{error}");
    }
    assert_eq!(rest_logins(&vcenter), 1);
}

#[tokio::test]
async fn a_thousand_zoned_nodes_cost_at_most_a_hundred_requests() {
    let (cluster, vcenter) = zoned_bed().await;
    let spec = |number| {
        VmSpec::named(&format!("wrk-{number}")).ip(&format!("198.18.{}.{}", number / 250, number % 250 + 1))
    };
    let vms = vcenter.create_vms((0..1000).map(spec)).await;
    cluster.register_all(vms.iter().map(TestNode::on)).await;
    let controller = controller(&cluster, vcenter.ini() + LABELS).start().await;
    wait_for_metric(&controller, "node_controller_initial_node_sync_delay_seconds_count", &[], 1000.0).await;
    assert!(vcenter.total_requests() <= 100, "{:?}", vcenter.counts());
}

/// Answers 403 to the read of the tag or the category that has this name.
fn forbid(name: &str) -> Rule {
    let name = format!("\"{name}\"");
    Rule::when(|request| request.verb == "GET" && request.target.contains("/tagging/")).rewrite(
        move |_, reply| {
            if reply.body.contains(&name) {
                *reply = Reply::new(403, "application/json", "{}");
            }
        },
    )
}

#[tokio::test]
async fn a_forbidden_tag_holds_up_only_the_nodes_whose_zone_it_may_decide() {
    let (cluster, vcenter) = zoned_bed().await;
    vcenter.tag(&vcenter.find("DC0").await, "backup", "nightly").await;
    let rule = vcenter.add_rule(forbid("nightly"));
    join(&cluster, &vcenter, worker(1).host("DC0_C0_H0")).await;
    join(&cluster, &vcenter, worker(2).host("DC0_C0_H1")).await;
    let _controller = controller(&cluster, vcenter.ini() + LABELS).start().await;
    assert_eq!(zone_labels(&cluster, "wrk-2").await, "north/b");
    wait_for_warning_with_all(&cluster, "wrk-1", &["DC0_C0_H0", "cannot be read"]).await;

    vcenter.remove_rule(rule);
    assert_eq!(zone_labels(&cluster, "wrk-1").await, "north/a");
}

#[tokio::test]
async fn a_forbidden_category_that_is_not_ours_holds_up_nothing() {
    let (cluster, vcenter) = zoned_bed().await;
    vcenter.add_rule(forbid("backup"));
    join(&cluster, &vcenter, worker(1).host("DC0_C0_H0")).await;
    let ran = Operator::new(cluster.admin_kubeconfig(), vcenter.ini() + LABELS).run("check").await;
    ran.assert_shows(&[r#"the categories "k8s-zone" and "k8s-region" exist"#]);
    let _controller = controller(&cluster, vcenter.ini() + LABELS).start().await;
    assert_eq!(zone_labels(&cluster, "wrk-1").await, "north/a");
}
