//! The page on reports that a test has edited, for states that take too long or too much to bring about.

use axum::http::StatusCode;
use axum::routing::get;
use axum::{Json, Router};
use serde_json::{Value, json};
use testbed::*;
use tokio::net::TcpListener;
use tokio::sync::watch;

use super::NODE_NAMES;
use crate::process::status_report::wait_for_field;
use crate::support::*;

const NODE_RANGE: &str = "#nodes .pager p";
const HIDDEN_UUID: &str = "42230000-5be1-7d40-9f26-0c81d3e5b701";

type Reports = watch::Sender<Result<Value, StatusCode>>;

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

fn edit(reports: &Reports, change: impl FnOnce(&mut Value)) {
    reports.send_modify(|report| change(report.as_mut().unwrap()));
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

    edit(&reports, |report| report["role"] = json!("leader"));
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
async fn what_is_sought_and_what_is_wrong_come_into_sight() {
    let (cluster, vcenter) = bed().await;
    join(&cluster, &vcenter, worker(1)).await;
    let controller = controller(&cluster, vcenter.ini()).start().await;
    let mut report = wait_for_field(&controller, "/nodes/0/state", "synced").await;
    report["nodes"] = Value::from_iter((1..=30).map(|number| {
        let mut node = report["nodes"][0].clone();
        node["name"] = json!(format!("node{number:02}"));
        node["vm"]["vcenter"] = json!("east");
        node["vm"]["uuid"] =
            json!(if number == 7 { HIDDEN_UUID.into() } else { HIDDEN_UUID.replace('b', "c") });
        node
    }));
    let (reports, served) = watch::channel(Ok(report));
    let browser = open_behind_proxy(&controller, served).await;
    browser.resize(1280, 800).await;
    browser.wait_for_texts("h1", &["All is well"]).await;

    a_backlog_shows_only_while_it_lasts(&browser, &reports).await;
    a_silent_vcenter_turns_amber(&browser, &reports).await;
    links_and_keys_scroll_to_their_section(&browser).await;
    a_search_goes_by_what_is_visible(&browser).await;
    assert_eq!(browser.complaints().await, [""; 0]);
    the_banner_leaves_the_first_row_free_on_a_phone(&browser, &reports).await;
}

async fn a_backlog_shows_only_while_it_lasts(browser: &Browser, reports: &Reports) {
    let registry = |depth: u32, messages: u32, waited: u32| {
        let actors = json!([{
            "actor": "NodeRegistry", "name": "", "depth": depth, "inFlight": 0, "messages": messages,
            "waitSeconds": waited,
        }]);
        edit(reports, |report| report["actors"] = actors);
    };
    registry(149, 1000, 0);
    browser.wait_for_texts("h1.warn, .strained h3", &["The controller is behind", "NodeRegistry"]).await;
    browser
        .wait_for_mention("#alarms li", "149 messages are queued, with the longest queue at NodeRegistry")
        .await;

    registry(0, 1149, 9000);
    browser.wait_for_texts("h1, #alarms li, .strained h3", &["All is well"]).await;
    browser.reload_at("").await;
    browser.wait_for_texts("h1, .strained h3, .actor dd", &["All is well", "0", "0", "–"]).await;
}

async fn a_silent_vcenter_turns_amber(browser: &Browser, reports: &Reports) {
    edit(reports, |report| {
        report["vcenters"][0]["secondsSinceAnswer"] = json!(57);
        report["vcenters"][0]["isAnswerOverdue"] = json!(true);
    });
    let shown = ["1 vCenter does not answer", "No answer", "Last answered 57 s ago"];
    browser.wait_for_texts("h1.warn, #vcenters :is(.badge.warn, .answer)", &shown).await;
    browser.wait_for_mention("#alarms .warn", "It last answered 57 s ago").await;
}

async fn links_and_keys_scroll_to_their_section(browser: &Browser) {
    assert!(!browser.is_in_sight("#volumes h2").await);
    browser.reload_at("#volumes").await;
    browser.wait_for_sight_of("#volumes h2").await;

    browser.evaluate("scrollTo(0, document.body.scrollHeight)").await;
    browser.press("/node").await;
    for part in ["[type=search]", "tbody:nth-of-type(1)", "tbody:nth-of-type(12)"] {
        browser.wait_for_sight_of(&format!("#nodes {part}")).await;
    }
}

async fn a_search_goes_by_what_is_visible(browser: &Browser) {
    let search = async |text: &str| {
        browser.evaluate("document.querySelector('#nodes [type=search]').select()").await;
        browser.press(text).await;
    };
    for (text, found) in [("23", "node23"), (&HIDDEN_UUID.to_uppercase(), "node07")] {
        search(text).await;
        browser.wait_for_texts(NODE_NAMES, &[found]).await;
    }
    browser.evaluate("document.querySelector('#totals a').click()").await;
    search("node23").await;
    let filtered = "No Node with a problem matches “node23”. Turn off “Problems only” to include the others.";
    browser.wait_for_texts(NODE_RANGE, &[filtered]).await;
}

async fn the_banner_leaves_the_first_row_free_on_a_phone(browser: &Browser, reports: &Reports) {
    browser.resize(360, 740).await;
    browser.reload_at("").await;
    browser.wait_for_texts(NODE_RANGE, &["1–25 of 30"]).await;
    _ = reports.send_replace(Err(StatusCode::BAD_GATEWAY));
    browser.wait_for_mention("[role=alert]", "HTTP 502").await;
    browser.evaluate("document.querySelector('nav [href=\"#nodes\"]').click()").await;
    for selector in ["#nodes h2", "#nodes tbody", "[role=alert]"] {
        browser.wait_for_sight_of(selector).await;
    }
}
