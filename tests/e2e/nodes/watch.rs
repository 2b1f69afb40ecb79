//! Changes that the property watch never reports.

use testbed::*;

use crate::support::*;

#[tokio::test]
async fn a_vm_that_is_destroyed_before_the_watch_first_shows_it_is_seen_to_go() {
    let (cluster, vcenter) = bed().await;
    let settled = join(&cluster, &vcenter, worker(1)).await;
    let controller = controller(&cluster, vcenter.ini()).start().await;
    cluster.wait_until_all_initialized().await;
    vcenter.wait_for_requests("ModifyListView", 1).await;
    let held = vcenter.add_rule(Rule::on("WaitForUpdatesEx").hang());
    vcenter.set_guest(&settled, Guest::with_ip("wrk-1", "192.0.2.101")).await;
    eventually("the watch's next wait", async || vcenter.rule_hits(held), |hits| *hits > 0).await;

    let added = vcenter.add_rule(Rule::on("ModifyListView").rewrite(|_, _| ()));
    let brief = join(&cluster, &vcenter, worker(2)).await;
    eventually("the addition", async || vcenter.rule_hits(added), |hits| *hits > 0).await;
    vcenter.destroy(&brief).await;
    // An object that enters and leaves between two replies is in neither.
    let id = format!(">{}</obj>", brief.reference.id);
    vcenter.add_rule(
        Rule::on("WaitForUpdatesEx")
            .rewrite(move |_, reply| reply.body = reply.body.replace(&id, ">vm-0</obj>")),
    );
    vcenter.remove_rule(held);
    wait_for_metric(&controller, "vsphere_nodes", &[("vm", "absent")], 1.0).await;
    assert_eq!(vcenter.count("CreateFilter"), 1);
}
