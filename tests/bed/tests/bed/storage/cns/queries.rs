//! What CNS answers, and how it can be wrong.

use testbed::CnsVolumeSpec;

use super::{Cns, wrapped};

impl Cns {
    async fn ids(&self, filter: &str) -> Vec<String> {
        self.call("CnsQueryAllVolume", &format!("<filter>{filter}</filter><selection/>")).await.0.values("id")
    }
}

#[tokio::test]
async fn a_query_comes_in_pages_of_100() {
    let cns = Cns::start().await;
    let mut all = Vec::new();
    for _ in 0..101 {
        all.push(cns.volume().await);
    }
    let first = cns.call("CnsQueryVolume", "<filter/>").await;
    assert_eq!(["offset", "limit", "totalRecords"].map(|field| first.value(field)), ["100", "100", "101"]);
    let rest = "<filter><cursor><offset>100</offset><limit>100</limit></cursor></filter>";
    let second = cns.run("CnsQueryAsync", rest).await;
    assert_eq!([first.0.values("backingDiskId"), second.0.values("backingDiskId")].concat(), all);
    assert_eq!(cns.ids("").await, all);
}

#[tokio::test]
async fn a_query_filters_and_gives_only_the_selected_fields() {
    let cns = Cns::start().await;
    let ours = cns.volume().await;
    let foreign = CnsVolumeSpec::block("foreign", &cns.datastore).cluster_id("cluster-2");
    let foreign = cns.vcenter.create_cns_volume(foreign).await.id;
    assert_eq!(cns.ids("<names>pvc</names>").await, [ours.as_str()]);
    assert_eq!(cns.ids("<containerClusterIds>cluster-2</containerClusterIds>").await, [foreign]);
    assert_eq!(cns.ids(&(wrapped("volumeIds", "absent") + &wrapped("volumeIds", &ours))).await, [ours]);

    let fields = "<filter><names>pvc</names></filter><selection><names>DATASTORE_URL</names></selection>";
    let reply = cns.call("CnsQueryAllVolume", fields).await.0;
    assert_eq!(reply.values("datastoreUrl"), [cns.datastore.url()]);
    assert_eq!(["name", "metadata", "capacityInMb"].map(|field| reply.values(field).len()), [0; 3]);
}

#[tokio::test]
async fn cns_lags_forgets_and_learns_of_moves_late() {
    let cns = Cns::start().await;
    let vcenter = &cns.vcenter;
    vcenter.set_cns_lag(true).await;
    let [moved, forgotten, deleted] = [cns.volume().await, cns.volume().await, cns.volume().await];
    assert_eq!(cns.ids("").await, [""; 0]);
    vcenter.set_cns_lag(false).await;

    let target = vcenter.create_datastore("target".into()).await;
    assert_eq!(
        vcenter.move_fcd(&moved, "[target] worker/worker_1.vmdk").await.path,
        "[target] worker/worker_1.vmdk"
    );
    vcenter.cns_forget(&forgotten).await;
    vcenter.delete_fcd(&deleted).await;
    let urls = async || cns.call("CnsQueryVolume", "<filter/>").await.0.values("datastoreUrl");
    assert_eq!(urls().await, [cns.datastore.url(); 2]);
    vcenter.sync_cns().await;
    assert_eq!(urls().await, [target.url()]);
}
