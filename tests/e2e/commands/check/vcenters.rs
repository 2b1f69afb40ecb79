//! Certificates, logins, datacenters and tags.

use testbed::*;

use super::{Report, join_initialized};
use crate::support::*;

#[tokio::test]
async fn an_untrusted_certificate_is_shown_by_its_thumbprint_and_hides_no_other_vcenter() {
    let (cluster, untrusted, good) = two_vcenters().await;
    join_initialized(&cluster, &untrusted, worker(1)).await;
    join_initialized(&cluster, &good, worker(2)).await;
    let config = untrusted.ini_address() + &untrusted.ini_login();
    let report = Report::on(&cluster, good.ini() + &config, "").await;
    report.assert_has("connection", "failed", &untrusted.sha256_thumbprint());
    report.assert_has("login", "unchecked", &untrusted.host());
    report.assert_has("login", "passed", &good.host());
    report.assert_has("nodes", "passed", "1 of 2 Nodes");
    assert_eq!(report.subjects("nodes", "unchecked", "cannot be searched"), ["wrk-1"]);
    assert_eq!((report.topics("failed"), untrusted.total_requests()), (vec!["connection"], 0));

    let pinned = format!("{config}thumbprint = {}\n", untrusted.sha256_thumbprint());
    assert!(Report::on(&cluster, good.ini() + &pinned, "").await.passed);
    let report = Report::on(&cluster, good.ini() + &config + "insecure-flag = true\n", "").await;
    report.assert_has("connection", "warning", "is not verified");
}

#[tokio::test]
async fn a_refused_password_is_tried_once_however_many_vcenters_share_it() {
    let (cluster, first, second) = two_vcenters().await;
    tokio::join!(first.set_password("changed"), second.set_password("changed"));
    join(&cluster, &first, worker(1)).await;
    let report = Report::on(&cluster, first.ini() + &second.ini() + LABELS, "").await;
    report.assert_has("login", "failed", "the login was refused");
    report.assert_has("login", "unchecked", "has just refused the same credentials");
    assert_eq!(report.topics("passed"), ["config", "cluster", "rbac", "connection", "volumes"]);
    assert_eq!(first.count("Login") + second.count("Login"), 1);
    assert!(first.requests().iter().chain(&second.requests()).all(|it| !it.target.ends_with("/session")));
}

#[tokio::test]
async fn a_login_without_an_answer_is_not_repeated_while_a_slow_vcenter_is_awaited() {
    let (cluster, broken, slow) = two_vcenters().await;
    broken.add_rule(Rule::on("Login").reset());
    slow.add_rule(Rule::on("Login").hang());
    let report = Report::on(&cluster, broken.ini() + &slow.ini(), "--vcenter-timeout=3s").await;
    report.assert_has("login", "failed", "the connection broke");
    report.assert_has("login", "failed", "no reply within 3s; check the firewall");
    assert_eq!([broken.count("Login"), slow.count("Login")], [1, 1]);
}

#[tokio::test]
async fn a_missing_secret_or_cluster_does_not_hide_the_certificate() {
    let (cluster, vcenter) = bed().await;
    let config = config_with_secret(&cluster, &vcenter).await;
    cluster.delete_secret("login").await;
    let report = Report::on(&cluster, &config, "").await;
    report.assert_has("login", "failed", "Secret kube-system/login: it does not exist");
    report.assert_has("connection", "passed", "trusted certificate");

    let report = Report::of(&Operator::new("/nonexistent".as_ref(), &config), "").await;
    report.assert_has("login", "unchecked", "without the cluster");
    assert_eq!(
        (report.topics("failed"), report.topics("passed")),
        (vec!["cluster"], vec!["config", "connection", "tags"])
    );
}

#[tokio::test]
async fn a_wrong_datacenter_or_category_is_answered_with_those_that_exist() {
    let options = VCenterOptions { datacenters: 2, folders: 1, ..VCenterOptions::default() };
    let (cluster, vcenter) = tokio::join!(Cluster::start(), VCenter::start_with(options));
    vcenter.tag(&vcenter.find("DC0").await, "k8s-region", "north").await;
    vcenter.tag(&vcenter.find("DC0_C0").await, "k8s-zones", "a").await;
    join(&cluster, &vcenter, worker(1).datacenter("DC0")).await;
    let report = Report::on(&cluster, vcenter.ini() + "datacenters = DC0, Harbour\n" + LABELS, "").await;
    report.assert_has("datacenters", "passed", "searching /DC0, and not /F0/DC1");
    for text in ["\"Harbour\" is not among", "/DC0", "/F0/DC1"] {
        report.assert_has("datacenters", "failed", text);
    }
    report.assert_has(
        "tags",
        "failed",
        "\"k8s-zone\" is not among those that the account can see (k8s-zones, k8s-region)",
    );
    report.assert_says("nodes", "wrk-1", "failed", "leads up to tags of both categories");
}

#[tokio::test]
async fn a_standalone_host_and_a_vcenter_without_the_new_routes_pass() {
    let [esxi, old] = [
        VCenterOptions { esxi: true, ..VCenterOptions::default() },
        VCenterOptions { api_version: "6.7.3".into(), ..VCenterOptions::default() },
    ];
    let (cluster, esxi, old) =
        tokio::join!(Cluster::start(), VCenter::start_with(esxi), VCenter::start_with(old));
    let vm = join_initialized(&cluster, &esxi, worker(1)).await;
    let report = Report::on(&cluster, esxi.ini(), "").await;
    report.assert_has("connection", "passed", "ESXi");
    assert!(report.passed && report.topics("unchecked").is_empty());

    old.serve_api_routes(false);
    old.create_vm(worker(1).uuid(&vm.uuid)).await;
    old.tag(&old.find("DC0").await, "k8s-region", "north").await;
    old.tag(&old.find("DC0").await, "k8s-zone", "a").await;
    let report = Report::on(&cluster, old.ini() + LABELS, "").await;
    assert!(report.passed && report.topics("unchecked").is_empty());
}

#[tokio::test]
async fn a_comma_separates_datacenters_unless_it_is_part_of_a_name() {
    let options = VCenterOptions { datacenters: 3, ..VCenterOptions::default() };
    let (cluster, vcenter) = tokio::join!(Cluster::start(), VCenter::start_with(options));
    join_initialized(&cluster, &vcenter, worker(1).datacenter("DC2")).await;
    vcenter.rename(&vcenter.find("DC2").await, "Harbour - North, Pier 2").await;
    let yaml = |list: &str| {
        let entry = serde_json::json!({
            "server": vcenter.host(), "port": vcenter.port(), "thumbprint": vcenter.sha256_thumbprint(),
            "user": vcenter.user(), "password": vcenter.password(),
        });
        format!("vcenter:\n  main:\n    <<: {entry}\n    datacenters: {list}\n")
    };
    for (config, searched) in [
        (yaml(r#"["Harbour - North, Pier 2"]"#), "searching /Harbour - North, Pier 2, and not"),
        (
            yaml(r#"["DC0,DC1", "Harbour - North, Pier 2", DC0]"#),
            "searching /DC0, /DC1, /Harbour - North, Pier 2",
        ),
        (
            vcenter.ini() + "datacenters = DC1, Harbour - North, Pier 2,\n",
            "searching /DC1, /Harbour - North, Pier 2,",
        ),
    ] {
        let report = Report::on(&cluster, config, "").await;
        report.assert_has("datacenters", "passed", searched);
        report.assert_has("nodes", "passed", "1 of 1 Node");
        assert!(report.passed);
    }
}
