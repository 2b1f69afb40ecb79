//! The cluster id and its ConfigMap.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::Duration;

use futures::future::join_all;
use k8s_openapi::api::core::v1::ConfigMap;
use kube::Api;
use kube::api::{DeleteParams, Patch, PatchParams};
use serde_json::json;
use testbed::*;
use vsphere_provider::{Error, Provider};

use crate::support::*;

const NAME: &str = "ingress-uid";

fn config_maps(cluster: &Cluster) -> Api<ConfigMap> {
    Api::namespaced(cluster.client(), "kube-system")
}

async fn stored(cluster: &Cluster) -> Option<BTreeMap<String, String>> {
    config_maps(cluster).get_opt(NAME).await.unwrap()?.data
}

async fn wait_until_stored(cluster: &Cluster) -> BTreeMap<String, String> {
    eventually("the ConfigMap", async || stored(cluster).await, Option::is_some).await.unwrap()
}

async fn store(cluster: &Cluster, uid: &str, provider_uid: &str) {
    let manifest = json!({ "apiVersion": "v1", "kind": "ConfigMap", "metadata": { "name": NAME },
        "data": { "uid": uid, "provider-uid": provider_uid } });
    config_maps(cluster)
        .patch(NAME, &PatchParams::apply("test").force(), &Patch::Apply(manifest))
        .await
        .unwrap();
}

async fn grant_access(cluster: &Cluster) {
    cluster.grant("", "configmaps", &["list", "watch", "create"]).await;
}

async fn library(vcenter: &VCenter, kubeconfig: &Path) -> Provider {
    Provider::connect_to_cluster(vcenter.ini().parse().unwrap(), Some(kubeconfig)).await.unwrap()
}

async fn wait_for_id(provider: &Provider, id: &str) {
    eventually(id, async || provider.cluster_id().await, |seen| seen.as_deref() == Ok(id)).await.unwrap();
}

fn calls(cluster: &Cluster) -> Vec<ApiCall> {
    cluster.controller_calls().into_iter().filter(|call| call.name == NAME).collect()
}

#[tokio::test]
async fn nothing_is_written_until_asked_and_then_racing_replicas_agree() {
    let (cluster, vcenter) = bed().await;
    grant_access(&cluster).await;
    let replicas = join_all((0..4).map(|_| library(&vcenter, cluster.controller_kubeconfig()))).await;
    consistently(Duration::from_millis(500), "no call", async || calls(&cluster), Vec::is_empty).await;

    let ids = join_all(replicas.iter().map(Provider::cluster_id)).await;
    let data = stored(&cluster).await.unwrap();
    let id = &data["uid"];
    assert!(id.len() == 16 && id.bytes().all(|byte| byte.is_ascii_hexdigit()), "{id}");
    assert_eq!(&data["provider-uid"], id);
    assert_eq!(ids, vec![Ok(id.clone()); 4]);
    assert_eq!(replicas[0].federation_id().await, Ok(None));
}

#[tokio::test]
async fn the_controller_creates_the_id_logs_edits_and_writes_a_deleted_one_back() {
    let (cluster, vcenter) = bed().await;
    grant_access(&cluster).await;
    let controller = controller(&cluster, vcenter.ini()).start().await;
    let first = wait_until_stored(&cluster).await;

    store(&cluster, "coast", "east").await;
    let line = controller.wait_for_log("the cluster id was edited").await;
    assert!(line.contains("east") && line.contains(&first["uid"]), "{line}");
    store(&cluster, "coast", "../east").await;
    controller.wait_for_log("keeping the last good cluster id").await;

    config_maps(&cluster).delete(NAME, &DeleteParams::default()).await.unwrap();
    let restored = wait_until_stored(&cluster).await;
    assert_eq!([&restored["uid"], &restored["provider-uid"]], ["coast", "east"]);
}

#[tokio::test]
async fn an_unusable_id_is_an_error_until_it_is_corrected() {
    let (cluster, vcenter) = bed().await;
    grant_access(&cluster).await;
    store(&cluster, "coast", "east/1").await;
    let provider = library(&vcenter, cluster.controller_kubeconfig()).await;
    let error = provider.cluster_id().await.unwrap_err().to_string();
    assert!(
        error.contains("kube-system/ingress-uid: its `provider-uid` cannot be part of a file name"),
        "{error}"
    );

    store(&cluster, "coast", "east-1").await;
    wait_for_id(&provider, "east-1").await;
    assert_eq!(provider.federation_id().await, Ok(Some("coast".into())));
    assert!(!calls(&cluster).iter().any(ApiCall::is_write));
}

#[tokio::test]
async fn under_upstreams_rbac_the_controller_asks_once_warns_once_and_carries_on() {
    let (cluster, vcenter) = bed().await;
    join(&cluster, &vcenter, worker(1)).await;
    let controller = controller(&cluster, vcenter.ini()).start().await;
    controller.wait_for_log("there is no cluster id").await;
    cluster.wait_until_all_initialized().await;

    let counts =
        async || (calls(&cluster).len(), controller.logs().matches("there is no cluster id").count());
    consistently(Duration::from_secs(2), "one request and one warning", counts, |seen| *seen == (1, 1)).await;
}

#[tokio::test]
async fn access_that_is_granted_later_serves_the_next_call() {
    let (cluster, vcenter) = bed().await;
    let provider = library(&vcenter, cluster.controller_kubeconfig()).await;
    for verbs in [&["list", "watch"][..], &["create"]] {
        let refused = provider.cluster_id().await;
        assert!(matches!(&refused, Err(Error::Cluster(why)) if why.contains("forbidden")), "{refused:?}");
        cluster.grant("", "configmaps", verbs).await;
    }
    assert_eq!(provider.cluster_id().await.unwrap(), stored(&cluster).await.unwrap()["uid"]);
}

#[tokio::test]
async fn an_outage_delays_the_first_id_and_never_takes_a_known_one_away() {
    let (cluster, vcenter) = bed().await;
    grant_access(&cluster).await;
    store(&cluster, "east", "east").await;
    let route = cluster.relay();
    let provider = library(&vcenter, route.kubeconfig()).await;
    route.reset().await;
    assert!(matches!(provider.cluster_id().await, Err(Error::Cluster(_))));
    route.restore();
    wait_for_id(&provider, "east").await;

    route.reset().await;
    store(&cluster, "west", "west").await;
    let id = async || provider.cluster_id().await;
    consistently(Duration::from_secs(1), "the known id", id, |id| id.as_deref() == Ok("east")).await;
    route.restore();
    wait_for_id(&provider, "west").await;
}

#[tokio::test]
async fn without_a_cluster_there_is_no_id() {
    let vcenter = VCenter::start().await;
    let error = provider(&vcenter.ini()).await.cluster_id().await.unwrap_err();
    assert!(error.to_string().contains("connect_to_cluster"), "{error}");
}
