//! Commands that start from the installed controller: its config, `status` and `support-bundle`.
//!
//! No kubelet runs here, and the API server refuses to proxy to loopback. `tests/cluster/chart.sh` reaches real pods.

use std::collections::BTreeMap;
use std::io::Read;
use std::net::Ipv4Addr;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use axum::routing::get;
use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD;
use kube::api::{Patch, PatchParams};
use serde_json::{Value, json};
use testbed::*;
use tokio::process::Command;

use crate::support::*;

const PODS: &str = "/api/v1/namespaces/kube-system/pods";
const CONFIG_MAPS: &str = "/api/v1/namespaces/kube-system/configmaps";

async fn run(kubeconfig: &Path, line: &str) -> Ran {
    let mut command = Command::new(BINARY);
    command.env_clear().env("KUBECONFIG", kubeconfig).args(line.split(' ')).kill_on_drop(true);
    Ran::of(line, &mut command).await
}

async fn create(cluster: &Cluster, path: &str, object: Value) {
    let request = hyper::Request::post(path).header("content-type", "application/json");
    cluster.client().request_text(request.body(object.to_string().into_bytes()).unwrap()).await.unwrap();
}

/// A pod as the chart makes it. Its files come from the ConfigMaps `config` and `ca`, and the Secret `login`.
fn chart_pod(release: &str, flags: &[&str]) -> Value {
    let labels = json!({
        "app.kubernetes.io/name": "vsphere-provider",
        "app.kubernetes.io/component": "controller",
        "app.kubernetes.io/instance": release,
    });
    let sources = json!([
        {"configMap": {"name": "config"}},
        {"configMap": {"name": "ca", "items": [{"key": "bundle", "path": "ca.crt"}]}},
    ]);
    let args = [&["--cloud-config=/etc/lab/config/vsphere.conf"], flags].concat();
    json!({
        "metadata": {"name": format!("{release}-0"), "labels": labels},
        "spec": {
            "serviceAccountName": "cloud-controller-manager",
            "containers": [{"name": "sidecar", "image": "none"}, {
                "name": "controller", "image": "none", "args": args,
                "volumeMounts": [
                    {"name": "config", "mountPath": "/etc/lab/config"},
                    {"name": "login", "mountPath": "/etc/lab/login"},
                ],
            }],
            "volumes": [
                {"name": "config", "projected": {"sources": sources}},
                {"name": "login", "secret": {"secretName": "login"}},
            ],
        },
    })
}

/// Creates what [`chart_pod`] mounts. `more` goes into the config's global section.
async fn install_files(cluster: &Cluster, vcenter: &VCenter, more: &str) {
    config_with_secret(cluster, vcenter).await;
    let global = "[Global]\nsecrets-directory = /etc/lab/login\nca-file = /etc/lab/config/ca.crt\n";
    let config = format!("{global}{more}{}", vcenter.ini_address());
    let ca = std::fs::read_to_string(vcenter.ca_path()).unwrap();
    create(cluster, CONFIG_MAPS, json!({"metadata": {"name": "config"}, "data": {"vsphere.conf": config}}))
        .await;
    create(cluster, CONFIG_MAPS, json!({"metadata": {"name": "ca"}, "data": {"bundle": ca}})).await;
}

#[tokio::test]
async fn a_command_without_a_config_uses_the_installed_one_and_no_local_file() {
    let (cluster, vcenter) = bed().await;
    join(&cluster, &vcenter, worker(1)).await;
    let run = async |line| run(cluster.admin_kubeconfig(), line).await;
    run("nodes").await.assert_fails_with(&["no pod in the cluster", "pass --cloud-config"]);
    run("check --offline").await.assert_fails_with(&["--cloud-config is required"]);

    // Its config is one key of a Secret, its password is a variable, and its CA file exists only on this machine.
    let config =
        format!("[Global]\nuser = {:?}\n{}{}", vcenter.user(), vcenter.ini_address(), vcenter.ini_trust());
    cluster.put_secret("upstream", &[("ini", &config), ("password", vcenter.password())]).await;
    let password = json!({"secretKeyRef": {"name": "upstream", "key": "password"}});
    let upstream = json!({
        "metadata": {"name": "upstream", "labels": {"k8s-app": "vsphere-cloud-controller-manager"}},
        "spec": {
            "serviceAccountName": "cloud-controller-manager",
            "containers": [{
                "name": "manager", "image": "none", "args": ["--cloud-config", "/etc/vsphere.conf"],
                "env": [{"name": "VSPHERE_PASSWORD", "valueFrom": password}],
                "volumeMounts": [{"name": "config", "mountPath": "/etc/vsphere.conf", "subPath": "ini"}],
            }],
            "volumes": [{"name": "config", "secret": {"secretName": "upstream"}}],
        },
    });
    create(&cluster, PODS, upstream).await;
    let whose = "Using /etc/vsphere.conf of kube-system/cloud-provider-vsphere";
    run("nodes").await.assert_fails_with(&[whose, "CA file", "no ConfigMap or Secret gives pod upstream"]);
    assert_eq!(vcenter.total_requests(), 0);
    let config =
        config.replace(&vcenter.ini_trust(), &format!("thumbprint = {}\n", vcenter.sha1_thumbprint()));
    cluster.put_secret("upstream", &[("ini", &config), ("password", vcenter.password())]).await;
    run("nodes").await.assert_shows(&["wrk-1 waiting wrk-1"]);

    install_files(&cluster, &vcenter, "").await;
    let flags = ["--cluster-id-configmap=lab-id", "--csi-driver-name", "lab.example", "--dry-run", "--v=9"];
    create(&cluster, PODS, chart_pod("blue", &flags)).await;
    let ran = run("nodes").await;
    ran.assert_shows(&["wrk-1 waiting wrk-1"]);
    let whose = "Using /etc/lab/config/vsphere.conf of kube-system/blue";
    assert_eq!(ran.errors, format!("{whose}, with --cluster-id-configmap=lab-id\n"));
    let ran = run("volume --cluster-id-configmap=mine list").await;
    assert!(
        ran.errors.contains(whose) && !ran.errors.contains("lab-id") && !ran.errors.contains("--dry-run")
    );

    // The chart's account has no right to the Secret that its pod mounts, and needs none.
    create(&cluster, "/api/v1/namespaces/kube-system/serviceaccounts", json!({"metadata": {"name": "bare"}}))
        .await;
    let mut pod = chart_pod("green", &flags);
    pod["spec"]["serviceAccountName"] = "bare".into();
    create(&cluster, PODS, pod).await;
    run("nodes").await.assert_fails_with(&["kube-system/blue, kube-system/green", "--installation"]);
    run("nodes --installation default").await.assert_fails_with(&["no pod that --installation names"]);
    let ran = run("check --installation kube-system/green").await;
    ran.assert_shows(&["vsphere.conf of kube-system/green is valid", "kube-system/bare lacks", "lab-id"]);
    assert!(ran.errors.contains("--csi-driver-name=lab.example") && !ran.output.contains("secrets"));
    let ran = run("check --take-over --installation kube-system/green").await;
    assert!(ran.errors.contains("lab-id") && !ran.errors.contains("--csi-driver-name"));
}

#[tokio::test]
async fn status_shows_what_is_wrong_and_why_a_replica_does_not_answer() {
    let (cluster, vcenter) = bed().await;
    join(&cluster, &vcenter, worker(1)).await;
    let controller = controller(&cluster, vcenter.ini()).start().await;
    let url = format!("http://{}", controller.http_address().await);
    let (asking, nowhere) = (format!("status --url {url}"), Path::new("/nonexistent"));
    let is_settled = |ran: &Ran| ran.output.contains("1 initialised") && ran.output.contains("watching");
    let ran = eventually("a settled replica", async || run(nowhere, &asking).await, is_settled).await;
    let replica = format!("{url} sole {} 1 initialised", env!("CARGO_PKG_VERSION"));
    ran.assert_shows(&["No problems", &replica, &format!("{url} {} watching", vcenter.host())]);
    assert_eq!(ran.status, 0);

    cluster.register(TestNode::named("stray")).await;
    let closed = ReservedPort::on(Ipv4Addr::LOCALHOST);
    let asking = format!("{asking} --url http://{} -o json", closed.address());
    let ran =
        eventually("the Node", async || run(nowhere, &asking).await, |it| it.output.contains("no-vm")).await;
    let overview = ran.json();
    assert_eq!((ran.status, &overview["healthy"]), (1, &json!(false)));
    assert_eq!(overview["replicas"][0]["nodes"], json!({"initialised": 1, "no-vm": 1}));
    assert!(overview["problems"][0]["message"].as_str().unwrap().contains("refused"));
    assert_eq!(overview["problems"][1]["name"], "stray");
    let ran = run(nowhere, "status --url http://me:moss@127.0.0.1:1").await;
    assert!(ran.status == 1 && ran.errors.contains("no credentials") && !ran.errors.contains("moss"));

    create(&cluster, PODS, chart_pod("blue", &[&format!("--secure-port={}", closed.address().port())])).await;
    let ran = run(cluster.admin_kubeconfig(), "status").await;
    ran.assert_shows(&["1 problem in kube-system/blue", "the pod is pending", "blue-0 no answer"]);
    assert_eq!(ran.status, 1);
    let pods = kube::Api::<k8s_openapi::api::core::v1::Pod>::namespaced(cluster.client(), "kube-system");
    let running =
        json!({"status": {"phase": "Running", "podIP": "127.0.0.1", "podIPs": [{"ip": "127.0.0.1"}]}});
    pods.patch_status("blue-0", &PatchParams::default(), &Patch::Merge(running)).await.unwrap();
    run(cluster.admin_kubeconfig(), "status")
        .await
        .assert_shows(&["the API server cannot reach it", "--url"]);
    cluster.grant("", "pods", &["list"]).await;
    run(cluster.controller_kubeconfig(), "status").await.assert_shows(&["no token", "serviceaccounts/token"]);
}

/// By their names below the archive's one folder.
fn files_in(archive: &Path) -> BTreeMap<String, String> {
    let mut archive = tar::Archive::new(flate2::read::GzDecoder::new(std::fs::File::open(archive).unwrap()));
    let files = archive.entries().unwrap().map(|entry| {
        let (mut entry, mut text) = (entry.unwrap(), String::new());
        entry.read_to_string(&mut text).unwrap();
        (entry.path().unwrap().to_str().unwrap().split_once('/').unwrap().1.to_owned(), text)
    });
    files.collect()
}

#[tokio::test]
async fn a_support_bundle_has_no_planted_password_and_lists_what_it_lacks() {
    let (cluster, vcenter) = bed().await;
    let (password, vm) = (vcenter.password(), vcenter.create_vm(worker(1)).await);
    let node = TestNode::on(&vm).annotation("lab.example/note", "planted-on-node");
    cluster.register(node.annotation("vsphere-provider/note", &format!("kept {password}"))).await;
    install_files(&cluster, &vcenter, "user = nobody\npassword = planted-in-config\n").await;
    let mut pod = chart_pod("blue", &["--lab-login=planted-in-args", "--lab", "planted-as-word"]);
    pod["metadata"]["annotations"] =
        json!({"kubectl.kubernetes.io/last-applied-configuration": "planted-applied"});
    pod["spec"]["containers"][1]["env"] = json!([
        {"name": "LAB", "value": "planted-in-env"},
        {"name": "VSPHERE_PASSWORD", "value": "planted-and-echoed"},
    ]);
    create(&cluster, PODS, pod).await;
    cluster.create_csi_pv("ours", "vmdk.csi.vsphere-provider", "[red] kubevols/a.vmdk").await;
    let foreign = json!({"metadata": {"name": "x"}, "provisioner": "lab.example/x", "parameters": {"key": "planted-in-class"}});
    create(&cluster, "/apis/storage.k8s.io/v1/storageclasses", foreign).await;
    let event = json!({
        "metadata": {"name": "warning"}, "type": "Warning", "involvedObject": {"kind": "Node", "name": "wrk-1"},
        "message": "mount -o password=planted-in-event failed",
    });
    create(&cluster, "/api/v1/namespaces/default/events", event).await;

    let encoded = STANDARD_NO_PAD.encode(password);
    let reply =
        json!({"reason": format!("refused {password}, {encoded} and planted-and-echoed")}).to_string();
    let refusal = (hyper::StatusCode::BAD_GATEWAY, format!("no route with {password}"));
    let pages = axum::Router::new().route("/status.json", get(reply)).route("/metrics", get(refusal));
    let listener = tokio::net::TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await.unwrap();
    let address = listener.local_addr().unwrap();
    tokio::spawn(axum::serve(listener, pages).into_future());

    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("support.tar.gz");
    let line = format!("support-bundle --url http://{address} --file {}", path.display());
    let ran = run(cluster.admin_kubeconfig(), &line).await;
    ran.assert_shows(&["metrics.txt: it answers 502 Bad Gateway: no route with [redacted]"]);
    assert_eq!((ran.status, vcenter.count("Login")), (0, 1));
    assert_eq!(path.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    let files = files_in(&path);
    for (name, text) in &files {
        assert!(
            ["planted", password, &encoded].iter().all(|secret| !text.contains(secret)),
            "{name}: {text}"
        );
    }
    for (name, text) in [
        ("bundle.json", "it answers 502"),
        ("config.json", "Secret kube-system/login"),
        ("check.txt", "of kube-system/blue is valid"),
        ("cluster/nodes.json", "kept [redacted]"),
        ("cluster/pods.json", "--cloud-config=/etc/lab/config/vsphere.conf"),
        ("cluster/pods.json", "--lab-login=[redacted]"),
        ("cluster/persistentvolumes.json", "kubevols/a.vmdk"),
        ("cluster/events.json", "password=[redacted] failed"),
        (&format!("replicas/http---127.0.0.1-{}/status.json", address.port()), "refused [redacted], "),
    ] {
        assert!(files.get(name).is_some_and(|it| it.contains(text)), "{name} lacks {text:?}: {files:#?}");
    }
    run(cluster.admin_kubeconfig(), &line).await.assert_fails_with(&["exists", "--file"]);
    assert_eq!(files_in(&path), files);

    // This account may list neither pods nor StorageClasses.
    let path = folder.path().join("partial.tar.gz");
    let line = format!("support-bundle -o json --file {}", path.display());
    let (ran, files) = (run(cluster.controller_kubeconfig(), &line).await, files_in(&path));
    let missing = &ran.json()["missing"];
    assert!(ran.status == 0 && files["cluster/nodes.json"].contains("wrk-1"));
    assert_eq!(missing, &serde_json::from_str::<Value>(&files["bundle.json"]).unwrap()["missing"]);
    for part in ["config.json", "check.txt", "redaction", "cluster/storageclasses.json"] {
        assert!(missing.as_array().unwrap().iter().any(|it| it["part"] == part), "{part}: {missing}");
    }
}
