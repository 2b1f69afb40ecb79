//! The lines about logins, and that no login is refused twice.

use testbed::*;

use super::scene::*;
use crate::support::*;

const LINES: &str =
    "--yes -o json --only=token-login,signed-rest-login,cloned-session-tags,token-faults,lock-out";
const LABELS: &str = "[Labels]\nzone = k8s-zone\nregion = k8s-region\n";
const REST_LOGIN: &str = "POST /rest/com/vmware/cis/session";

#[tokio::test]
async fn a_certificate_is_confirmed_or_contradicted_by_the_logins_that_the_controller_would_make() {
    let (vcenter, user) = tokio::join!(VCenter::start(), SolutionUser::generate());
    let login = format!("user = {:?}\npassword = {:?}\n", user.certificate, user.pkcs8_key);
    let config = vcenter.ini_address() + &vcenter.ini_trust() + &login;

    let ran = Machine::with_config(&config).run(LINES).await;
    assert_eq!(by_outcome(&ran)["confirmed"], ["token-login"]);
    assert_eq!((ran.status, vcenter.count(REST_LOGIN)), (0, 0));

    let machine = Machine::with_config(&(config + LABELS));
    assert_eq!(by_outcome(&machine.run(LINES).await)["confirmed"], ["token-login", "signed-rest-login"]);

    let refusal = vcenter.add_rule(Rule::on(REST_LOGIN).reply(Reply::new(401, "text/plain", "")));
    let ran = machine.run(LINES).await;
    assert_contradicts(&ran, "signed-rest-login", "refused");
    assert_eq!((by_outcome(&ran)["contradicted"].len(), vcenter.rule_hits(refusal)), (1, 1));

    let refusal = vcenter.add_rule(Rule::on("LoginByToken").fault("InvalidLogin"));
    let ran = machine.run("--yes -o json").await;
    assert_contradicts(&ran, "token-login", "refused");
    assert_eq!((by_outcome(&ran)["contradicted"].len(), vcenter.rule_hits(refusal)), (1, 1));
}

#[tokio::test]
async fn a_cloned_session_is_confirmed_only_where_it_may_read_tags() {
    for shared_sessions in [true, false] {
        let options = VCenterOptions { shared_sessions, ..VCenterOptions::default() };
        let (vcenter, manager) = tokio::join!(VCenter::start_with(options), VCenter::start());
        let ticket = format!(r#"{{"token":"{}"}}"#, vcenter.clone_ticket().await);
        manager.add_rule(Rule::always().reply(Reply::new(200, "application/json", ticket)));
        let secrets = tempfile::tempdir().unwrap();
        for (key, value) in [("url", &*format!("https://{}/session", manager.address())), ("token", "heron")]
        {
            std::fs::write(
                secrets.path().join(format!("{}.vc-session-manager-{key}", vcenter.host())),
                value,
            )
            .unwrap();
        }
        let global = format!("[Global]\nsecrets-directory = {:?}\n", secrets.path());
        let machine = Machine::with_config(&(global + &vcenter.ini_address() + &vcenter.ini_trust()));
        let ran = Ran::of(LINES, machine.command(LINES).env("SSL_CERT_FILE", manager.ca_path())).await;
        match shared_sessions {
            true => assert_eq!(by_outcome(&ran)["confirmed"], ["cloned-session-tags"]),
            false => assert_contradicts(&ran, "cloned-session-tags", "NotAuthenticated"),
        }
    }
}

#[tokio::test]
async fn a_wrong_password_is_presented_once() {
    let vcenter = VCenter::start().await;
    let machine = Machine::with_config(&vcenter.ini());
    vcenter.set_password("another").await;
    machine.run("--yes").await.assert_fails_with(&["refused"]);
    assert_eq!(vcenter.count("Login"), 1);
}
