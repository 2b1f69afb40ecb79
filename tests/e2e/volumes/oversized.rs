//! Requests that are far larger than a sidecar's, or whose text would forge a line of the log.

use testbed::csi::proto::{CreateVolumeRequest, Topology, TopologyRequirement};
use testbed::*;
use tonic::Code;

use crate::support::*;

#[tokio::test]
async fn an_oversized_request_is_refused_with_its_limit_and_a_callers_text_stays_on_its_line() {
    let (_bed, driver) = VolumeBed::with_nodes([storage_worker(1)]).await;
    let huge = "x".repeat(3 << 20);
    for parameter in [("datastore", &*huge), (&*huge, "red")] {
        let refusal = driver.create(claim("huge", &[parameter])).await;
        assert_refused(refusal, Code::InvalidArgument, &["longer than 4096 bytes"]);
    }
    assert_refused(
        driver.create(claim(&huge, &[])).await,
        Code::InvalidArgument,
        &["name is longer than 4096 bytes"],
    );
    let zone = |number: u32| Topology {
        segments: [("topology.kubernetes.io/zone".into(), number.to_string())].into(),
    };
    let zones = TopologyRequirement { requisite: (0..50_000).map(zone).collect(), preferred: Vec::new() };
    let request = CreateVolumeRequest { accessibility_requirements: Some(zones), ..claim("wide", &[]) };
    assert_refused(driver.create(request).await, Code::InvalidArgument, &["over 1000 topologies"]);

    driver.create(claim("forger", &[("datastoreurl", "none\nERROR forged")])).await.unwrap_err();
    driver.create(claim(&"\u{1}".repeat(4000), &[("datastore", "none")])).await.unwrap_err();
    let logs = async || driver.process.logs();
    let log = eventually("the last refusal", logs, |log| log.contains("more bytes)")).await;
    assert!(log.contains(r"none\nERROR forged") && !log.contains("\nERROR forged"), "{log}");
}

#[tokio::test]
async fn a_guests_host_name_stays_on_its_line() {
    let (cluster, vcenter) = bed().await;
    let controller = controller(&cluster, vcenter.ini()).flag("--v=4").start().await;
    join(&cluster, &vcenter, worker(1).guest(Guest::with_ip("wrk-1\nforged", "192.0.2.1"))).await;
    controller.wait_for_log("forged").await;
    assert!(!controller.logs().contains("\nforged"), "{}", controller.logs());
}

#[tokio::test]
async fn a_long_host_name_is_cut_in_either_format_of_the_log() {
    for format in ["text", "json"] {
        let (cluster, vcenter) = bed().await;
        let command = controller(&cluster, vcenter.ini()).flag(format!("--logging-format={format}"));
        let controller = command.flag("--v=4").start().await;
        join(&cluster, &vcenter, worker(1).guest(Guest::with_ip(&"a".repeat(50_000), "192.0.2.1"))).await;
        controller.wait_for_log(" more bytes)").await;
        for line in controller.logs().lines() {
            assert!(line.len() < 20_000, "{format}: a line has {} bytes", line.len());
            assert!(format == "text" || serde_json::from_str::<serde_json::Value>(line).is_ok(), "{line}");
        }
    }
}
