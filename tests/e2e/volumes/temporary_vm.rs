//! The temporary VM that puts a storage policy on a new disk.

use testbed::*;
use tonic::Code;

use crate::support::*;

const GOLD: &[(&str, &str)] = &[("storagepolicyname", "gold")];

#[tokio::test]
async fn carriers_are_made_in_the_workspace_and_only_our_own_spent_ones_are_destroyed() {
    let keys = "folder = /DC0/vm/kubernetes\nresourcepool-path = /DC0/host/DC0_C0/Resources/DC0_C0_RP1";
    let bed = VolumeBed::builder()
        .vcenter(VCenterOptions { pools: 1, ..Default::default() })
        .datastore("vmfs")
        .policy("gold", &["vmfs"])
        .node(storage_worker(1))
        .workspace(keys)
        .start()
        .await;
    let vcenter = &bed.vcenter;
    let folder = vcenter.create_folder(&vcenter.find("DC0/vm").await, "kubernetes").await;

    let driver = bed.start_driver().await;
    vcenter.add_rule(Rule::on("Destroy_Task").fault("NoPermission"));
    let volume = driver.create(claim("first", GOLD)).await.unwrap();
    let creation = &vcenter.requests_for("CreateVM_Task")[0];
    assert_eq!(creation.values("_this"), [folder.id.as_str()]);
    assert_eq!(creation.values("pool"), [vcenter.find("DC0_C0_RP1").await.id]);
    let spent = vcenter.vms_named("vsphere-k8s").await.remove(0);
    let mark = vcenter.annotation(&spent).await;
    vcenter.clear_rules();
    drop(driver);

    let like_ours =
        |name: &str| VmSpec::named(name).folder(&folder).annotation(&mark).power(Power::PoweredOff);
    let spared = vcenter
        .create_vms([
            like_ours("vsphere-k8s-1").annotation("Temporary VM of vsphere-provider for cluster another"),
            like_ours("vsphere-k8s-2").power(Power::PoweredOn),
            like_ours("vsphere-k8s-3").boot_disk(ScsiKind::Pvscsi),
            like_ours("vsphere-k8s-master"),
        ])
        .await;
    let names = |vms: &[Vm]| Vec::from_iter(vms.iter().map(|vm| vm.name.clone()));
    let driver = bed.start_driver().await;
    driver.create(claim("second", GOLD)).await.unwrap();
    assert_eq!(names(&vcenter.vms_named("vsphere-k8s").await), names(&spared));
    assert_eq!(disks_for(vcenter, "first").await, [volume.volume_id.as_str()]);

    // A stranger with the carrier's name stands in the way of a new disk, but not of a finished one.
    vcenter.create_vm(like_ours(&spent.name).annotation("someone's")).await;
    assert_eq!(driver.create(claim("first", GOLD)).await.unwrap(), volume);
    driver.delete(&volume.volume_id).await.unwrap();
    assert_refused(driver.create(claim("first", GOLD)).await, Code::FailedPrecondition, &["not ours"]);
    assert_eq!(vcenter.vms_named(&spent.name).await.len(), 1);

    vcenter.forget_requests();
    let rule = vcenter.add_rule(Rule::on("ReconfigVM_Task").fault("NoPermission"));
    assert_refused(driver.create(claim("stuck", GOLD)).await, Code::Unavailable, &[]);
    assert!(vcenter.requests_for("Destroy_Task").is_empty());
    vcenter.remove_rule(rule);
    let handle = driver.create(claim("stuck", GOLD)).await.unwrap().volume_id;
    assert_eq!(disks_for(vcenter, "stuck").await, [handle]);
    assert_eq!(vcenter.vms_named("vsphere-k8s").await.len(), spared.len() + 1);
}
