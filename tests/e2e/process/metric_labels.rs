//! The labels that dashboards and alerts select actors and messages by. They are part of our interface.

use std::collections::BTreeSet;

use testbed::*;

use crate::support::*;

const RELEASED: &[(&str, &[&str])] = &[
    ("CacheActor", &["Recall"]),
    ("ClusterIdActor", &["GetIds"]),
    ("CredentialActor", &["Reconfigure", "Subscribe"]),
    ("DiscoveryCoordinator", &["Discover"]),
    ("DiskQueueActor", &["Submit"]),
    (
        "NodeRegistry",
        &[
            "GetCensus",
            "GetNode",
            "GetNodes",
            "GetUninitialised",
            "GetWatches",
            "NodeUpdate",
            "Prove",
            "Subscribe",
            "TakeChanged",
            "WatchReport",
        ],
    ),
    ("OperationActor", &["Lock"]),
    ("SearchWorker", &["Search"]),
    ("TaskActor", &["Await", "GetOwn"]),
    ("VcSessionActor", &["Adopt", "Follow"]),
    ("VolumeMapActor", &["GetSnapshot", "GetTrail", "Note", "WatchReport"]),
    ("ZoneActor", &["ZonesOfVms"]),
];

fn label<'a>(line: &'a str, name: &str) -> Option<&'a str> {
    line.split_once(&format!("{name}=\""))?.1.split('"').next()
}

#[tokio::test]
async fn actors_and_messages_keep_their_released_labels() {
    let builder = VolumeBed::builder().datastore("blue").zone("DC0_C0", "a");
    let builder = builder.nodes([1, 2].map(storage_worker)).flag("--node-deletion-grace=0s");
    let (bed, driver) = builder.start_with_driver().await;
    let handle = driver.create(claim("pvc-1", &[])).await.unwrap().volume_id;
    driver.attach(&handle, &bed.vms[0]).await.unwrap();
    driver.detach(&handle, &bed.vms[1]).await.unwrap();
    bed.cluster.set_ready("wrk-2", false).await;
    bed.vcenter.destroy(&bed.vms[1]).await;
    eventually("the Node's deletion", async || bed.cluster.node("wrk-2").await, Option::is_none).await;
    assert!(driver.process.is_healthy().await);

    let page = driver.process.metrics().await.text;
    let series = page.lines().filter(|line| line.starts_with("vsphere_actor_wait_seconds_count"));
    let seen =
        BTreeSet::from_iter(series.filter_map(|line| label(line, "actor").zip(label(line, "message"))));
    let released =
        RELEASED.iter().flat_map(|(actor, messages)| messages.iter().map(|message| (*actor, *message)));
    let missing = Vec::from_iter(released.filter(|pair| !seen.contains(pair)));
    assert!(missing.is_empty(), "{missing:?} are not among {seen:?}");
}
