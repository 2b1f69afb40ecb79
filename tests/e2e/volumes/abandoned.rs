//! What a creation leaves when nobody comes back for it, and the record that tells so.

use k8s_openapi::api::coordination::v1::Lease;
use kube::ResourceExt;
use serde_json::{Value, json};
use testbed::csi::proto::content_source::{Id, Type};
use testbed::csi::proto::{ContentSource, CreateVolumeRequest};
use testbed::*;
use tonic::Code;

use crate::support::*;

const GOLD: &[(&str, &str)] = &[("storagepolicyname", "gold")];
const LEASE: &str = "vsphere-provider-creations";
const RECORD: &str = "vsphere-provider/creations";

/// Makes it two hours since anyone asked for these volumes.
async fn age(cluster: &Cluster, volumes: &[&str]) {
    let leases = kube::Api::<Lease>::namespaced(cluster.client(), "kube-system");
    let mut lease = leases.get(LEASE).await.unwrap();
    let mut record: Value = serde_json::from_str(&lease.annotations()[RECORD]).unwrap();
    for (file, entry) in record.as_object_mut().unwrap() {
        if volumes.iter().any(|name| file.ends_with(&format!("-dynamic-{name}.vmdk"))) {
            entry["askedAt"] = json!(entry["askedAt"].as_u64().unwrap() - 7200);
        }
    }
    lease.annotations_mut().insert(RECORD.into(), record.to_string());
    leases.replace(LEASE, &Default::default(), &lease).await.unwrap();
}

#[tokio::test]
async fn carriers_and_partial_copies_go_once_nobody_has_asked_for_them_in_an_hour() {
    let builder = VolumeBed::builder().datastore("vmfs").policy("gold", &["vmfs"]).node(storage_worker(1));
    let (bed, driver) = builder.start_with_driver().await;
    let (vcenter, source) = (&bed.vcenter, bed.disk("source").await);
    driver.create(claim("finished", GOLD)).await.unwrap();
    vcenter.add_rule(Rule::on(RECONFIGURE).fault("NoPermission"));
    vcenter.add_rule(Rule::on("SetVirtualDiskUuid").unavailable());
    let volume_content_source = Some(ContentSource { r#type: Some(Type::Volume(Id { id: source })) });
    let copy = CreateVolumeRequest { volume_content_source, ..claim("copy", &[]) };
    for request in [claim("carried", GOLD), claim("wanted", GOLD), copy] {
        assert_refused(driver.create(request).await, Code::Unavailable, &[]);
    }
    vcenter.clear_rules();

    age(&bed.cluster, &["finished", "carried", "copy"]).await;
    let driver = bed.restart(&driver).await;
    let names = async || {
        let files = vcenter.disk_files().await.into_iter();
        Vec::from_iter(files.filter_map(|file| Some(file.path.split_once("-dynamic-")?.1.to_owned())))
    };
    eventually("the removal", names, |names| *names == ["finished.vmdk", "wanted.vmdk"]).await;
    assert_eq!(vcenter.vms_named("vsphere-k8s").await.len(), 1);
    driver.create(claim("wanted", GOLD)).await.unwrap();
}

#[tokio::test]
async fn volumes_are_made_with_a_role_that_lacks_the_lease_and_the_log_says_what_to_allow() {
    let bed = VolumeBed::builder().datastore("vmfs").node(storage_worker(1)).start().await;
    bed.cluster.revoke_leases().await;
    let driver = bed.start_driver().await;
    let volume = driver.create(claim("pvc-1", &[])).await.unwrap();
    driver.process.wait_for_log(&format!("update on the Lease kube-system/{LEASE}")).await;
    bed.vcenter.set_accessible(bed.datastore("vmfs"), false).await;
    assert_refused(driver.create(claim("pvc-1", &[])).await, Code::Unavailable, &["an earlier try"]);
    bed.vcenter.set_accessible(bed.datastore("vmfs"), true).await;
    assert_eq!(driver.create(claim("pvc-1", &[])).await.unwrap(), volume);
}
