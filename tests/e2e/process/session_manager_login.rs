//! Login by cloning a session manager's session. A second relay plays that service.

use testbed::*;

use crate::support::*;

const ROUTE: &str = "GET /session?key=fern-41";
const TOKEN: &str = "heron-93";

struct Setting {
    cluster: Cluster,
    vcenter: VCenter,
    manager: VCenter,
}

impl Setting {
    async fn start() -> Self {
        Self::start_with(VCenterOptions { shared_sessions: true, ..VCenterOptions::default() }).await
    }

    async fn start_with(options: VCenterOptions) -> Self {
        let (cluster, vcenter, manager) =
            tokio::join!(Cluster::start(), VCenter::start_with(options), VCenter::start());
        join(&cluster, &vcenter, worker(1)).await;
        let url = format!("https://{}/session?key=fern-41", manager.address());
        let key = |ending| format!("{}.vc-session-manager-{ending}", vcenter.host());
        cluster.put_secret("vc-login", &[(&key("url"), &url), (&key("token"), TOKEN)]).await;
        Self { cluster, vcenter, manager }
    }

    fn config(&self) -> String {
        let secret = "secret-name = vc-login\nsecret-namespace = kube-system\n";
        self.vcenter.ini_address() + &self.vcenter.ini_trust() + secret
    }

    /// With the manager's CA as the system's roots.
    fn controller(&self, config: String) -> ControllerCommand {
        controller(&self.cluster, config).flag("--v=9").env("SSL_CERT_FILE", self.manager.ca_path())
    }

    fn hand_out(&self, ticket: &str) {
        let reply = Reply::new(200, "application/json", format!(r#"{{"token":"{ticket}"}}"#));
        self.manager.add_rule(Rule::on(ROUTE).times(1).reply(reply));
    }

    fn assert_no_secret_in(&self, text: &str) {
        for secret in ["fern-41", TOKEN, &self.manager.address().to_string()] {
            assert!(!text.contains(secret), "{secret} is in {text}");
        }
    }
}

#[tokio::test]
async fn each_login_clones_a_fresh_ticket_that_was_fetched_past_the_proxy() {
    let (setting, proxy) = (Setting::start().await, ConnectProxy::start());
    let Setting { cluster, vcenter, manager } = &setting;
    let ticket = vcenter.clone_ticket().await;
    setting.hand_out(&ticket);
    let command = setting.controller(setting.config()).env("HTTPS_PROXY", proxy.url());
    let controller = command.env("NO_PROXY", "127.0.0.1").start().await;
    cluster.wait_until_all_initialized().await;
    assert_eq!(manager.requests()[0].header("authorization"), Some(format!("Bearer {TOKEN}").as_str()));

    vcenter.end_sessions().await;
    setting.hand_out(&vcenter.clone_ticket().await);
    join(cluster, vcenter, worker(2)).await;
    cluster.wait_until_all_initialized().await;
    assert_eq!((vcenter.count("CloneSession"), vcenter.count("Login")), (2, 0));
    assert!(proxy.tunnels().contains(&vcenter.address()) && !proxy.tunnels().contains(&manager.address()));
    setting.assert_no_secret_in(&controller.logs());
    assert!(!controller.logs().contains(&ticket));
}

#[tokio::test]
async fn trust_in_vcenter_does_not_extend_to_the_session_manager() {
    let setting = Setting::start().await;
    let controller = controller(&setting.cluster, setting.config() + "insecure-flag = true\n").start().await;
    let warning = wait_for_warning(&setting.cluster, "wrk-1", "must chain to the system's roots").await;
    assert_eq!(setting.manager.total_requests(), 0);
    setting.assert_no_secret_in(&(warning + &controller.logs()));
}

#[tokio::test]
async fn each_failure_is_explained_and_none_starts_the_lock_out_pause() {
    let setting = Setting::start().await;
    let Setting { cluster, vcenter, manager } = &setting;
    let mut redirect = Reply::new(307, "text/plain", "");
    redirect.headers.insert("location", "/elsewhere".parse().unwrap());
    let json = |status, body: &str| Rule::on(ROUTE).reply(Reply::new(status, "application/json", body));
    let failures = [
        (Rule::on(ROUTE).hang(), "no reply within 5s"),
        (json(200, r#"{"token":"stale"}"#), "refused the session manager's ticket"),
        (json(403, TOKEN), "refused the token with HTTP 403"),
        (Rule::on(ROUTE).reply(redirect), "which is not followed"),
        (json(200, &" ".repeat((1 << 20) + 1)), "larger than 1 MiB"),
    ];
    let controller = setting.controller(setting.config()).start().await;
    for (failure, explanation) in failures {
        manager.clear_rules();
        manager.add_rule(failure);
        let page = async || controller.get("/readyz").await.1;
        setting.assert_no_secret_in(&eventually(explanation, page, |page| page.contains(explanation)).await);
    }
    let ticket = vcenter.clone_ticket().await;
    manager.clear_rules();
    setting.hand_out(&ticket);
    cluster.wait_until_all_initialized().await;
    assert_eq!(manager.count("GET /elsewhere"), 0);
    setting.assert_no_secret_in(&controller.logs());
}

#[tokio::test]
async fn the_cloned_session_reads_tags_and_is_never_ended_through_the_rest_api() {
    let setting = Setting::start().await;
    let Setting { cluster, vcenter, .. } = &setting;
    vcenter.tag(&vcenter.find("DC0").await, "k8s-region", "north").await;
    vcenter.tag(&vcenter.find("DC0").await, "k8s-zone", "a").await;
    setting.hand_out(&vcenter.clone_ticket().await);
    let controller = setting
        .controller(setting.config() + "[Labels]\nzone = k8s-zone\nregion = k8s-region\n")
        .start()
        .await;
    cluster.wait_for_node("wrk-1", |node| node.label("topology.kubernetes.io/zone") == Some("a")).await;

    assert!(controller.terminate().await.success());
    assert!(!vcenter.requests().iter().any(|request| request.target.ends_with("/session")));
    assert_eq!((vcenter.count("Logout"), vcenter.usage().await), (1, Usage::default()));
}

#[tokio::test]
async fn a_release_that_keeps_tags_from_a_cloned_session_is_named_as_the_cause() {
    let setting = Setting::start_with(VCenterOptions::release("8.0.2.0")).await;
    setting.hand_out(&setting.vcenter.clone_ticket().await);
    let controller = setting.controller(setting.config() + LABELS).start().await;
    let is_explained = |logs: &String| logs.contains("needs vCenter 8.0 Update 3 or later");
    eventually("the reason", async || controller.logs(), is_explained).await;
    assert_eq!(setting.vcenter.count("CloneSession"), 1);
}
