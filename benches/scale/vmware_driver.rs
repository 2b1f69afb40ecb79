//! Runs VMware's CSI driver and its syncer as its manifest does, but for the sidecars and the Leases.

use std::path::{Path, PathBuf};

use k8s_openapi::api::core::v1::ConfigMap;
use kube::Api;
use kube::api::PostParams;
use serde_json::json;
use testbed::{Controller, CsiSocket};

use crate::support::{Driver, VMWARES_NAMESPACE, VolumeBed};

const SWITCHES: &str = "internal-feature-states.csi.vsphere.vmware.com";

pub struct VmwareDriver {
    pub driver: PathBuf,
    pub syncer: PathBuf,
}

impl VmwareDriver {
    /// Gives the driver and the syncer.
    pub async fn start(&self, bed: &VolumeBed) -> (Driver, Controller) {
        let switches =
            json!({ "metadata": { "name": SWITCHES }, "data": { "trigger-csi-fullsync": "false" } });
        let switches: ConfigMap = serde_json::from_value(switches).unwrap();
        Api::namespaced(bed.cluster.client(), VMWARES_NAMESPACE)
            .create(&PostParams::default(), &switches)
            .await
            .unwrap();

        let socket = CsiSocket::default();
        let endpoint = format!("unix://{}", socket.path().display());
        let syncer = spawn(&self.syncer, bed, &[]);
        let driver = spawn(&self.driver, bed, &[("CSI_ENDPOINT", &endpoint), ("X_CSI_MODE", "controller")]);
        (Driver::on(driver, socket).await, syncer)
    }
}

fn spawn(binary: &Path, bed: &VolumeBed, environment: &[(&str, &str)]) -> Controller {
    // The syncer reads `ca-file` only there.
    let config = format!("{}[Global]\n{}", bed.config, bed.vcenter.ini_trust());
    Controller::spawn_other(binary, &config, |command, config| {
        // The driver reloads its config at each change in that folder, so the file must not be beside the log.
        let apart = config.with_file_name("config");
        std::fs::create_dir(&apart).unwrap();
        std::fs::copy(config, apart.join("csi-vsphere.conf")).unwrap();
        command.args([format!("--fss-name={SWITCHES}"), format!("--fss-namespace={VMWARES_NAMESPACE}")]);
        command.env("VSPHERE_CSI_CONFIG", apart.join("csi-vsphere.conf"));
        command
            .env("KUBECONFIG", bed.cluster.controller_kubeconfig())
            .envs(environment.iter().copied())
            .envs([
                ("CSI_NAMESPACE", VMWARES_NAMESPACE),
                ("LOGGER_LEVEL", "PRODUCTION"),
                ("INCLUSTER_CLIENT_QPS", "100"),
                ("INCLUSTER_CLIENT_BURST", "100"),
            ]);
    })
}
