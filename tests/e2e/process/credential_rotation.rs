//! Credentials and CA files that change under a running controller, and the lock-out guard.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;
use std::time::{Duration, Instant};

use testbed::*;

use crate::support::*;

const SECRET: &str = "vc-login";
/// Several rounds of the back-off that any failure but a refusal gets.
const RETRY_WINDOW: Duration = Duration::from_secs(3);

fn config_with_secret(vcenter: &VCenter) -> String {
    format!(
        "{}{}secret-name = {SECRET}\nsecret-namespace = kube-system\n",
        vcenter.ini_address(),
        vcenter.ini_trust()
    )
}

async fn put_password(cluster: &Cluster, vcenter: &VCenter, password: &str) {
    let key = |field| format!("{}.{field}", vcenter.host());
    cluster.put_secret(SECRET, &[(&key("username"), vcenter.user()), (&key("password"), password)]).await;
}

/// Writes a new version beside the old and repoints `..data`, as the kubelet does.
fn mount_password(mount: &Path, vcenter: &VCenter, password: &str) {
    let version = format!("..{password}");
    fs::create_dir(mount.join(&version)).unwrap();
    for (field, value) in [("username", vcenter.user()), ("password", password)] {
        let key = format!("{}.{field}", vcenter.host());
        fs::write(mount.join(&version).join(&key), value).unwrap();
        if !mount.join(&key).is_symlink() {
            symlink(Path::new("..data").join(&key), mount.join(&key)).unwrap();
        }
    }
    symlink(version, mount.join("..data_tmp")).unwrap();
    fs::rename(mount.join("..data_tmp"), mount.join("..data")).unwrap();
}

fn passwords_tried(vcenter: &VCenter) -> Vec<String> {
    vcenter.requests_for("Login").iter().flat_map(|login| login.values("password")).collect()
}

async fn wait_for_replaced_login(vcenter: &VCenter) {
    vcenter.wait_for_requests("Logout", 1).await;
    eventually("one session", async || vcenter.usage().await.soap_sessions, |sessions| *sessions == 1).await;
}

async fn assert_watch_delivers(cluster: &Cluster, vcenter: &VCenter, vm: &Vm, ip: &str) {
    vcenter.set_guest(vm, Guest::with_ip(&vm.name, ip)).await;
    wait_for_ip(cluster, &vm.name, ip).await;
}

#[tokio::test]
async fn a_changed_secret_replaces_the_login_and_sigterm_ends_the_new_one() {
    let (cluster, vcenter) = bed().await;
    let vm = join(&cluster, &vcenter, worker(1)).await;
    put_password(&cluster, &vcenter, vcenter.password()).await;
    let controller = controller(&cluster, config_with_secret(&vcenter)).start().await;
    cluster.wait_until_all_initialized().await;

    vcenter.set_password("second").await;
    put_password(&cluster, &vcenter, "second").await;
    wait_for_replaced_login(&vcenter).await;
    assert_watch_delivers(&cluster, &vcenter, &vm, "192.0.2.101").await;
    assert_eq!(passwords_tried(&vcenter), [vcenter.password(), "second"]);

    assert!(controller.terminate().await.success());
    assert_eq!(vcenter.usage().await, Usage::default());
}

#[tokio::test]
async fn a_swapped_secrets_directory_replaces_the_login() {
    let ((cluster, vcenter), mount) = (bed().await, tempfile::tempdir().unwrap());
    let vm = join(&cluster, &vcenter, worker(1)).await;
    mount_password(mount.path(), &vcenter, vcenter.password());
    let global = format!("[Global]\nsecrets-directory = {:?}\n", mount.path());
    let _controller =
        controller(&cluster, global + &vcenter.ini_address() + &vcenter.ini_trust()).start().await;
    cluster.wait_until_all_initialized().await;

    vcenter.set_password("second").await;
    mount_password(mount.path(), &vcenter, "second");
    wait_for_replaced_login(&vcenter).await;
    assert_watch_delivers(&cluster, &vcenter, &vm, "192.0.2.101").await;
    assert_eq!(passwords_tried(&vcenter), [vcenter.password(), "second"]);
}

#[tokio::test]
async fn a_changed_ca_file_takes_effect_unless_it_is_broken() {
    let ((cluster, vcenter, other), directory) = (two_vcenters().await, tempfile::tempdir().unwrap());
    let vm = join(&cluster, &vcenter, worker(1)).await;
    let (ca_file, draft) = (directory.path().join("ca.pem"), directory.path().join("draft"));
    let trust = |authorities: &[&VCenter]| {
        let bundle = authorities.iter().map(|authority| fs::read_to_string(authority.ca_path()).unwrap());
        fs::write(&draft, String::from_iter(bundle)).unwrap();
        fs::rename(&draft, &ca_file).unwrap();
    };
    trust(&[&other]);
    let config = format!("{}{}ca-file = {ca_file:?}\n", vcenter.ini_address(), vcenter.ini_login());
    let controller = controller(&cluster, config).start().await;
    wait_for_warning(&cluster, "wrk-1", "not trusted").await;

    trust(&[&other, &vcenter]);
    cluster.wait_until_all_initialized().await;
    trust(&[]);
    assert!(controller.wait_for_log("keeping the old login").await.contains("holds no PEM certificate"));
    assert_watch_delivers(&cluster, &vcenter, &vm, "192.0.2.101").await;
    trust(&[&vcenter]);
    wait_for_replaced_login(&vcenter).await;
    assert_eq!(vcenter.count("Login"), 2);
}

#[tokio::test]
async fn a_refused_password_is_tried_once_for_all_nodes_and_its_correction_at_once() {
    let (cluster, vcenter) = bed().await;
    let vms = vcenter.create_vms((1..=30).map(worker)).await;
    cluster.register_all(vms[..15].iter().map(TestNode::on)).await;
    put_password(&cluster, &vcenter, "stale-moss").await;
    let controller = controller(&cluster, config_with_secret(&vcenter)).flag("--v=9").start().await;
    wait_for_warning(&cluster, "wrk-1", "the login was refused").await;
    cluster.register_all(vms[15..].iter().map(TestNode::on)).await;
    let warning = wait_for_warning(&cluster, "wrk-30", "the login was refused").await;

    // A new version of the Secret with the same values is no reason to try again.
    cluster.delete_secret(SECRET).await;
    put_password(&cluster, &vcenter, "stale-moss").await;
    let state = async || (vcenter.count("Login"), controller.exit_status());
    consistently(RETRY_WINDOW, "one login and no exit", state, |seen| *seen == (1, None)).await;
    assert!(controller.is_healthy().await);

    let corrected = Instant::now();
    put_password(&cluster, &vcenter, vcenter.password()).await;
    cluster.wait_until_all_initialized().await;
    assert_eq!(passwords_tried(&vcenter), ["stale-moss", vcenter.password()]);
    let delay = vcenter.requests_for("Login")[1].at - corrected;
    assert!(delay < Duration::from_secs(3), "{delay:?}");
    assert!(!(warning + &controller.logs()).contains("stale-moss"));
}

#[tokio::test]
async fn a_password_changed_only_in_vcenter_is_tried_once_when_the_login_expires() {
    let (cluster, vcenter) = bed().await;
    join(&cluster, &vcenter, worker(1)).await;
    let controller = controller(&cluster, vcenter.ini()).start().await;
    cluster.wait_until_all_initialized().await;

    vcenter.set_password("second").await;
    vcenter.end_sessions().await;
    join(&cluster, &vcenter, worker(2)).await;
    wait_for_warning(&cluster, "wrk-2", "the login was refused").await;
    let state = async || (vcenter.count("Login"), controller.exit_status());
    consistently(RETRY_WINDOW, "one more login and no exit", state, |seen| *seen == (2, None)).await;
    assert_eq!(cluster.node("wrk-1").await.unwrap().addresses("InternalIP"), ["192.0.2.1"]);
}

#[tokio::test]
async fn a_wrong_password_a_removed_key_or_a_deleted_secret_leaves_the_old_login_running() {
    let (cluster, vcenter) = bed().await;
    let vm = join(&cluster, &vcenter, worker(1)).await;
    put_password(&cluster, &vcenter, vcenter.password()).await;
    let controller = controller(&cluster, config_with_secret(&vcenter)).start().await;
    cluster.wait_until_all_initialized().await;
    let assert_survives = async |complaint, ip| {
        let line = controller.wait_for_log(complaint).await;
        assert!(line.contains("ERROR") && line.contains("keeping the"), "{line}");
        assert_watch_delivers(&cluster, &vcenter, &vm, ip).await;
    };

    put_password(&cluster, &vcenter, "typo").await;
    assert_survives("the login was refused", "192.0.2.101").await;
    cluster.put_secret(SECRET, &[(&format!("{}.username", vcenter.host()), vcenter.user())]).await;
    assert_survives("no credentials for", "192.0.2.102").await;
    cluster.delete_secret(SECRET).await;
    assert_survives("Secret kube-system/vc-login: it does not exist", "192.0.2.103").await;

    assert_eq!(passwords_tried(&vcenter), [vcenter.password(), "typo"]);
    assert_eq!(vcenter.count("Logout"), 0);
}
