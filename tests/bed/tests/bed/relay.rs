//! The relay's checks, translations and faults.

use std::time::{Duration, Instant};

use reqwest::{Method, Proxy};
use serde_json::{Value, json};
use testbed::{ConnectProxy, Rule, VCenter, VCenterOptions, VmSpec};

use crate::client::Client;

const CONTENT: &str = "RetrieveServiceContent";

#[tokio::test]
#[should_panic(expected = "Login/userName must come before password")]
async fn a_request_that_only_vcsim_accepts_fails_the_test() {
    let vcenter = VCenter::start().await;
    let fields =
        format!("<password>{}</password><userName>{}</userName>", vcenter.password(), vcenter.user());
    assert_eq!(Client::anonymous(&vcenter).open_session("Login", &fields).await.status, 200);
}

#[tokio::test]
async fn rules_apply_in_order_and_only_as_often_as_asked() {
    let vcenter = VCenter::start().await;
    let client = Client::anonymous(&vcenter);
    let unrelated = vcenter.add_rule(Rule::on("Login").reset());
    vcenter.add_rule(Rule::on(CONTENT).times(1).reset());
    vcenter.add_rule(Rule::always().times(1).unavailable());
    vcenter.add_rule(Rule::on(CONTENT).times(1).fault("NoPermission"));
    vcenter.add_rule(Rule::on(CONTENT).times(1).rewrite(|_, reply| reply.status = 408));

    assert!(client.service_content().await.is_err());
    assert_eq!(client.service_content().await.unwrap().status, 503);
    assert_eq!(client.service_content().await.unwrap().values("NoPermissionFault").len(), 1);
    assert_eq!(client.service_content().await.unwrap().status, 408);
    assert_eq!(client.service_content().await.unwrap().status, 200);
    assert_eq!((vcenter.count(CONTENT), vcenter.rule_hits(unrelated)), (5, 0));
}

#[tokio::test]
async fn requests_can_be_delayed_held_and_refused() {
    let vcenter = VCenter::start().await;
    let client = Client::anonymous(&vcenter);
    let pause = Duration::from_millis(200);

    vcenter.add_rule(Rule::always().times(1).delay(pause));
    let start = Instant::now();
    client.service_content().await.unwrap();
    assert!(start.elapsed() >= pause);

    let hang = vcenter.add_rule(Rule::always().hang());
    let (interrupted, ()) = tokio::join!(client.service_content(), async {
        vcenter.wait_for_requests(CONTENT, 2).await;
        vcenter.reset_connections();
    });
    assert!(interrupted.is_err());
    let mut held = Box::pin(client.service_content());
    assert!(tokio::time::timeout(pause, &mut held).await.is_err());
    vcenter.remove_rule(hang);
    assert_eq!(held.await.unwrap().status, 200);

    vcenter.down().await;
    assert!(Client::anonymous(&vcenter).service_content().await.unwrap_err().is_connect());
    vcenter.up();
    assert_eq!(client.service_content().await.unwrap().status, 200);
}

#[tokio::test]
async fn disguises_touch_only_the_given_vms() {
    let vcenter = VCenter::start().await;
    let vms = vcenter.create_vms(["a", "b", "c"].map(VmSpec::named)).await;
    let (a, b, c) = (&vms[0], &vms[1], &vms[2]);
    let client = Client::logged_in(&vcenter).await;

    vcenter.add_rule(Rule::hide(&[a, c]));
    assert!(client.find_by_uuid(&a.uuid).await.is_empty());
    assert_eq!(client.find_by_uuid(&b.uuid).await, [b.reference.id.as_str()]);
    assert_eq!(client.list_names(2).await.0, ["b"]);
    assert_eq!(client.read(a, &["name"]).await.values("val"), ["a"]);

    vcenter.clear_rules();
    vcenter.add_rule(Rule::strip_config(&[a]));
    vcenter.add_rule(Rule::fail_properties(&[b], "NoPermission"));
    let paths = ["name", "config.uuid"];
    assert_eq!(client.read(a, &paths).await.values("name"), ["name"]);
    assert_eq!(client.read(c, &paths).await.values("name"), paths);
    for failed in [client.read(b, &paths).await, client.watch(b, &paths).await] {
        assert_eq!(failed.values("path"), paths);
        assert!(failed.values("val").is_empty() && failed.body.contains("NoPermission"));
    }
}

#[tokio::test]
async fn tags_are_served_under_api_until_that_is_switched_off() {
    let vcenter = VCenter::start().await;
    let (cluster, host) = (vcenter.find("DC0_C0").await, vcenter.find("DC0_C0_H0").await);
    vcenter.tag(&cluster, "k8s-zone", "zone a").await;
    vcenter.tag(&host, "k8s-zone", "zone a").await;
    vcenter.untag(&host, "k8s-zone", "zone a").await;
    let client = Client::anonymous(&vcenter);
    let login =
        |path| client.request(Method::POST, path).basic_auth(vcenter.user(), Some(vcenter.password())).send();
    let session: String = login("/api/session").await.unwrap().json().await.unwrap();
    let api = async |verb, path: &str, body: Value| {
        let request = client.request(verb, &format!("/api/cis/tagging/{path}")).json(&body);
        request.header("vmware-api-session-id", &session).send().await.unwrap().json::<Value>().await.unwrap()
    };

    let objects = [&cluster, &host].map(|object| json!({ "type": object.kind, "id": object.id }));
    let list = "tag-association?action=list-attached-tags-on-objects";
    let attached = api(Method::POST, list, json!({ "object_ids": objects })).await;
    assert_eq!(attached[1]["tag_ids"], json!([]));
    let tag =
        api(Method::GET, &format!("tag/{}", attached[0]["tag_ids"][0].as_str().unwrap()), json!({})).await;
    let category =
        api(Method::GET, &format!("category/{}", tag["category_id"].as_str().unwrap()), json!({})).await;
    assert_eq!((&category["name"], &tag["name"]), (&json!("k8s-zone"), &json!("zone a")));
    assert_eq!(vcenter.count("GET /api/cis/tagging/tag/{id}"), 1);

    assert_eq!(vcenter.usage().await.rest_sessions, 1);
    vcenter.end_sessions().await;
    assert_eq!(api(Method::GET, "tag", json!({})).await["error_type"], "UNAUTHENTICATED");

    vcenter.serve_api_routes(false);
    assert_eq!(login("/api/session").await.unwrap().status(), 404);
    assert_eq!(login("/rest/com/vmware/cis/session").await.unwrap().status(), 200);
}

#[tokio::test]
async fn a_cloned_session_has_a_quoted_cookie_and_can_read_tags() {
    let vcenter =
        VCenter::start_with(VCenterOptions { shared_sessions: true, ..VCenterOptions::default() }).await;
    let mut client = Client::anonymous(&vcenter);
    client
        .open_session("CloneSession", &format!("<cloneTicket>{}</cloneTicket>", vcenter.clone_ticket().await))
        .await;
    let key = client.cookie.strip_prefix("vmware_soap_session=\"").unwrap().trim_end_matches('"');

    for (session, status) in [(key, 200), ("another", 401)] {
        let request =
            client.request(Method::GET, "/api/cis/tagging/tag").header("vmware-api-session-id", session);
        assert_eq!(request.send().await.unwrap().status(), status);
    }
    assert_eq!(vcenter.usage().await.soap_sessions, 1);
}

#[tokio::test]
async fn the_proxy_records_its_tunnels() {
    let (vcenter, proxy) = (VCenter::start().await, ConnectProxy::start());
    let client =
        Client::from_builder(&vcenter, reqwest::Client::builder().proxy(Proxy::https(proxy.url()).unwrap()));
    assert_eq!(client.service_content().await.unwrap().status, 200);
    assert_eq!(proxy.tunnels(), [vcenter.address()]);
}
