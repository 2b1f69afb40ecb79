//! `--dry-run`.

use testbed::*;

use crate::support::*;

#[tokio::test]
async fn a_dry_run_logs_each_change_and_writes_nothing() {
    let (cluster, vcenter) = bed().await;
    cluster.grant("", "configmaps", &["get", "list", "watch", "create"]).await;
    let fresh = join(&cluster, &vcenter, worker(1)).await;
    join(&cluster, &vcenter, VmSpec::named("silent")).await;
    let failed = vcenter.create_vms([worker(2).power(Power::PoweredOff), worker(3)]).await;
    vcenter.destroy(&failed[1]).await;
    let nodes =
        failed.iter().map(|vm| TestNode::on(vm).provider_id(&vm.provider_id()).initialized().ready(false));
    cluster.register_all(nodes).await;

    let command = Controller::command(BINARY, cluster.controller_kubeconfig(), vcenter.ini());
    let controller = command.flag("--dry-run").flag("--node-deletion-grace=0s").start().await;
    for (node, change) in [
        ("wrk-1", "would set the addresses to Hostname wrk-1, InternalIP 192.0.2.1"),
        ("wrk-1", &format!("would set the providerID to {}", fresh.provider_id())),
        ("wrk-1", &format!("would remove the taint {UNINITIALIZED_TAINT}")),
        ("wrk-2", &format!("would add the taint {SHUTDOWN_TAINT}")),
        ("wrk-3", "would delete the Node"),
        ("silent", "cannot be initialised"),
    ] {
        assert!(controller.wait_for_log(change).await.contains(node), "{change}");
    }
    controller.terminate().await;
    assert_eq!(
        cluster.controller_calls().iter().filter(|call| call.is_write() || call.resource == "leases").count(),
        0
    );
    assert_eq!(controller.logs().matches("would delete the Node").count(), 1);
}
