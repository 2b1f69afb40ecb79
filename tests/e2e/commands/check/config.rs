//! The config file, and `--offline`.

use std::path::Path;

use testbed::*;
use tokio::process::Command;

use super::Report;
use crate::support::{BINARY, Operator, Ran};

const YAML: &str = "global: {user: reader, password: Elm41}\nvcenter:\n  main: {server: 127.0.0.1}\n";

async fn offline(config: &str, flags: &str) -> Report {
    Report::of(&Operator::new(Path::new("/nonexistent"), config), &format!("--offline {flags}")).await
}

#[tokio::test]
async fn offline_passes_only_the_file_and_contacts_nobody() {
    let vcenter = VCenter::start().await;
    let report = offline(&vcenter.ini(), "").await;
    assert!(report.passed && report.topics("unchecked").len() == 11);
    assert_eq!((report.topics("passed"), vcenter.total_requests()), (vec!["config"], 0));
}

#[tokio::test]
async fn a_key_that_would_be_ignored_fails_with_its_line_and_its_right_spelling() {
    let report =
        offline(&format!("{YAML}nodes:\n  exclude-internal-network-subnet-cidr: 192.0.2.10/32\n"), "").await;
    report.assert_has("config", "failed", "line 5");
    report.assert_has("config", "failed", "excludeInternalNetworkSubnetCidr");
    assert!(report.topics("passed").is_empty());
}

#[tokio::test]
async fn an_unserved_section_fails_unless_the_controllers_flags_turn_it_off() {
    let config = format!("{YAML}route: {{routerPath: /a}}\n");
    offline(&config, "").await.assert_has("config", "failed", "NSX-T routes");
    assert!(offline(&config, "--configure-cloud-routes=false").await.passed);
}

#[tokio::test]
async fn a_broken_config_hides_no_check_of_the_cluster_and_shows_no_password() {
    let cluster = Cluster::start().await;
    let report =
        Report::on(&cluster, "[Global]\nserver = 127.0.0.1\nuser = u\npassword = Elm#tree41\n", "").await;
    report.assert_has("config", "failed", "line 4");
    report.assert_has("login", "unchecked", "the config did not load");
    assert_eq!(report.topics("passed"), ["cluster", "rbac"]);
    assert!(!format!("{report:?}").contains("Elm"));
}

#[tokio::test]
async fn a_mistyped_kubeconfig_variable_does_not_lead_to_the_usual_cluster() {
    let (cluster, home) = (Cluster::start().await, tempfile::tempdir().unwrap());
    std::fs::create_dir(home.path().join(".kube")).unwrap();
    std::os::unix::fs::symlink(cluster.admin_kubeconfig(), home.path().join(".kube/config")).unwrap();
    let with_variable = async |paths: &str| {
        let mut command = Command::new(BINARY);
        command.env_clear().env("HOME", home.path()).env("KUBECONFIG", paths);
        command.args(["check", "--cloud-config=/nonexistent/vsphere.yaml"]);
        Ran::of("check", &mut command).await
    };
    with_variable(":/nonexistent/staging:/nonexistent/b")
        .await
        .assert_shows(&["FAIL cluster kubeconfig /nonexistent/staging"]);
    let second = format!("/nonexistent/staging:{}", cluster.admin_kubeconfig().display());
    for paths in ["", &second] {
        with_variable(paths).await.assert_shows(&["ok cluster"]);
    }
}
