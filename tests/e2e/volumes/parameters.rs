//! What a request's parameters make of a disk, and how a wrong request is answered.

use k8s_openapi::api::storage::v1::StorageClass;
use testbed::csi::proto::volume_capability::{AccessMode, Mode};
use testbed::csi::proto::{CapacityRange, CreateVolumeRequest, VolumeCapability};
use testbed::*;
use tonic::Code;

use crate::support::*;

fn between(required_bytes: u64, limit_bytes: u64, request: CreateVolumeRequest) -> CreateVolumeRequest {
    let range = CapacityRange { required_bytes: required_bytes as i64, limit_bytes: limit_bytes as i64 };
    CreateVolumeRequest { capacity_range: Some(range), ..request }
}

#[tokio::test]
async fn every_format_vocabulary_and_sample_class_gives_the_disk_that_it_describes() {
    let bed = VolumeBed::builder()
        .datastore(DatastoreSpec::named("vmfs-red").in_cluster("Pool-A"))
        .datastore(DatastoreSpec::named("vsan-blue").vsan().free_bytes(50 * GIB))
        .policy("gold", &["vmfs-red", "vsan-blue"])
        .node(storage_worker(1))
        .start()
        .await;
    let VolumeBed { cluster, vcenter, .. } = &bed;
    let vsan = bed.datastore("vsan-blue");
    let driver = bed.start_driver().await;
    let made = async |name: &str, parameters: &[(&str, &str)]| {
        let volume = driver.create(claim(name, parameters)).await.unwrap();
        assert_eq!(volume.volume_context["initialvolumefilepath"], volume.volume_id);
        let file = vcenter.disk_file(&volume.volume_id.replace("Pool-A/", "")).await.unwrap();
        assert!(volume.volume_id.ends_with(file.path.split_once(']').unwrap().1), "{volume:?} {file:?}");
        file
    };

    for (format, kind) in
        [("thin", "thin"), ("zeroedthick", "preallocated"), ("eagerzeroedthick", "eagerZeroedThick")]
    {
        for policy in [None, Some("gold")] {
            let parameters = [("diskformat", format), ("storagepolicyname", policy.unwrap_or_default())];
            let file = made(&format!("{format}-{}", policy.is_some()), &parameters).await;
            assert_eq!((file.disk_type.as_str(), file.policy.as_deref(), file.bytes), (kind, policy, GIB));
        }
    }
    let in_tree = [("Datastore", "vsan-blue"), ("cacheReservation", "20"), ("fstype", "xfs")];
    let migrated = [
        ("datastore-migrationparam", "vsan-blue"),
        ("cachereservation-migrationparam", "20"),
        ("csimigration", "true"),
    ];
    for (name, parameters) in [("in-tree", &in_tree[..]), ("migrated", &migrated), ("unnamed", &in_tree[1..])]
    {
        let file = made(name, parameters).await;
        assert_eq!(file.profile_data.as_deref(), Some(r#"( ("cacheReservation" i200000))"#));
        assert!(file.datastore_url == vsan.url() && !file.path.contains("kubevols"), "{file:?}");
    }
    let native = [("datastoreurl", vsan.url()), ("csi.storage.k8s.io/pvc/name", "data")];
    assert_eq!(made("native", &native).await.datastore_url, vsan.url());
    let not_vsan = claim("refused", &[("datastore", "vmfs-red"), ("diskstripes", "2")]);
    assert_refused(driver.create(not_vsan).await, Code::ResourceExhausted, &["is not vSAN"]);

    let samples = include_str!("../../../config/storage-classes.yaml").split("---\n");
    let mut results = Vec::new();
    for sample in samples {
        let request =
            axum::http::Request::post("/apis/storage.k8s.io/v1/storageclasses?fieldValidation=Strict");
        let request = request.header("content-type", "application/yaml").body(sample.into()).unwrap();
        let class: StorageClass = cluster.client().request(request).await.unwrap();
        assert_eq!(class.provisioner, DRIVER);
        let parameters =
            Vec::from_iter(class.parameters.iter().flatten().map(|(key, value)| (&**key, &**value)));
        let file = made(&class.metadata.name.unwrap(), &parameters).await;
        results.push((file.disk_type == "thin", file.policy.is_some(), file.profile_data.is_some()));
    }
    assert_eq!(
        results,
        [(true, false, false), (false, false, false), (true, true, false), (true, false, true)]
    );
    assert_eq!(vcenter.vms_named("vsphere-k8s").await.len(), 0);
}

#[tokio::test]
async fn each_outcome_has_its_grpc_code_and_its_in_tree_metric() {
    let bed = VolumeBed::builder()
        .datastore(DatastoreSpec::named("vsan").vsan())
        .policy("gold", &["vsan"])
        .node(storage_worker(1))
        .start()
        .await;
    let (vcenter, driver) = (&bed.vcenter, bed.start_driver().await);
    // The API reference gives this fault, and not FileNotFound, for a folder that cannot be converted.
    let rule =
        vcenter.add_rule(Rule::on("ConvertNamespacePathToUuidPath").times(2).fault("InvalidDatastorePath"));

    let rounded = driver.create(between(MIB + 1, 0, claim("odd", &[]))).await.unwrap();
    assert_eq!((rounded.capacity_bytes as u64, vcenter.rule_hits(rule)), (2 * MIB, 2));
    assert_eq!(driver.create(between(1, 0, claim("odd", &[]))).await.unwrap(), rounded);
    let no_size =
        CreateVolumeRequest { capacity_range: None, ..claim(&"n".repeat(128), &[("iopslimit", "5")]) };
    assert_eq!(driver.create(no_size).await.unwrap().capacity_bytes as u64, 10 * GIB);
    // As when the policy has been made anew since its id was read.
    let rule = vcenter.add_rule(Rule::on("PbmCheckRequirements").times(1).fault("InvalidArgument"));
    driver.create(claim("policy", &[("storagepolicyname", "gold")])).await.unwrap();
    assert_eq!(vcenter.rule_hits(rule), 1);

    let shared = Some(AccessMode { mode: Mode::MultiNodeMultiWriter.into() });
    let used_as = |volume_capabilities| CreateVolumeRequest { volume_capabilities, ..claim("new", &[]) };
    for (request, code, why) in [
        (claim("", &[]), Code::InvalidArgument, "no name"),
        (used_as(vec![]), Code::InvalidArgument, "capability"),
        (
            used_as(vec![VolumeCapability { access_mode: shared, ..filesystem("") }]),
            Code::InvalidArgument,
            "one Node",
        ),
        (used_as(vec![filesystem("ntfs")]), Code::InvalidArgument, "ext4"),
        (claim("new", &[("datastor", "vsan")]), Code::InvalidArgument, "nearest is datastore"),
        (between(MIB + 1, MIB + 2, claim("new", &[])), Code::OutOfRange, "whole MiB"),
        (between(200 * GIB, 0, claim("new", &[])), Code::ResourceExhausted, "MiB free"),
        (claim("odd", &[]), Code::AlreadyExists, "has 2097152 bytes"),
        (between(0, MIB, claim("odd", &[])), Code::AlreadyExists, "has 2097152 bytes"),
    ] {
        assert_refused(driver.create(request).await, code, &[why]);
    }
    vcenter.add_rule(Rule::on("CreateVirtualDisk_Task").times(1).fault("NoPermission"));
    assert_refused(driver.create(claim("new", &[])).await, Code::Internal, &[]);
    assert_eq!(disks_for(vcenter, "new").await, [""; 0]);
    driver.delete(&rounded.volume_id).await.unwrap();

    let metrics = driver.process.metrics().await;
    for (name, label, value) in [
        ("operation_duration_seconds_count", ("operation", "CreateVolumeOperation"), 2.0),
        ("operation_duration_seconds_count", ("operation", "CreateVolumeWithPolicyOperation"), 1.0),
        ("operation_duration_seconds_count", ("operation", "CreateVolumeWithRawVSANPolicyOperation"), 1.0),
        ("operation_duration_seconds_count", ("operation", "DeleteVolumeOperation"), 1.0),
        ("operation_errors", ("operation", "CreateVolumeOperation"), 5.0),
        ("api_request_duration_seconds_count", ("request", "CreateVolume"), 3.0),
        ("api_request_duration_seconds_count", ("request", "DeleteVolume"), 1.0),
        ("api_request_errors", ("request", "CreateVolume"), 1.0),
    ] {
        assert_eq!(
            metrics.value(&format!("cloudprovider_vsphere_{name}"), &[label]),
            Some(value),
            "{name} {label:?}"
        );
    }
}

#[tokio::test]
async fn a_size_that_the_browser_leaves_out_is_read_from_the_descriptor_under_the_whole_datacenter_path() {
    let bed = VolumeBed::builder()
        .vcenter(VCenterOptions { strict_storage: false, folders: 1, ..Default::default() })
        .keep_stock_datastores()
        .node(worker(1))
        .start()
        .await;
    let (vcenter, driver) = (&bed.vcenter, bed.start_driver().await);

    let request = between(8 * MIB, 0, claim("stock", &[]));
    let volume = driver.create(request.clone()).await.unwrap();
    assert_eq!(driver.create(request).await.unwrap(), volume);
    let read = vcenter.requests().into_iter().find(|request| request.target.starts_with("/folder/")).unwrap();
    assert!(read.target.contains("dcPath=F0%2FDC0&"), "{}", read.target);
    driver.delete(&volume.volume_id).await.unwrap();
    assert_eq!(
        driver.create(between(9 * MIB, 0, claim("stock", &[]))).await.unwrap().capacity_bytes as u64,
        9 * MIB
    );
}
