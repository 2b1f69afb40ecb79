//! Flags, start-up errors, logs and `whoami`.

use std::process::{Command, Output};

use crate::support::*;

const CONFIG: &str = "[Global]\nserver = 127.0.0.1\nuser = reader\npassword = moss\n";

fn run(config: &str, command: &mut Command) -> (Output, String) {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, config).unwrap();
    let output = command.env_clear().arg("--cloud-config").arg(file.path()).output().unwrap();
    let errors = String::from_utf8_lossy(&output.stderr).into_owned();
    (output, errors)
}

#[test]
fn a_wrong_config_stops_the_start_with_its_line_and_without_its_password() {
    let (output, errors) = run(&CONFIG.replace("moss", "Elm#tree41"), &mut Command::new(BINARY));
    assert_eq!(output.status.code(), Some(1));
    assert!(errors.contains("line 4") && errors.contains("quotes") && !errors.contains("Elm"), "{errors}");
}

#[test]
fn bad_flags_are_refused_with_a_remedy() {
    for (flag, remedy) in [
        ("--node-labels=no spaces=x", "letters, digits"),
        ("--vcenter-timeout=soon", "like 90s"),
        ("--kubeconfig=/nonexistent", "kubeconfig /nonexistent"),
        ("--v=2", "pass --kubeconfig"),
    ] {
        let (output, errors) = run(CONFIG, Command::new(BINARY).arg(flag));
        assert!(!output.status.success() && errors.contains(remedy), "{flag}: {errors}");
    }
}

#[test]
fn a_broken_kubeconfig_is_not_quoted() {
    let kubeconfig = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&kubeconfig, "users:\n- user: {token: *hush-hush").unwrap();
    let (_, errors) = run(CONFIG, Command::new(BINARY).arg("--kubeconfig").arg(kubeconfig.path()));
    assert!(errors.contains("not a valid kubeconfig") && !errors.contains("hush"), "{errors}");
}

#[tokio::test]
async fn json_logs_are_one_object_a_line_and_carry_config_warnings() {
    let (cluster, vcenter) = bed().await;
    join(&cluster, &vcenter, worker(1)).await;
    let command = controller(&cluster, vcenter.ini() + "datacentres = DC0\n");
    let controller = command.flag("--logging-format=json").flag("--v=6").start().await;
    controller.wait_for_log("initialised").await;
    controller.terminate().await;
    let lines: Vec<serde_json::Value> =
        controller.logs().lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert!(
        lines
            .iter()
            .any(|line| line["level"] == "WARN" && line["message"].to_string().contains("datacenters"))
    );
    assert!(lines.iter().any(|line| line["method"] == "Login"));
}

#[test]
fn whoami_reports_only_the_addresses_on_vmware_nics() {
    let script = "ip link add vm address 00:50:56:00:00:01 type veth peer name pod address 02:00:00:00:00:01 \
        && ip address add 192.0.2.5/24 dev vm && ip address add 169.254.0.5/16 dev vm \
        && ip address add 198.51.100.5/24 dev pod && hostname wrk-5 && exec \"$0\" whoami -o json \"$@\"";
    let mut isolated = Command::new("unshare");
    isolated.args([
        "--map-root-user",
        "--net",
        "--uts",
        "sh",
        "-c",
        &format!("PATH=/usr/sbin:/usr/bin:/sbin:/bin; {script}"),
        BINARY,
    ]);
    let (output, errors) =
        run(&format!("{CONFIG}vm-uuid = 4217A9C3-5BE1-7D40-9F26-0C81D3E5B7A4\n"), &mut isolated);
    let machine: serde_json::Value =
        serde_json::from_slice(&output.stdout).unwrap_or_else(|_| panic!("{errors}"));
    let expected = serde_json::json!({
        "hostName": "wrk-5",
        "uuid": "4217a9c3-5be1-7d40-9f26-0c81d3e5b7a4",
        "providerID": "vsphere://4217a9c3-5be1-7d40-9f26-0c81d3e5b7a4",
        "addresses": [
            {"type": "ExternalIP", "address": "192.0.2.5"},
            {"type": "InternalIP", "address": "192.0.2.5"},
            {"type": "Hostname", "address": "wrk-5"},
        ],
    });
    assert_eq!(machine, expected);
}
