//! The status page, in headless Chromium.

use axum::http::StatusCode;
use axum::routing::get;
use axum::{Json, Router};
use serde_json::{Value, json};
use testbed::*;
use tokio::net::TcpListener;
use tokio::sync::watch;

use super::status_report::wait_for_field;
use crate::support::*;

const NODE_NAMES: &str = "#nodes tbody th";
const NODE_RANGE: &str = "#nodes .pager p";

async fn open(controller: &Controller) -> Browser {
    Browser::open(&format!("http://{}/", controller.http_address().await)).await
}

/// Serves the controller's page under a prefix, as a proxy would, but with reports of the test's own.
async fn open_behind_proxy(
    controller: &Controller,
    report: watch::Receiver<Result<Value, StatusCode>>,
) -> Browser {
    let upstream = controller.http_address().await;
    let client =
        reqwest::Client::builder().no_proxy().redirect(reqwest::redirect::Policy::none()).build().unwrap();
    let forward = move |uri: axum::http::Uri| async move {
        let reply = client.get(format!("http://{upstream}{uri}")).send().await.unwrap();
        (reply.status(), reply.headers().clone(), reply.bytes().await.unwrap())
    };
    let own_report = move || std::future::ready(report.borrow().clone().map(Json));
    let proxied = Router::new().route("/status.json", get(own_report)).fallback(forward);
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}/pods/one/proxy/", listener.local_addr().unwrap());
    tokio::spawn(axum::serve(listener, Router::new().nest_service("/pods/one/proxy", proxied)).into_future());
    Browser::open(&url).await
}

#[tokio::test]
async fn problems_come_first_and_clear_without_a_reload() {
    let (bed, driver) = &VolumeBed::with_nodes([storage_worker(1)]).await;
    let silent = join(&bed.cluster, &bed.vcenter, VmSpec::named("wrk-2")).await;
    let browser = open(&driver.process).await;
    browser.wait_for_texts("h1", &["1 Node needs attention"]).await;
    assert_eq!(browser.texts(NODE_NAMES).await, ["wrk-2", "wrk-1"]);
    browser.wait_for_mention("#nodes .problem", "VMware Tools").await;
    assert_eq!(browser.texts("#vcenters .badge, #replica .badge").await, ["Sole replica", "Watching"]);

    bed.vcenter.set_guest(&silent, Guest::with_ip("wrk-2", "192.0.2.2")).await;
    let disk = bed.disk("data").await;
    driver.attach(&disk, &bed.vms[0]).await.unwrap();
    browser.wait_for_texts("h1", &["All is well"]).await;
    assert_eq!(browser.texts(NODE_NAMES).await, ["wrk-1", "wrk-2"]);
    browser
        .wait_for_texts(
            "#volumes tbody :is(th, [data-label=Node], [data-label=Size])",
            &[&disk, "wrk-1", "1 GiB"],
        )
        .await;
    assert_eq!(browser.complaints().await, [""; 0]);
}

#[tokio::test]
async fn the_diagram_has_a_place_for_every_actor_and_shows_work_in_flight() {
    let (cluster, vcenter) = bed().await;
    let controller = controller(&cluster, vcenter.ini()).start().await;
    let report = wait_for_field(&controller, "/vcenters/0/state", "watching").await;
    let browser = open(&controller).await;
    browser.resize(1400, 900).await;
    let in_flight = "[data-name=SearchWorker] dl div:nth-child(2) dd";
    browser.wait_for_texts(in_flight, &["0"]).await;
    let placed = browser.texts(".actor:not([style*=auto]) h3").await;
    for mailbox in report["actors"].as_array().unwrap() {
        assert!(placed.iter().any(|name| mailbox["actor"] == *name), "{mailbox} is not among {placed:?}");
    }

    let stall = vcenter.add_rule(Rule::on("FindAllByUuid").hang());
    join(&cluster, &vcenter, worker(1)).await;
    browser.wait_for_texts(in_flight, &["1"]).await;
    browser.wait_for_mention("[data-name=SearchWorker].active dl div:nth-child(3) dd", "s").await;
    vcenter.remove_rule(stall);
    browser.wait_for_texts(in_flight, &["0"]).await;
}

#[tokio::test]
async fn names_from_vcenter_stay_text_and_fit_a_phone() {
    let (cluster, vcenter) = bed().await;
    let name = format!("<img src=x onerror=document.title=1><u>&amp;{}", "w".repeat(35));
    let vm = join(&cluster, &vcenter, VmSpec::named("wrk-1")).await;
    vcenter.rename(&vm.reference, &name).await;
    let controller = controller(&cluster, vcenter.ini()).start().await;
    let browser = open(&controller).await;
    browser.resize(360, 740).await;

    browser.wait_for_texts("#nodes [data-label=VM]", &[&name]).await;
    browser.wait_for_mention("#nodes .problem", &name).await;
    assert_eq!(browser.evaluate("document.querySelectorAll('main img, main u').length").await, 0);
    assert_eq!(browser.evaluate("document.documentElement.scrollWidth <= innerWidth").await, true);
    assert_eq!(browser.complaints().await, [""; 0]);
    let markup_is_refused = "try { document.body.innerHTML = '<u>'; false } catch { true }";
    assert_eq!(browser.evaluate(markup_is_refused).await, true);
}

#[tokio::test]
async fn five_thousand_nodes_are_paged_and_searched_by_keyboard_behind_a_proxy() {
    let (cluster, vcenter) = bed().await;
    join(&cluster, &vcenter, worker(1)).await;
    cluster.register(TestNode::named("no-vm")).await;
    let controller = controller(&cluster, vcenter.ini()).start().await;
    wait_for_field(&controller, "/nodes/1/state", "synced").await;
    let mut report = wait_for_field(&controller, "/nodes/0/state", "stuck").await;
    let nodes = report["nodes"].as_array_mut().unwrap();
    let template = nodes.pop().unwrap();
    nodes.extend((1..5000).map(|number| {
        let mut node = template.clone();
        node["name"] = json!(format!("node{number:04}"));
        node
    }));
    let (reports, served) = watch::channel(Ok(report));
    let browser = open_behind_proxy(&controller, served).await;
    browser.wait_for_texts(NODE_RANGE, &["1–25 of 5,000"]).await;
    assert_eq!(browser.texts(NODE_NAMES).await.len(), 25);

    browser.press("/NODE4999").await;
    browser.wait_for_texts(NODE_NAMES, &["node4999"]).await;
    browser.press("\x08\x08\t\t\r").await;
    browser.wait_for_texts(NODE_RANGE, &["26–50 of 100"]).await;

    reports.send_modify(|report| report.as_mut().unwrap()["role"] = json!("leader"));
    browser.wait_for_texts("#replica .badge", &["Leader"]).await;
    browser.press("\r").await;
    browser.wait_for_texts(NODE_RANGE, &["51–75 of 100"]).await;

    browser.evaluate("document.querySelector('#totals a').focus()").await;
    browser.press("\r").await;
    browser.wait_for_texts(NODE_NAMES, &["no-vm"]).await;
    assert_eq!(browser.complaints().await, [""; 0]);

    _ = reports.send_replace(Err(StatusCode::BAD_GATEWAY));
    browser.wait_for_mention("[role=alert]", "HTTP 502").await;
}

#[tokio::test]
async fn lost_contact_is_announced_beside_the_last_report_until_contact_is_back() {
    let (cluster, vcenter) = bed().await;
    join(&cluster, &vcenter, worker(1)).await;
    let controller = controller(&cluster, vcenter.ini()).start().await;
    let browser = open(&controller).await;
    browser.wait_for_texts(NODE_NAMES, &["wrk-1"]).await;

    controller.signal(Signal::SIGSTOP);
    browser
        .wait_for_mention("[role=alert]", "Lost contact with the controller: it does not answer in time")
        .await;
    assert_eq!(browser.texts("#contact, #nodes tbody th").await, ["No contact", "wrk-1"]);
    controller.signal(Signal::SIGCONT);
    browser.wait_for_texts("#contact, [role=alert]", &["Live", ""]).await;

    controller.terminate().await;
    browser.wait_for_mention("[role=alert]", "it cannot be reached. What you see is from").await;
}
