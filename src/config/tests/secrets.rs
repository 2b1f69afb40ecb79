use crate::config::secret::SecretError;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;

use super::*;
use crate::vclib::{Credentials, Endpoint, Secret};

fn find<V: AsRef<[u8]>>(host: &str, data: &[(&str, V)]) -> Result<Credentials, SecretError> {
    let data = data.iter().map(|(key, value)| (key.to_string(), value.as_ref().to_vec())).collect();
    credentials_in(&data, &Endpoint { host: host.into(), port: 443 })
}

fn login(user: &str, password: &str) -> Result<Credentials, SecretError> {
    Ok(Credentials::Password { user: Secret::new(user), password: Secret::new(password) })
}

#[test]
fn a_trailing_newline_goes_and_a_trailing_space_stays() {
    let data = [
        ("vc-a.lab.example.username", BASE64_STANDARD.decode("azhzLXJlYWRlckBzc28uZXhhbXBsZQo=").unwrap()),
        ("vc-a.lab.example.password", BASE64_STANDARD.decode("VGlkZSBwb29sIDc3IAo=").unwrap()),
    ];
    assert_eq!(find("vc-a.lab.example", &data), login("k8s-reader@sso.example", "Tide pool 77 "));
}

#[test]
fn exactly_one_line_end_is_dropped() {
    assert_eq!(find("vc", &[("vc.username", "u\r\n"), ("vc.password", "p\n\n")]), login("u", "p\n"));
}

#[test]
fn server_names_match_without_case_and_addresses_by_value() {
    assert_eq!(
        find("vc.example", &[("VC.Example.username", "u"), ("vc.example.Password", "p")]),
        login("u", "p")
    );
    let data = [("server_x", "[2001:DB8:0::1]\n"), ("username_x", "u"), ("password_x", "p\n")];
    assert_eq!(find("2001:db8::1", &data), login("u", "p"));
}

#[test]
fn the_highest_complete_layout_wins() {
    let mut data =
        vec![("vc.username", "dotted"), ("vc.password", "p"), ("server_1", "vc"), ("username_1", "numbered")];
    assert_eq!(find("vc", &data), login("dotted", "p"));
    data.push(("password_1", "q"));
    assert_eq!(find("vc", &data), login("numbered", "q"));
    data.extend([("vc.vc-session-manager-url", "https://a.example\n"), ("vc.vc-session-manager-token", "t")]);
    let expected =
        Credentials::SessionManager { url: Secret::new("https://a.example"), token: Some(Secret::new("t")) };
    assert_eq!(find("vc", &data), Ok(expected));
}

#[test]
fn a_certificate_in_the_user_field_is_recognised() {
    let data = [("vc.username", "-----BEGIN CERTIFICATE-----"), ("vc.password", "key")];
    assert!(matches!(find("vc", &data), Ok(Credentials::Certificate { .. })));
}

#[test]
fn another_servers_broken_keys_spoil_nothing() {
    let data: [(&str, &[u8]); 5] = [
        ("vc.username", b"u"),
        ("vc.password", b"p"),
        ("a.vc.password", b"\xFF"),
        ("server_1", b"\xFF"),
        ("note", b""),
    ];
    assert_eq!(find("vc", &data), login("u", "p"));
}

#[test]
fn the_error_names_expected_and_existing_keys_but_no_value() {
    let error = find("vc", &[("main.password", "hunter2"), ("vc.username", "reader")]).unwrap_err();
    let expected = "no credentials for vc: expected non-empty keys `vc.username` and `vc.password`, \
                    or `server_0` (holding vc), `username_0` and `password_0`; \
                    it has `main.password`, `vc.username`";
    assert_eq!(error.to_string(), expected);
}

#[test]
fn an_empty_or_binary_password_is_never_tried() {
    assert!(matches!(
        find("vc", &[("vc.username", "u"), ("vc.password", "\n")]),
        Err(SecretError::Missing { .. })
    ));
    let outcome = find("vc", &[("vc.username", b"u"), ("vc.password", b"\xFF")]);
    assert_eq!(outcome, Err(SecretError::NotText { key: "vc.password".into() }));
}

#[test]
fn two_passwords_for_one_server_must_agree() {
    let with_second =
        |password| find("vc", &[("vc.username", "u"), ("vc.password", "p"), ("VC.password", password)]);
    assert_eq!(with_second("p"), login("u", "p"));
    assert!(matches!(with_second("q"), Err(SecretError::Conflict { .. })));
}

#[test]
fn a_secret_is_shown_as_namespace_and_name() {
    assert_eq!(SecretRef { namespace: "ns".into(), name: "login".into() }.to_string(), "ns/login");
}
