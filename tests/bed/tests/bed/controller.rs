//! Running a binary as the controller, with a script standing in for it.

use std::os::unix::process::ExitStatusExt;
use std::path::Path;

use testbed::{Controller, ControllerCommand, Signal};

fn stand_in() -> ControllerCommand {
    Controller::command(
        concat!(env!("CARGO_MANIFEST_DIR"), "/tests/bed/stand-in.sh"),
        Path::new("kube"),
        "text",
    )
}

#[tokio::test]
async fn it_gets_its_config_flags_and_only_the_given_environment() {
    let controller = stand_in().flag("--secure-port=7").env("GIVEN", "yes").start().await;
    let config = controller.config_path();
    assert_eq!(std::fs::read_to_string(&config).unwrap(), "text");
    assert_eq!(
        controller.wait_for_log("flags:").await,
        format!(
            "flags: --cloud-config {} --kubeconfig kube --http-address=127.0.0.1:0 --secure-port=7",
            config.display()
        )
    );
    assert_eq!(controller.wait_for_log("environment:").await, "environment: yes clean");
    assert_eq!(controller.http_address().await.port(), 2);
    assert_eq!(controller.terminate().await.signal(), Some(Signal::SIGTERM as i32));
}

#[tokio::test]
async fn dropping_it_leaves_no_process_and_no_files() {
    let controller = stand_in().start().await;
    controller.signal(Signal::SIGSTOP);
    let traces = [format!("/proc/{}", controller.pid()).into(), controller.config_path()];
    assert!(traces.iter().all(|trace| trace.exists()));
    drop(controller);
    assert!(!traces.iter().any(|trace| trace.exists()));
}

#[tokio::test]
#[should_panic(expected = "false ended with exit status: 1")]
async fn an_early_exit_fails_the_test_at_once() {
    Controller::command("/bin/false", Path::new("kube"), "").start().await;
}

#[test]
#[should_panic(expected = "run make tools")]
fn a_missing_tool_fails_the_test() {
    testbed::tool("absent");
}
