//! Deletion, growth, metadata and relocation.

use testbed::{CLUSTER_ID, CnsEntity, CnsVolumeSpec, GIB, TaskKind};

use super::super::Site;
use super::super::soap::reference;
use super::{Cns, OWNER, on_volume, wrapped};

#[tokio::test]
async fn a_volume_is_deleted_only_without_a_holder_and_without_snapshots() {
    let cns = Cns::start().await;
    let Site { vcenter, vm, .. } = &cns.site;
    let (held, snapshotted) = (cns.volume().await, cns.volume().await);
    vcenter.attach_fcd(vm, &held).await;
    vcenter.create_fcd_snapshot(&snapshotted, "daily").await;
    assert_eq!(cns.delete(&held, true).await.verdict(), "ResourceInUse");
    assert_eq!(cns.delete(&snapshotted, true).await.verdict(), "CnsFault");

    vcenter.detach_fcd(vm, &held).await;
    assert_eq!(
        [cns.delete(&held, true).await.verdict(), cns.delete(&held, true).await.verdict()],
        ["ok", "NotFound"]
    );
    assert_eq!(cns.delete(&snapshotted, false).await.verdict(), "ok");
    assert_eq!(vcenter.cns_volumes().await, []);
    assert_eq!(Vec::from_iter(vcenter.fcds().await.into_iter().map(|disk| disk.id)), [snapshotted]);
}

#[tokio::test]
async fn growth_reaches_the_disk_and_its_device() {
    let cns = Cns::start().await;
    let Site { vcenter, vm, .. } = &cns.site;
    let id = cns.volume().await;
    vcenter.attach_fcd(vm, &id).await;
    assert_eq!(cns.extend(&id, 2 * GIB).await.verdict(), "ok");
    assert_eq!(cns.extend(&id, GIB).await.verdict(), "InvalidArgument");
    vcenter.create_cns_snapshot(&id, "daily").await;
    assert_eq!(cns.extend(&id, 3 * GIB).await.verdict(), "CnsFault");
    let sizes = [
        vcenter.cns_volumes().await[0].bytes,
        vcenter.fcds().await[0].bytes,
        vcenter.disks(vm).await[0].bytes,
    ];
    assert_eq!(sizes, [2 * GIB; 3]);
}

#[tokio::test]
async fn an_update_changes_only_the_entities_that_it_names() {
    let cns = Cns::start().await;
    let pv = CnsEntity::pv("pv").label("tier", "gold").of_cluster(CLUSTER_ID);
    let spec =
        CnsVolumeSpec::block("pvc", &cns.datastore).entity(pv.clone()).entity(CnsEntity::pod("shop", "old"));
    let id = cns.vcenter.create_cns_volume(spec).await.id;
    let update = async |pods: &[(&str, bool)]| {
        let entities = String::from_iter(pods.iter().map(|(name, delete)| {
            format!(
                r#"<entityMetadata xsi:type="CnsKubernetesEntityMetadata"><entityName>{name}</entityName>
                <delete>{delete}</delete><entityType>POD</entityType><namespace>shop</namespace></entityMetadata>"#
            )
        }));
        let spec = on_volume("updateSpecs", &id, &format!("<metadata>{OWNER}{entities}</metadata>"));
        cns.run("CnsUpdateVolumeMetadata", &spec).await.verdict()
    };
    assert_eq!(update(&[("a", false), ("b", false)]).await, "InvalidArgument");
    assert_eq!([update(&[("new", false)]).await, update(&[("old", true)]).await], ["ok", "ok"]);
    let entities = cns.vcenter.cns_volume(&id).await.unwrap().entities;
    assert_eq!(entities, [pv, CnsEntity::pod("shop", "new").of_cluster(CLUSTER_ID)]);
    cns.vcenter.cns_forget(&id).await;
    assert_eq!(update(&[("new", true)]).await, "CnsNotRegisteredFault");
}

#[tokio::test]
async fn a_relocation_keeps_the_id_and_meanwhile_fails_calls_about_the_vms_volumes() {
    let cns = Cns::start().await;
    let Site { vcenter, vm, .. } = &cns.site;
    let target = vcenter.create_datastore("target".into()).await;
    let (id, neighbour) = (cns.volume().await, cns.volume().await);
    for each in [&id, &neighbour] {
        vcenter.attach_fcd(vm, each).await;
    }
    vcenter.create_cns_snapshot(&id, "daily").await;
    let spec = format!(
        r#"<relocateSpecs xsi:type="CnsBlockVolumeRelocateSpec">{}{}</relocateSpecs>"#,
        wrapped("volumeId", &id),
        reference("datastore", &target.reference)
    );
    vcenter.hold_tasks(TaskKind::CnsRelocate).await;
    let relocation = cns.begin("CnsRelocateVolume", &spec).await;
    let growth = cns
        .begin("CnsExtendVolume", &on_volume("extendSpecs", &neighbour, "<capacityInMb>2048</capacityInMb>"))
        .await;
    vcenter.release_tasks(TaskKind::CnsRelocate).await;
    let verdicts = [cns.vsan.finish(&relocation).await.verdict(), cns.vsan.finish(&growth).await.verdict()];
    assert_eq!(verdicts, ["ok", "CnsFault"]);

    let (disk, device) = (vcenter.fcd(&id).await.unwrap(), vcenter.disks(vm).await.remove(0));
    assert_eq!((disk.snapshots.len(), &device.path, device.id.as_ref()), (1, &disk.path, Some(&id)));
    assert_eq!([disk.datastore_url, vcenter.cns_volume(&id).await.unwrap().datastore_url], [target.url(); 2]);
    assert_eq!(cns.run("CnsRelocateVolume", &spec).await.verdict(), "AlreadyExists");
    assert_eq!(cns.extend(&neighbour, 2 * GIB).await.verdict(), "ok");
}
