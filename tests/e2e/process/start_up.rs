//! What the controller says at start-up about its flags, its config and its kubeconfig.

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
