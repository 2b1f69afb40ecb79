//! The chart, installed by Helm into a cluster that has VMware's objects, and judged by `check`.

use k8s_openapi::api::core::v1::Namespace;
use k8s_openapi::api::storage::v1::{CSIDriver, StorageClass};
use serde_json::json;
use testbed::*;
use tokio::process::Command;

use super::Report;
use crate::support::*;

const TAKE_OVER: &str = "--namespace vmware-system-csi --values deploy/chart/ci/take-over-values.yaml";

async fn helm(cluster: &Cluster, line: &str) -> Ran {
    let home = tempfile::tempdir().unwrap();
    let mut helm = Command::new(tool("helm"));
    helm.env_clear().env("HOME", home.path()).env("KUBECONFIG", cluster.admin_kubeconfig());
    Ran::of(line, helm.current_dir(env!("CARGO_MANIFEST_DIR")).args(line.split_whitespace())).await
}

async fn fs_group_policy(cluster: &Cluster) -> String {
    let driver = kube::Api::<CSIDriver>::all(cluster.client()).get(VMWARES_NAME).await.unwrap();
    driver.spec.fs_group_policy.unwrap()
}

#[tokio::test]
async fn a_release_under_vmwares_name_keeps_its_fs_group_policy_and_is_told_what_cns_volumes_need() {
    let cluster = Cluster::start().await;
    let install = "install vsphere-provider deploy/chart --namespace kube-system --set image.repository=a \
                   --set vcenters[0].server=vc,existingSecret=login \
                   --set csi.enabled=true,csi.driverName=csi.vsphere.vmware.com";
    assert_eq!(helm(&cluster, install).await.status, 0);

    let upgrade = "upgrade vsphere-provider deploy/chart --namespace kube-system --reuse-values --set csi.newVolumes=cns";
    helm(&cluster, upgrade).await.assert_fails_with(&["vmware-system-csi, which does not exist"]);
    apply::<Namespace>(&cluster, json!({"metadata": {"name": VMWARES_NAMESPACE}})).await;
    let with_snapshots = helm(&cluster, &format!("{upgrade},csi.snapshots.enabled=true")).await;
    with_snapshots.assert_fails_with(&["needs the VolumeSnapshot CRDs"]);
    helm(&cluster, upgrade).await.assert_shows(&["STATUS: deployed", "has fsGroupPolicy File"]);
    assert_eq!(fs_group_policy(&cluster).await, "File");
}

#[tokio::test]
async fn vmwares_objects_are_left_out_or_adopted_and_outlive_the_release_whose_rbac_is_enough() {
    let (cluster, vcenter) = bed().await;
    apply::<Namespace>(&cluster, json!({"metadata": {"name": VMWARES_NAMESPACE}})).await;
    let spec = json!({"attachRequired": true, "podInfoOnMount": false});
    apply::<CSIDriver>(&cluster, json!({"metadata": {"name": VMWARES_NAME}, "spec": spec})).await;
    let class =
        json!({"metadata": {"name": "standard"}, "provisioner": VMWARES_NAME, "allowVolumeExpansion": true});
    apply::<StorageClass>(&cluster, class).await;
    assert_eq!(helm(&cluster, &format!("install vsphere-provider deploy/chart {TAKE_OVER}")).await.status, 0);

    let flags = "--take-over --controllers=-cloud-node,-cloud-node-lifecycle";
    let outcomes = async || {
        let findings = Report::on(&cluster, vcenter.ini(), flags).await.findings.into_iter();
        Vec::from_iter(findings.filter(|it| it.check == "rbac").map(|it| it.outcome))
    };
    eventually("the chart's roles", outcomes, |outcomes| *outcomes == ["passed"]).await;

    let adopt = format!(
        "upgrade vsphere-provider deploy/chart {TAKE_OVER} --take-ownership --set csi.csiDriver.create=true \
         --set csi.storageClasses[0].name=standard,csi.storageClasses[0].volumeBindingMode=Immediate"
    );
    assert_eq!(helm(&cluster, &adopt).await.status, 0);
    assert_eq!(helm(&cluster, "uninstall vsphere-provider --namespace vmware-system-csi").await.status, 0);
    assert_eq!(fs_group_policy(&cluster).await, "ReadWriteOnceWithFSType");
    let class = kube::Api::<StorageClass>::all(cluster.client()).get("standard").await.unwrap();
    assert_eq!(class.metadata.annotations.unwrap()["meta.helm.sh/release-name"], "vsphere-provider");
}
