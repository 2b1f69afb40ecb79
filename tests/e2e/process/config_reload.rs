//! A changed cloud config takes effect without a restart, and a bad one does not.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;
use std::time::Duration;

use testbed::*;

use crate::support::*;

const IS_CURRENT: &str = "vsphere_config_last_reload_successful";
const COMPLAINT: &str = "keeping the last good cloud config";
/// Long enough for a change to be read twice and acted on.
const SEVERAL_POLLS: Duration = Duration::from_secs(3);

/// Replaces the file `config` in a mounted ConfigMap, as the kubelet does.
fn publish(mount: &Path, version: &str, config: String) {
    fs::create_dir(mount.join(version)).unwrap();
    fs::write(mount.join(version).join("config"), config).unwrap();
    symlink(version, mount.join("..data_tmp")).unwrap();
    fs::rename(mount.join("..data_tmp"), mount.join("..data")).unwrap();
}

#[tokio::test]
async fn new_address_rules_in_a_config_map_apply_without_a_new_login() {
    let (cluster, vcenter) = bed().await;
    let guest = Guest::named("wrk-1").nic(Nic::new("VM Network", 4000, &["192.0.2.1", "198.51.100.1"]));
    join(&cluster, &vcenter, VmSpec::named("wrk-1").guest(guest)).await;
    let preferring = |subnet| format!("{}[Nodes]\ninternal-network-subnet-cidr = {subnet}\n", vcenter.ini());
    let mount = tempfile::tempdir().unwrap();
    publish(mount.path(), "..1", preferring("192.0.2.0/24"));
    symlink("..data/config", mount.path().join("config")).unwrap();
    let flag = format!("--cloud-config={}/config", mount.path().display());
    let _controller = controller(&cluster, "").flag(flag).start().await;
    wait_for_ip(&cluster, "wrk-1", "192.0.2.1").await;

    publish(mount.path(), "..2", preferring("198.51.100.0/24"));
    wait_for_ip(&cluster, "wrk-1", "198.51.100.1").await;
    assert_eq!(vcenter.count("Login"), 1);
}

#[tokio::test]
async fn an_added_vcenter_is_searched_and_a_removed_one_is_logged_out_of() {
    let (cluster, first, second) = two_vcenters().await;
    join(&cluster, &first, worker(1)).await;
    join(&cluster, &second, worker(2)).await;
    let controller = controller(&cluster, first.ini()).start().await;
    wait_for_ip(&cluster, "wrk-1", "192.0.2.1").await;

    controller.write_config(first.ini() + &second.ini());
    wait_for_ip(&cluster, "wrk-2", "192.0.2.2").await;
    controller.write_config(first.ini());
    eventually("the logout", async || second.usage().await.soap_sessions, |sessions| *sessions == 0).await;
    let mentions = async || controller.get("/readyz").await.1.contains(&second.host());
    eventually("readiness to forget it", mentions, |mentions| !mentions).await;
    assert_eq!((first.count("Login"), second.count("Login"), second.count("Logout")), (1, 1, 1));
}

#[tokio::test]
async fn a_bad_config_leaves_the_old_one_running_with_one_error_for_each_change() {
    let (cluster, vcenter) = bed().await;
    let controller = controller(&cluster, vcenter.ini()).start().await;
    wait_for_metric(&controller, IS_CURRENT, &[], 1.0).await;

    controller.write_config(vcenter.ini_address() + "user = a\npassword = Elm#tree41\n");
    wait_for_metric(&controller, IS_CURRENT, &[], 0.0).await;
    controller.write_config(vcenter.ini() + "[LoadBalancer]\nsize = SMALL\n");
    controller.wait_for_log("load balancers, which are not served").await;
    fs::remove_file(controller.config_path()).unwrap();
    controller.wait_for_log("cannot read the cloud config").await;
    join(&cluster, &vcenter, worker(1)).await;
    wait_for_ip(&cluster, "wrk-1", "192.0.2.1").await;
    let complaints = async || controller.logs().matches(COMPLAINT).count();
    consistently(SEVERAL_POLLS, "three errors", complaints, |count| *count == 3).await;
    assert!(!controller.logs().contains("Elm"));

    controller.write_config(vcenter.ini());
    wait_for_metric(&controller, IS_CURRENT, &[], 1.0).await;
    assert_eq!(vcenter.count("Login"), 1);
}

#[tokio::test]
async fn a_config_from_a_pipe_is_read_once() {
    let (cluster, vcenter) = bed().await;
    let (reader, mut writer) = std::io::pipe().unwrap();
    std::io::Write::write_all(&mut writer, vcenter.ini().as_bytes()).unwrap();
    drop(writer);
    let log = tempfile::NamedTempFile::new().unwrap();
    let mut command = tokio::process::Command::new(BINARY);
    command.env_clear().args(["--cloud-config=/dev/stdin", "--secure-port=0", "--kubeconfig"]);
    command.arg(cluster.controller_kubeconfig()).stdin(reader).stderr(log.reopen().unwrap());
    let _controller = command.kill_on_drop(true).spawn().unwrap();

    join(&cluster, &vcenter, worker(1)).await;
    wait_for_ip(&cluster, "wrk-1", "192.0.2.1").await;
    let logs = async || fs::read_to_string(&log).unwrap();
    consistently(SEVERAL_POLLS, "no complaint", logs, |logs| !logs.contains(COMPLAINT)).await;
}
