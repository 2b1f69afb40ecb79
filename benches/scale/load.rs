//! What the rest of the process suffers while one of its doors is abused.

use std::time::{Duration, Instant};

use futures::future::join_all;
use testbed::csi::proto::{CreateVolumeRequest, Topology, TopologyRequirement};
use testbed::*;
use tokio::io::AsyncWriteExt;
use tokio::net::TcpStream;

use crate::meter::Meter;
use crate::support::{Driver, VolumeBed, claim, storage_worker};

const HEADER_BYTES: usize = 60_000;
/// Just under the limit on a reply's elements.
const NESTED_ELEMENTS: usize = 990_000;
const NESTING: usize = 50;

pub async fn measure() {
    let (bed, driver) = &VolumeBed::with_nodes([storage_worker(1)]).await;
    let address = driver.process.http_address().await;
    let create = async |name: &str| drop(driver.create(claim(name, &[])).await.unwrap());

    row(bed, driver, "1,100 silent clients, and a create", async {
        let _silent = join_all((0..1100).map(|_| TcpStream::connect(address))).await;
        create("among-silent").await;
    })
    .await;
    row(bed, driver, "900 unfinished headers, and a create", async {
        let header = format!("GET /healthz HTTP/1.1\r\nPadding: {}", "x".repeat(HEADER_BYTES));
        let mut unfinished = Vec::new();
        for _ in 0..900 {
            let mut client = TcpStream::connect(address).await.unwrap();
            _ = client.write_all(header.as_bytes()).await;
            unfinished.push(client);
        }
        create("among-headers").await;
    })
    .await;
    let zone = |number: u32| Topology {
        segments: [("topology.kubernetes.io/zone".into(), number.to_string())].into(),
    };
    let zones = TopologyRequirement { requisite: (0..50_000).map(zone).collect(), preferred: Vec::new() };
    let request = CreateVolumeRequest { accessibility_requirements: Some(zones), ..claim("wide", &[]) };
    row(bed, driver, "A create with 50,000 topologies", async {
        drop(driver.create(request).await.unwrap_err())
    })
    .await;

    let nested = ("<a>".repeat(NESTING) + &"</a>".repeat(NESTING)).repeat(NESTED_ELEMENTS / NESTING);
    let rule = bed.vcenter.add_rule(Rule::on("QueryVirtualDiskUuid").times(1).reply(Reply::soap(&nested)));
    row(bed, driver, "A reply of 7 MB of nested elements", async {
        drop(driver.create(claim("nested", &[])).await)
    })
    .await;
    assert_eq!(bed.vcenter.rule_hits(rule), 1);
}

/// The row's time is that of the slowest answer of `/healthz` meanwhile.
async fn row(bed: &VolumeBed, driver: &Driver, what: &str, load: impl Future<Output = ()>) {
    let (meter, mut slowest) = (Meter::on(&driver.process, &bed.cluster, &bed.vcenter), Duration::ZERO);
    let probe = async {
        loop {
            let started = Instant::now();
            // A new connection, as the kubelet makes for each probe.
            let mut client = TcpStream::connect(driver.process.http_address().await).await.unwrap();
            client.write_all(b"GET /healthz HTTP/1.0\r\n\r\n").await.unwrap();
            client.readable().await.unwrap();
            slowest = slowest.max(started.elapsed());
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
    };
    tokio::select! {
        () = load => {}
        () = probe => {}
    }
    meter.print(what, "vsphere-provider", slowest, &driver.process);
}
