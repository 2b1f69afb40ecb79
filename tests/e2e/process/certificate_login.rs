//! Login with a solution user's certificate. vcsim checks no signature, so xmlsec1 and openssl do.

use std::io::read_to_string;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use flate2::read::GzDecoder;
use ring::digest::{SHA256, digest};
use testbed::*;
use vsphere_provider::{Error, Instance};

use crate::support::*;

const ISSUE: &str = "RequestSecurityToken";
/// Any parser that wrote this out again would change it.
const ASSERTION: &str = "<a:Assertion  xmlns:a='urn:oasis:names:tc:SAML:2.0:assertion' ID='_kelp'>\r\n\
                         <a:Subject><a:NameID>k8s&#x40;vsphere.local</a:NameID><a:Empty /></a:Subject></a:Assertion>";

fn config(vcenter: &VCenter, certificate: &str, key: &str) -> String {
    format!("{}{}user = {certificate:?}\npassword = {key:?}\n", vcenter.ini_address(), vcenter.ini_trust())
}

async fn probe(vcenter: &VCenter, certificate: &str, key: &str) -> Result<String, Error> {
    provider(&config(vcenter, certificate, key)).await.instance_id(Instance::Named("wrk-1")).await
}

fn grant_assertion() -> Rule {
    Rule::on(ISSUE).reply(Reply::soap(&format!(
        "<RequestSecurityTokenResponseCollection xmlns=\"http://docs.oasis-open.org/ws-sx/ws-trust/200512\">\
         <RequestSecurityTokenResponse><RequestedSecurityToken>{ASSERTION}</RequestedSecurityToken>\
         </RequestSecurityTokenResponse></RequestSecurityTokenResponseCollection>"
    )))
}

#[tokio::test]
async fn both_requests_carry_signatures_that_xmlsec1_accepts_until_tampered_with() {
    let (vcenter, user, stranger) =
        tokio::join!(VCenter::start(), SolutionUser::generate(), SolutionUser::generate());
    let vm = vcenter.create_vm(worker(1)).await;
    for key in [&user.pkcs1_key, &user.pkcs8_key] {
        vcenter.forget_requests();
        assert_eq!(probe(&vcenter, &user.certificate, key).await.as_ref(), Ok(&vm.uuid));
        assert_eq!((vcenter.count(ISSUE), vcenter.count("LoginByToken"), vcenter.count("Login")), (1, 1, 0));

        for (method, in_body) in [(ISSUE, "</Delegatable>"), ("LoginByToken", "</_this>")] {
            let envelope = vcenter.requests_for(method).remove(0).body;
            assert!(user.signed_envelope(&envelope).await, "{envelope}");
            assert!(!stranger.signed_envelope(&envelope).await);
            for end_tag in [in_body, "</wsu:Expires>"] {
                let tampered = envelope.replacen(end_tag, &format!("0{end_tag}"), 1);
                assert!(!user.signed_envelope(&tampered).await, "{method} with a change before {end_tag}");
            }
        }
    }
}

#[tokio::test]
async fn the_certificate_is_presented_and_the_assertion_is_passed_on_unchanged() {
    let (vcenter, user) = tokio::join!(VCenter::start(), SolutionUser::generate());
    vcenter.create_vm(worker(1)).await;
    vcenter.add_rule(grant_assertion());
    probe(&vcenter, &user.certificate, &user.pkcs8_key).await.unwrap();

    let certificate: String = user.certificate.lines().filter(|line| !line.starts_with('-')).collect();
    assert_eq!(vcenter.requests_for(ISSUE)[0].values("BinarySecurityToken"), [certificate]);
    let login = &vcenter.requests_for("LoginByToken")[0];
    assert!(login.body.contains(ASSERTION), "{}", login.body);
    assert_eq!(login.values("KeyIdentifier"), ["_kelp"]);
}

#[tokio::test]
async fn the_lookup_service_gives_the_token_services_path_but_never_its_host() {
    let (vcenter, linked, user) = tokio::join!(VCenter::start(), VCenter::start(), SolutionUser::generate());
    vcenter.create_vm(worker(1)).await;
    vcenter.add_rule(grant_assertion());
    let registration = format!(
        "<ListResponse xmlns=\"urn:lookup\"><returnval><serviceEndpoints>\
         <url>https://{}/sts/STSService/orchard.example</url></serviceEndpoints></returnval></ListResponse>",
        linked.address()
    );
    vcenter.add_rule(Rule::on("List").times(1).reply(Reply::soap(&registration)));
    vcenter.add_rule(Rule::on("List").unavailable());
    for _ in 0..2 {
        probe(&vcenter, &user.certificate, &user.pkcs8_key).await.unwrap();
    }
    let paths = Vec::from_iter(vcenter.requests_for(ISSUE).into_iter().map(|request| request.target));
    assert_eq!(paths, ["/sts/STSService/orchard.example", "/sts/STSService"]);
    assert_eq!(linked.total_requests(), 0);
}

#[tokio::test]
async fn a_refused_certificate_is_presented_once_and_its_key_is_never_shown() {
    let ((cluster, vcenter), user) = tokio::join!(bed(), SolutionUser::generate());
    join(&cluster, &vcenter, worker(1)).await;
    let fault = "<soapenv:Fault><faultcode>ns0:FailedAuthentication</faultcode></soapenv:Fault>";
    vcenter.add_rule(Rule::on(ISSUE).reply(Reply { status: 500, ..Reply::soap(fault) }));
    let config = config(&vcenter, &user.certificate, &user.pkcs8_key);
    let controller = controller(&cluster, config).flag("--v=9").start().await;

    wait_for_warning(&cluster, "wrk-1", "the login was refused").await;
    consistently(Duration::from_secs(2), "one attempt", async || vcenter.count(ISSUE), |n| *n == 1).await;
    let logs = controller.logs();
    assert!(logs.contains("FailedAuthentication") && !logs.contains(user.pkcs8_key.lines().nth(2).unwrap()));
}

#[tokio::test]
async fn a_standalone_host_is_not_asked_for_a_token() {
    let options = VCenterOptions { esxi: true, ..VCenterOptions::default() };
    let (host, user) = tokio::join!(VCenter::start_with(options), SolutionUser::generate());
    let error = probe(&host, &user.certificate, &user.pkcs8_key).await.unwrap_err();
    assert!(error.to_string().contains("takes no certificate"), "{error}");
    assert_eq!(host.count(ISSUE), 0);
}

#[tokio::test]
async fn tags_are_read_on_a_signed_rest_login_that_openssl_accepts() {
    let (vcenter, user) = tokio::join!(VCenter::start(), SolutionUser::generate());
    vcenter.create_vm(worker(1)).await;
    vcenter.tag(&vcenter.find("DC0").await, "k8s-region", "north").await;
    vcenter.tag(&vcenter.find("DC0").await, "k8s-zone", "a").await;
    vcenter.add_rule(grant_assertion());
    let config = config(&vcenter, &user.certificate, &user.pkcs1_key)
        + "[Labels]\nzone = k8s-zone\nregion = k8s-region\n";

    for path in ["/rest/com/vmware/cis/session", "/api/session"] {
        let provider = provider(&config).await;
        assert_eq!(provider.zone(Instance::Named("wrk-1")).await.unwrap().unwrap().zone, "a");
        provider.close().await;
        assert_eq!(vcenter.usage().await, Usage::default());

        let login = vcenter.requests_for(&format!("POST {path}")).remove(0);
        assert_eq!(login.header("host"), Some(vcenter.address().to_string().as_str()));
        let header = login.header("authorization").unwrap().strip_prefix("SIGN ").unwrap();
        let field = |name: &str| {
            header
                .split(", ")
                .find_map(|field| field.strip_prefix(name)?.strip_prefix('='))
                .unwrap()
                .trim_matches('"')
        };
        let bytes = |name| BASE64_STANDARD.decode(field(name)).unwrap();
        assert_eq!(read_to_string(GzDecoder::new(&*bytes("token"))).unwrap(), ASSERTION);
        assert_eq!(field("signature_alg"), "RSA-SHA256");
        assert_eq!(bytes("bodyhash"), digest(&SHA256, login.body.as_bytes()).as_ref());
        for (verb, is_signed) in [("POST", true), ("DELETE", false)] {
            let lines =
                [field("nonce"), verb, path, &vcenter.host(), &vcenter.port().to_string(), ""].join("\n");
            let message = [lines.into_bytes(), bytes("bodyhash"), b"\n".into()].concat();
            assert_eq!(user.signed_bytes(&message, &bytes("signature")).await, is_signed, "{verb} {path}");
        }
        let without_rest_routes = Rule::when(|request| request.target.starts_with("/rest/"));
        vcenter.add_rule(without_rest_routes.reply(Reply::new(404, "text/plain", "")));
    }
}
