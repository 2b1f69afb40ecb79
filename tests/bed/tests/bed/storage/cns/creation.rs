//! New disks, registrations and shares.

use testbed::{DatastoreSpec, GIB, NetPermission, VCenterOptions};

use super::super::DISK;
use super::super::soap::{object, reference};
use super::{Cns, Creation, profile, wrapped};

#[tokio::test]
async fn a_disk_goes_where_there_is_most_space_and_its_policy_holds() {
    let cns = Cns::start().await;
    let (vcenter, small) = (&cns.vcenter, &cns.datastore);
    let large = vcenter.create_datastore("large".into()).await;
    let full = vcenter.create_datastore(DatastoreSpec::named("full").free_bytes(0)).await;
    let gold = profile(&vcenter.create_policy("gold", &[small]).await);
    let candidates = [&full, small, &large];

    cns.create(Creation::on(&candidates)).await;
    cns.create(Creation { rest: &gold, ..Creation::on(&candidates) }).await;
    let refused = cns.create(Creation::on(&[&full])).await;
    assert_eq!(refused.verdict(), "CnsFault");
    assert!(refused.0.body.contains("NoDiskSpace"), "{refused:?}");
    assert_eq!(cns.create(Creation { rest: &gold, ..Creation::on(&[&large]) }).await.verdict(), "CnsFault");
    assert_eq!(
        cns.run("CnsCreateVolume", &Creation::on(&[small]).xml().repeat(2)).await.verdict(),
        "InvalidArgument"
    );

    let [plain, golden] = vcenter.fcds().await.try_into().unwrap();
    assert!(plain.path.starts_with("[large] fcd/") && plain.keep_after_delete_vm, "{plain:?}");
    assert_eq!(
        (golden.datastore_url.as_str(), golden.policy.as_deref(), golden.bytes),
        (small.url(), Some("gold"), GIB)
    );
}

#[tokio::test]
async fn a_client_chooses_the_id_only_from_9_1() {
    const ID: &str = "0c7a1f0e-3a54-4d0b-8a39-5f2d6c1e7b90";
    let chosen_id = &wrapped("volumeId", ID);
    let old = Cns::start().await;
    assert_eq!(
        old.create(Creation { chosen_id, ..Creation::on(&[&old.datastore]) }).await.verdict(),
        "NotSupported"
    );
    assert_eq!(old.vcenter.take_violations().len(), 1);

    let cns = Cns::start_with(VCenterOptions::release("9.1.0.0")).await;
    let other = cns.vcenter.create_datastore("other".into()).await;
    for (datastore, verdict) in
        [(&cns.datastore, "ok"), (&cns.datastore, "ok"), (&other, "CnsVolumeAlreadyExistsFault")]
    {
        assert_eq!(cns.create(Creation { chosen_id, ..Creation::on(&[datastore]) }).await.verdict(), verdict);
    }
    assert_eq!(Vec::from_iter(cns.vcenter.fcds().await.into_iter().map(|disk| disk.id)), [ID]);
}

#[tokio::test]
async fn a_disk_is_registered_once_by_its_path_or_its_id() {
    for (release, is_kept) in [("8.0.3.0", true), ("7.0.3.0", false)] {
        let cns = Cns::start_with(VCenterOptions::release(release)).await;
        let register =
            async |backing: String| cns.create(Creation { backing: &backing, ..Creation::on(&[]) }).await;
        let by_id = |id: &str| format!("<backingDiskId>{id}</backingDiskId>");
        let by_path = |file: &str| {
            let url =
                format!("https://{}/folder/kubevols/{file}?dcPath=DC0&amp;dsName=ds", cns.vcenter.host());
            format!("<backingDiskUrlPath>{url}</backingDiskUrlPath>")
        };
        for absent in [by_id("absent"), by_path("absent.vmdk")] {
            assert_eq!(register(absent).await.verdict(), "NotFound");
        }
        let id = register(by_path("a.vmdk")).await.value("id");
        let disk = cns.vcenter.fcd(&id).await.unwrap();
        assert_eq!((disk.path.as_str(), disk.keep_after_delete_vm), (DISK, is_kept));
        for again in [by_id(&id), by_path("a.vmdk")] {
            let repeat = register(again).await;
            assert_eq!(repeat.verdict(), "CnsAlreadyRegisteredFault");
            assert!(repeat.0.values("id").contains(&id));
        }
        cns.vcenter.cns_forget(&id).await;
        assert_eq!(register(by_id(&id)).await.verdict(), "ok");
        assert_eq!(cns.vcenter.cns_volume(&id).await.unwrap().bytes, GIB);
    }
}

#[tokio::test]
async fn a_share_needs_the_file_service_and_has_an_access_point() {
    let cns = Cns::start().await;
    let vcenter = &cns.vcenter;
    let vsan = vcenter.create_datastore(DatastoreSpec::named("vsan").vsan()).await;
    let rest = r#"<createSpec xsi:type="CnsVSANFileCreateSpec"><softQuotaInMb>1024</softQuotaInMb><permission>
        <ips>192.0.2.0/24</ips><permissions>READ_ONLY</permissions><allowRoot>true</allowRoot></permission></createSpec>"#;
    let create = async || cns.create(Creation { is_share: true, rest, ..Creation::on(&[&vsan]) }).await;
    let cluster = reference("cluster", &vcenter.find("DC0_C0").await);
    let system = object("VsanVcClusterConfigSystem", "vsan-cluster-config-system");
    let switches =
        async || cns.call_on(&system, "VsanClusterGetConfig", &cluster).await.unwrap().0.values("enabled");
    assert_eq!((create().await.verdict(), switches().await), ("CnsFault".into(), vec!["false".into()]));

    vcenter.enable_file_service("DC0_C0", &vsan).await;
    assert_eq!(switches().await, ["true", "true"]);
    let id = create().await.value("id");
    let access_point = format!("127.0.0.1:/vsanfs/{}", id.strip_prefix("file:").unwrap());
    assert!(cns.call("CnsQueryVolume", "<filter/>").await.0.values("value").contains(&access_point));
    let permission =
        NetPermission { ips: "192.0.2.0/24".into(), permissions: "READ_ONLY".into(), allow_root: true };
    assert_eq!(vcenter.cns_volume(&id).await.unwrap().net_permissions, [permission]);
    assert_eq!(cns.attach(&id, &cns.vm).await.verdict(), "InvalidArgument");
    assert_eq!(cns.delete(&id, true).await.verdict(), "ok");
    assert_eq!(vcenter.cns_volumes().await, []);
}
