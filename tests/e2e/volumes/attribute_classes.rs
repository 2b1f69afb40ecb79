//! A VolumeAttributesClass changes a volume's storage policy.

use testbed::csi::proto::{ControllerModifyVolumeRequest, CreateVolumeRequest};
use tonic::Code;

use crate::support::*;

const POLICY: &str = "storagepolicyname";

#[tokio::test]
async fn a_policy_is_changed_in_place_and_stays_through_later_attaches() {
    let builder = VolumeBed::builder().datastore("red").datastore("blue").node(storage_worker(1)).cns();
    let builder = builder.policy("bronze", &["red"]).policy("silver", &["red"]).policy("gold", &["blue"]);
    let (bed, driver) = builder.start_with_driver().await;
    let modify = async |handle: &str, key: &str, value: &str| {
        let request = ControllerModifyVolumeRequest {
            volume_id: handle.into(),
            mutable_parameters: [(key.into(), value.into())].into(),
        };
        driver.client().controller_modify_volume(request).await.map(drop)
    };
    let mutable_parameters = [(POLICY.into(), "bronze".into())].into();
    let request = CreateVolumeRequest { mutable_parameters, ..claim("pvc-1", &[(POLICY, "gold")]) };
    let (id, path) = (driver.create(request).await.unwrap().volume_id, bed.disk("plain").await);
    assert_eq!(datastore_of(&bed.vcenter.fcd(&id).await.unwrap().path), "red");
    // CNS then goes on showing the first policy.
    bed.vcenter.set_cns_lag(true).await;
    let policies = async || {
        let files =
            bed.vcenter.disk_files().await.into_iter().filter(|file| datastore_of(&file.path) == "red");
        Vec::from_iter(files.map(|file| file.policy))
    };

    for (name, handle) in [("id", &id), ("path", &path)] {
        bed.bind(name, handle).await;
        let before = bed.vcenter.disk_files().await;
        assert_refused(
            modify(handle, POLICY, "gold").await,
            Code::InvalidArgument,
            &["does not satisfy", "volume move"],
        );
        assert_refused(modify(handle, POLICY, "tin").await, Code::InvalidArgument, &["no storage policy"]);
        assert_refused(modify(handle, "diskformat", "thin").await, Code::InvalidArgument, &["takes only"]);
        assert_eq!(bed.vcenter.disk_files().await, before);
        modify(handle, POLICY, "silver").await.unwrap();
    }
    let silver = vec![Some("silver".to_owned()); 2];
    assert_eq!(policies().await, silver);

    let driver = bed.restart(&driver).await;
    bed.vcenter.forget_requests();
    for handle in [&id, &path] {
        driver.attach(handle, &bed.vms[0]).await.unwrap();
    }
    let profiles = bed.vcenter.requests_for(RECONFIGURE).iter().flat_map(|it| it.values("profileId")).count();
    assert_eq!((policies().await, profiles), (silver, 2));
}
