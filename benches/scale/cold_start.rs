//! Times the initialisation of a whole cluster by the API server's audit log, which costs it nothing.

use std::collections::HashSet;
use std::time::Duration;

use futures::{StreamExt, stream};
use k8s_openapi::jiff::Timestamp;
use kube::api::{Patch, PatchParams};
use kube::core::Request;
use serde_json::json;
use testbed::*;

use crate::estate::{Estate, address};
use crate::meter::in_words;

const PATIENCE: Duration = Duration::from_secs(3600);
const FLOOR_WIDTH: usize = 16;

/// From `started` until both the spec and the status of every Node have been written.
pub async fn time_until_written(audit: &mut AuditTail, nodes: usize, started: Timestamp) -> Duration {
    let (mut written, mut read, mut last) = (HashSet::new(), 0, started);
    let count_writes = async || {
        let calls = audit.calls();
        for call in calls[read..].iter().filter(|call| call.is_node_write() && call.status == 200) {
            if written.insert((call.name.clone(), call.resource.clone())) {
                last = call.answered_at;
            }
        }
        read = calls.len();
        written.len()
    };
    eventually_within(PATIENCE, "two writes to every Node", count_writes, |count| *count == 2 * nodes).await;
    last.duration_since(started).unsigned_abs()
}

/// The least that any controller must do: two bare patches a Node, whose replies are not even parsed.
pub async fn floor(estate: &Estate) -> Duration {
    let cluster = estate.cluster().await;
    let client = &Cluster::client_for(cluster.controller_kubeconfig()).await;
    let (mut audit, started) = (cluster.follow_controller_calls(), Timestamp::now());
    let initialise = async |(number, vm): (usize, &Vm)| {
        let (nodes, options) = (Request::new("/api/v1/nodes"), PatchParams::default());
        let status =
            json!({ "status": { "addresses": [{ "type": "InternalIP", "address": address(number) }] } });
        let spec = json!({ "spec": { "providerID": vm.provider_id(), "taints": null } });
        for request in [
            nodes.patch_subresource("status", &vm.name, &options, &Patch::Merge(status)),
            nodes.patch(&vm.name, &options, &Patch::Merge(spec)),
        ] {
            client.request_text(request.unwrap()).await.unwrap();
        }
    };
    let patching = stream::iter(estate.vms.iter().enumerate()).for_each_concurrent(FLOOR_WIDTH, initialise);
    let ((), time) = tokio::join!(patching, time_until_written(&mut audit, estate.vms.len(), started));
    println!("| Cold start | floor | {} | | | {} | | | |", in_words(time), 2 * estate.vms.len());
    time
}
