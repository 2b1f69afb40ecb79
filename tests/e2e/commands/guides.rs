//! Runs the commands that the guides show, so that they cannot go stale.

use std::fs;
use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use k8s_openapi::api::core::v1::{ConfigMap, PersistentVolumeClaim, Pod, ServiceAccount};
use serde_json::json;
use tempfile::TempDir;
use testbed::*;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::Command;

use crate::support::*;

const REPOSITORY: &str = env!("CARGO_MANIFEST_DIR");
const IN_TREE_ORPHAN: &str = "[red] kubevols/kubernetes-dynamic-pvc-7.vmdk";

/// The runbook's words in capitals, with what a reader would put in their place.
const PLACEHOLDERS: [(&str, &str); 5] = [
    ("pvc/NAMESPACE/NAME", "pvc/shop/letters"),
    ("VOLUME", "pv/letters"),
    ("NODE", "wrk-1"),
    ("OTHER_DATASTORE", "blue"),
    ("DATASTORE", "red"),
];

/// The lines of the guides' `sh` blocks that begin with one of these texts. Guides come in the order of their names.
fn commands(beginnings: &[&str]) -> Vec<String> {
    let entries = fs::read_dir(Path::new(REPOSITORY).join("docs/guides")).unwrap();
    let mut guides = Vec::from_iter(entries.map(|entry| entry.unwrap().path()));
    guides.sort();
    let text = String::from_iter(guides.iter().map(|guide| fs::read_to_string(guide).unwrap()));
    let text = text.replace("\\\n", "");
    let blocks = text.split("```").skip(1).step_by(2).filter_map(|block| block.strip_prefix("sh\n"));
    let lines = blocks.flat_map(str::lines).map(|line| line.split(" # ").next().unwrap().trim());
    let found = Vec::from_iter(lines.filter(|line| beginnings.iter().any(|it| line.starts_with(it))));
    for beginning in beginnings {
        assert!(found.iter().any(|line| line.starts_with(beginning)), "no guide shows `{beginning}`");
    }
    found.into_iter().map(String::from).collect()
}

/// The reader's home directory, in which the commands run.
struct Workstation(TempDir);

impl Workstation {
    fn with_files(files: &[(&str, &str)]) -> Self {
        let home = TempDir::new().unwrap();
        for (name, text) in files {
            let path = home.path().join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, text).unwrap();
        }
        Self(home)
    }

    /// A shell reads the line, so its quotes and redirections mean what they do for the reader.
    fn command(&self, line: &str) -> Command {
        let folders = [Path::new(BINARY), &tool("helm")].map(|program| program.with_file_name(""));
        let mut shell = Command::new("/bin/bash");
        shell.args(["-uc", &format!("exec {line}")]).current_dir(&self.0).kill_on_drop(true).env_clear();
        shell.env("PATH", std::env::join_paths(folders).unwrap());
        shell.env("HOME", self.0.path()).env("TMPDIR", self.0.path());
        shell.env("IMAGE", "registry.lab.example/vsphere-provider").env("TAG", "0.2.0");
        shell
    }

    async fn run(&self, line: &str) {
        let ran = Ran::of(line, &mut self.command(line)).await;
        assert_eq!(ran.status, 0, "`{line}` has failed");
    }

    /// For the controller, which runs until the reader ends it.
    async fn run_until_logged(&self, line: &str, text: &str) {
        let mut process = self.command(line).stderr(Stdio::piped()).spawn().unwrap();
        let mut log = BufReader::new(process.stderr.take().unwrap()).lines();
        let reading = async {
            while !log.next_line().await.unwrap().expect("the controller has ended").contains(text) {}
        };
        tokio::time::timeout(Duration::from_secs(60), reading).await.expect(text);
    }
}

/// Gives the cluster a controller's pod and its config, where the commands look for the installed ones.
async fn install(bed: &VolumeBed) -> String {
    let VolumeBed { cluster, vcenter, .. } = bed;
    let trust = format!("thumbprint = {}\n", vcenter.sha1_thumbprint());
    let config = bed.config.replace(&vcenter.ini_trust(), &trust);
    let named = |name: &str| json!({"name": name, "namespace": "kube-system"});
    apply::<ConfigMap>(cluster, json!({"metadata": named("config"), "data": {"vsphere.conf": config}})).await;
    apply::<ServiceAccount>(cluster, json!({"metadata": named("cloud-controller-manager")})).await;

    let mut metadata = named("vsphere-provider-0");
    metadata["labels"] =
        json!({"app.kubernetes.io/name": "vsphere-provider", "app.kubernetes.io/component": "controller"});
    let container = json!({
        "name": "controller", "image": "none", "args": ["--cloud-config=/config/vsphere.conf"],
        "volumeMounts": [{"name": "config", "mountPath": "/config"}],
    });
    let spec = json!({
        "serviceAccountName": "cloud-controller-manager",
        "containers": [container],
        "volumes": [{"name": "config", "configMap": {"name": "config"}}],
    });
    apply::<Pod>(cluster, json!({"metadata": metadata, "spec": spec})).await;
    config
}

/// Makes a volume on `red` that is bound to the claim `shop/NAME`, and returns its path.
async fn bound_volume(bed: &VolumeBed, name: &str) -> String {
    let path = bed.volume(name).await;
    let resources = json!({"requests": {"storage": "1Gi"}});
    let spec = json!({"accessModes": ["ReadWriteOnce"], "resources": resources, "volumeName": name});
    let claim = json!({"metadata": {"name": name, "namespace": "shop"}, "spec": spec});
    apply::<PersistentVolumeClaim>(&bed.cluster, claim).await;
    bed.cluster.set_claim(name, &format!("shop/{name}"), "Bound").await;
    path
}

#[tokio::test]
async fn every_command_of_the_guides_succeeds_on_a_cluster_with_their_example_names() {
    let builder = VolumeBed::builder().allow_cns().datastore("red").datastore("blue");
    // The missing label gives the dry run something to log.
    let builder = builder.flag("--host-label=false");
    let (bed, driver) = builder.policy("gold", &["red"]).node(storage_worker(1)).start_with_driver().await;
    for privilege in ["Resource.HotMigrate", "Resource.ColdMigrate"] {
        bed.vcenter.grant(&bed.vms[0].reference, privilege).await;
    }
    driver.attach(&bound_volume(&bed, "books").await, &bed.vms[0]).await.unwrap();
    bound_volume(&bed, "letters").await;
    bed.disk("ledger").await;
    bed.vcenter.create_disk(IN_TREE_ORPHAN, GIB).await;

    let (config, kubeconfig) =
        (install(&bed).await, fs::read_to_string(bed.cluster.admin_kubeconfig()).unwrap());
    let configs = ["vsphere.yaml", "vsphere.conf", "csi-vsphere.conf"].map(|name| (name, &*config));
    let workstation = Workstation::with_files(&[&configs[..], &[(".kube/config", &kubeconfig)]].concat());
    let url = format!("--url http://{}", driver.process.http_address().await);

    for shown in commands(&["vsphere-provider ", "kubectl apply --filename ledger.yaml"]) {
        let line = PLACEHOLDERS.iter().fold(shown, |line, (word, name)| line.replace(word, name));
        let further = match Vec::from_iter(line.split(' '))[1..] {
            ["--cloud-config", ..] => {
                workstation.run_until_logged(&line, "dry run: would").await;
                continue;
            }
            // The API server does not proxy to loopback.
            ["status" | "support-bundle", ..] => &url,
            // Nobody is there to answer a question.
            ["volume", "prune" | "move", ..] => "--yes",
            // The whole self-test has tests of its own.
            ["selftest", ..] => {
                bed.vcenter.restrict_account(&super::selftest::scene::role()).await;
                "--yes --only path-create"
            }
            _ => "",
        };
        workstation.run(&format!("{line} {further}")).await;
    }

    // The imported disk has moved too, which shows that its PersistentVolume was right.
    let files = Vec::from_iter(bed.vcenter.disk_files().await.into_iter().map(|file| file.path));
    let count_on = |datastore| files.iter().filter(|path| path.starts_with(datastore)).count();
    assert_eq!((count_on("[red]"), count_on("[blue]")), (0, 3), "{files:?}");
}

#[tokio::test]
async fn the_chart_takes_the_values_of_every_helm_command_of_the_guides() {
    let chart = format!("{REPOSITORY}/deploy/chart");
    let installed = "{image: {repository: a}, vcenters: [{server: vc-a.lab.example}], existingSecret: login}";
    let workstation = Workstation::with_files(&[
        ("installed.yaml", installed),
        ("values.yaml", &fs::read_to_string(format!("{chart}/ci/take-over-values.yaml")).unwrap()),
        ("ca.pem", "-----BEGIN CERTIFICATE-----\n"),
    ]);

    for shown in commands(&["helm install ", "helm upgrade "]) {
        let (_, arguments) = shown["helm ".len()..].split_once(' ').unwrap();
        let arguments = arguments
            .replace("deploy/chart", &format!("'{chart}'"))
            .replace("--reset-then-reuse-values", "--values installed.yaml");
        let template = "helm template --api-versions snapshot.storage.k8s.io/v1";
        workstation.run(&format!("{template} {arguments} >rendered.yaml")).await;
    }
}
