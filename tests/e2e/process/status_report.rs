//! What `/status.json` says, and what asking for it costs.

use serde_json::{Value, json};
use testbed::*;

use crate::support::*;

pub async fn report(controller: &Controller) -> Value {
    let (status, body) = controller.get("/status.json").await;
    assert_eq!(status, 200, "{body}");
    serde_json::from_str(&body).unwrap()
}

/// Waits until the field at a JSON pointer has this value, and returns the whole report.
pub async fn wait_for_field(controller: &Controller, pointer: &str, value: impl Into<Value>) -> Value {
    let value = value.into();
    let what = format!("{pointer} to be {value}");
    eventually(&what, async || report(controller).await, |report| report.pointer(pointer) == Some(&value))
        .await
}

#[tokio::test]
async fn a_problem_comes_first_and_in_the_words_of_its_event() {
    let (cluster, vcenter) = bed().await;
    let vm = join(&cluster, &vcenter, worker(1).host("DC0_C0_H1")).await;
    join(&cluster, &vcenter, VmSpec::named("wrk-2")).await;
    let controller = controller(&cluster, vcenter.ini()).start().await;
    let event = wait_for_warning(&cluster, "wrk-2", "cannot be initialised").await;
    wait_for_field(&controller, "/nodes/1/state", "synced").await;
    let report = wait_for_field(&controller, "/nodes/1/vm/host", "DC0_C0_H1").await;

    let (stuck, synced) = (&report["nodes"][0], &report["nodes"][1]);
    assert_eq!([&stuck["name"], &stuck["state"]], ["wrk-2", "stuck"]);
    assert_eq!(stuck["problems"], json!([{ "reason": "InitializationFailed", "message": event }]));
    assert_eq!((&synced["addresses"], &synced["problems"]), (&json!(["192.0.2.1"]), &json!([])));
    assert_eq!(
        synced["vm"],
        json!({ "name": "wrk-1", "uuid": vm.uuid, "vcenter": vcenter.host(), "host": "DC0_C0_H1", "power": "on" })
    );
    assert_eq!((&report["role"], &report["volumes"]), (&json!("sole"), &Value::Null));
}

#[tokio::test]
async fn each_vcenter_has_its_state_and_reason_and_no_credential_shows() {
    let (cluster, east, west) = two_vcenters().await;
    join(&cluster, &east, worker(1).extra_config("guestinfo.metadata", "token: only-for-the-guest")).await;
    west.set_password("changed").await;
    let controller = controller(&cluster, east.ini() + &west.ini()).flag("--dry-run").start().await;
    let wait_for_state = async |vcenter: &VCenter, state: &str| {
        let row = async || {
            let rows = report(&controller).await["vcenters"].take();
            rows.as_array().unwrap().iter().find(|row| row["name"] == vcenter.host()).unwrap().clone()
        };
        eventually(state, row, |row| row["state"] == state).await
    };

    let watching = wait_for_state(&east, "watching").await;
    assert!(watching["reason"].is_null() && watching["version"].is_string(), "{watching}");
    assert!(wait_for_state(&west, "refused").await["reason"].to_string().contains("correct them"));
    let whole = wait_for_field(&controller, "/nodes/0/vm/name", "wrk-1").await;
    assert_eq!(whole["role"], "dryRun");
    for secret in [east.user(), east.password(), west.password(), "only-for-the-guest"] {
        assert!(!whole.to_string().contains(secret), "{secret} is in {whole}");
    }

    east.down().await;
    assert!(wait_for_state(&east, "down").await["reason"].is_string());
}

#[tokio::test]
async fn a_standby_says_so_until_it_leads() {
    let (cluster, vcenter) = bed().await;
    let command = Controller::command(BINARY, cluster.controller_kubeconfig(), vcenter.ini());
    let first = command.start().await;
    wait_for_field(&first, "/role", "leader").await;
    let second = command.start().await;
    second.wait_for_log("standing by").await;
    assert_eq!(report(&second).await["role"], "standby");
    first.terminate().await;
    wait_for_field(&second, "/role", "leader").await;
}

#[tokio::test]
async fn volumes_come_from_the_watch_and_looking_costs_vcenter_nothing() {
    let (bed, driver) = VolumeBed::with_nodes([storage_worker(1)]).await;
    let VolumeBed { vcenter, vms, .. } = &bed;
    let path = vcenter.create_disk("[blue] kubevols/a.vmdk", GIB).await.path;
    let uuid = driver.attach(&path, &vms[0]).await.unwrap();
    let volume = json!({
        "path": path, "id": null, "claim": null, "node": "wrk-1", "bytes": GIB, "uuid": uuid, "isVerified": true,
    });
    wait_for_field(&driver.process, "/volumes", json!([volume])).await;

    // The watches make these two on their own, whenever something changes.
    let asked = || {
        let mut counts = vcenter.counts();
        counts.retain(|method, _| !["WaitForUpdatesEx", "ModifyListView"].contains(&method.as_str()));
        counts
    };
    let before = asked();
    for _ in 0..20 {
        report(&driver.process).await;
    }
    assert_eq!(asked(), before);

    vcenter.down().await;
    let during_outage = wait_for_field(&driver.process, "/nodes/0/state", "unknown").await;
    let volume = &during_outage["volumes"][0];
    assert_eq!((&volume["node"], &volume["isVerified"]), (&json!("wrk-1"), &json!(false)));
}

#[tokio::test]
async fn a_node_watch_that_breaks_after_its_first_listing_is_reported_until_it_delivers_again() {
    let (cluster, vcenter) = bed().await;
    let (route, vm) = (cluster.relay(), join(&cluster, &vcenter, worker(1)).await);
    let controller = Controller::command(BINARY, route.kubeconfig(), vcenter.ini())
        .flag("--leader-elect=false")
        .start()
        .await;
    wait_for_field(&controller, "/nodes/0/state", "synced").await;

    route.reset().await;
    let problem = async || report(&controller).await["listingProblem"].take();
    eventually("the problem", problem, |it| it.as_str().is_some_and(|it| it.contains("cannot watch Nodes")))
        .await;
    route.restore();
    cluster.set_ready(&vm.name, false).await;
    wait_for_field(&controller, "/listingProblem", Value::Null).await;
}

#[tokio::test]
async fn the_report_and_the_commands_have_one_word_for_each_node() {
    let (cluster, vcenter) = bed().await;
    join(&cluster, &vcenter, worker(1)).await;
    join(&cluster, &vcenter, VmSpec::named("silent")).await;
    let twin = join(&cluster, &vcenter, worker(2)).await;
    vcenter.create_vm(worker(3).uuid(&twin.uuid)).await;
    let foreign = TestNode::named("cloud").provider_id("metal://shelf-4").initialized();
    cluster.register_all([foreign, TestNode::named("stray")]).await;
    let controller = controller(&cluster, vcenter.ini()).flag("--dry-run").start().await;
    let operator = Operator::new(cluster.admin_kubeconfig(), vcenter.ini());
    let (listed, checked) =
        (operator.run("nodes -o json").await.json(), operator.run("check -o json").await.json());

    let find = |rows: &Value, field: &str, name: &str| {
        rows.as_array().unwrap().iter().find(|row| row[field] == name).cloned().unwrap_or_default()
    };
    for (node, word) in [
        ("wrk-1", "waiting"),
        ("silent", "stuck"),
        ("wrk-2", "ambiguous"),
        ("cloud", "foreign"),
        ("stray", "no-vm"),
    ] {
        let shown = async || find(&report(&controller).await["nodes"], "name", node)["status"].take();
        eventually(&format!("{node} to be {word}"), shown, |shown| shown == word).await;
        assert_eq!(find(&listed, "node", node)["state"], word);
        let mut findings = checked["findings"].as_array().unwrap().iter().filter(|it| it["check"] == "nodes");
        let finding = findings.find(|it| !find(&it["subjects"], "name", node).is_null()).unwrap();
        assert_eq!(finding["message"].as_str().unwrap().split(' ').next(), Some(word), "{finding}");
    }
}
