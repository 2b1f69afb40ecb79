//! The page on a controller's own reports.

use testbed::*;

use super::{NODE_NAMES, open};
use crate::process::status_report::wait_for_field;
use crate::support::*;

#[tokio::test]
async fn problems_come_first_and_clear_without_a_reload() {
    let (bed, driver) = &VolumeBed::with_nodes([storage_worker(1)]).await;
    let silent = join(&bed.cluster, &bed.vcenter, VmSpec::named("wrk-2")).await;
    let browser = open(&driver.process).await;
    browser.wait_for_texts("h1", &["1 Node needs attention"]).await;
    assert_eq!(browser.texts(NODE_NAMES).await, ["wrk-2", "wrk-1"]);
    browser.wait_for_mention("#nodes .problem", "VMware Tools").await;
    let sections = ["Nodes", "Attached volumes", "Running operations", "vCenters", "Actors"];
    assert_eq!(browser.texts("h2").await, sections);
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

#[tokio::test]
async fn a_claims_name_finds_its_disk_of_either_kind() {
    let builder = VolumeBed::builder().cns().datastore("blue").node(storage_worker(1));
    let (bed, driver) = builder.start_with_driver().await;
    let (path, id) = (bed.disk("data").await, driver.create(claim("pvc-1", &[])).await.unwrap().volume_id);
    for (pv, handle, claim, phase) in [
        ("earlier", &path, "shop/forgotten", "Released"),
        ("path", &path, "shop/orders", "Bound"),
        ("cns", &id, "shop/invoices", "Bound"),
    ] {
        bed.cluster.create_csi_pv(pv, DRIVER, handle).await;
        bed.cluster.set_claim(pv, claim, phase).await;
        driver.attach(handle, &bed.vms[0]).await.unwrap();
    }
    let browser = open(&driver.process).await;
    browser.wait_for_texts("#volumes .pager p", &["1–2 of 2"]).await;

    for (search, claim, disk) in [("orders", "shop/orders", &path), ("invoices", "shop/invoices", &id)] {
        browser.evaluate("document.querySelector('#volumes [type=search]').select()").await;
        browser.press(search).await;
        browser.wait_for_texts("#volumes [data-label=Claim]", &[claim]).await;
        browser.wait_for_mention("#volumes tbody th", disk).await;
    }
    browser.press("!").await;
    browser.wait_for_texts("#volumes .pager p", &["No attached volume matches “invoices!”."]).await;
    assert_eq!(browser.complaints().await, [""; 0]);
}

#[tokio::test]
async fn a_countdown_keeps_a_selection_and_each_outage_shows_its_age_or_its_remedy() {
    let (cluster, vcenter) = bed().await;
    join(&cluster, &vcenter, worker(1)).await;
    let (route, gone) = (cluster.relay(), join(&cluster, &vcenter, worker(2)).await);
    let command = Controller::command(BINARY, route.kubeconfig(), vcenter.ini());
    let controller = command.flag("--leader-elect=false").flag("--node-deletion-grace=1h").start().await;
    wait_for_ip(&cluster, "wrk-2", "192.0.2.2").await;
    cluster.set_ready("wrk-2", false).await;
    vcenter.destroy(&gone).await;
    let browser = open(&controller).await;
    browser.wait_for_mention("#nodes .problem", "due for deletion in 59m").await;

    // The selection runs from the Node's name into the text that counts down.
    let select = "getSelection().setBaseAndExtent(document.querySelector('#nodes tbody th').firstChild, 0, \
                  document.querySelector('#nodes .explanation:last-child p').lastChild, 15); String(getSelection())";
    let selected = browser.evaluate(select).await;
    assert!(
        selected.as_str().is_some_and(|it| it.starts_with("wrk-2") && it.ends_with("is due")),
        "{selected}"
    );
    let before = browser.texts("#nodes .problem").await;
    eventually("the countdown", async || browser.texts("#nodes .problem").await, |now| *now != before).await;
    assert_eq!(browser.evaluate("String(getSelection())").await, selected);

    vcenter.add_rule(Rule::when(|_| true).hang());
    let silence = async || {
        let text = browser.texts("#vcenters .answer").await.concat();
        text.strip_prefix("Last answered ")?.strip_suffix(" s ago")?.parse::<u64>().ok()
    };
    eventually("the silence to grow", silence, |seconds| (Some(3)..Some(50)).contains(seconds)).await;

    route.reset().await;
    browser.wait_for_mention("#alarms li", "cannot watch Nodes: the API server cannot be reached").await;
    browser.wait_for_mention("#alarms li", "check that it runs and that this pod can reach it").await;
    assert_eq!(browser.complaints().await, [""; 0]);
}
