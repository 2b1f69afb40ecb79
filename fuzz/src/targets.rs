//! What must hold of each reader for any input, beside that it neither panics nor hangs.

use std::collections::BTreeMap;
use std::path::Path;

use crate::config::{Config, credentials_in};
use crate::vclib::wire::Element;
use crate::vclib::{Credentials, Endpoint};
use crate::volume::path::DiskPath;

/// Stands for a password. It is in the dictionary, and in no message of ours.
const MARKER: &str = "zq7";

/// No message quotes the file, and a server is exactly the host of its URL.
pub fn config(input: &[u8]) {
    let outcome = match str::from_utf8(input) {
        Ok(text) => text.parse(),
        Err(_) => Config::from_file_content(Path::new("cloud config"), input),
    };
    let messages = match &outcome {
        Ok(config) => config.warnings().join("\n"),
        Err(error) => format!("{error} {error:?}"),
    };
    assert!(!messages.contains(MARKER), "{messages}");
    for endpoint in outcome.iter().flat_map(|config| &config.vcenters).map(|vcenter| &vcenter.endpoint) {
        let url = reqwest::Url::parse(&format!("https://{endpoint}/sdk")).expect("the server makes a URL");
        let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
        let is_same_address =
            endpoint.host.parse::<std::net::IpAddr>().is_ok_and(|ip| host.parse() == Ok(ip));
        assert!(host == endpoint.host || is_same_address, "{endpoint} becomes {url}");
        assert_eq!((url.port_or_known_default(), url.path()), (Some(endpoint.port), "/sdk"));
    }
}

/// The input is `key=value`, parted by `|`. No message shows a value, and a password is a value as it
/// stands, less one line end.
pub fn secret(input: &[u8]) {
    let entry = |entry: &[u8]| {
        let (key, value) = entry.split_at(entry.iter().position(|byte| *byte == b'=')?);
        Some((str::from_utf8(key).ok()?.replace(MARKER, "_"), value[1..].to_vec()))
    };
    let data = BTreeMap::from_iter(input.split(|byte| *byte == b'|').filter_map(entry));
    for host in ["vc.example", "192.0.2.1", "2001:db8::1"] {
        match credentials_in(&data, &Endpoint { host: host.into(), port: 443 }) {
            Ok(Credentials::Password { password, .. }) => {
                let ends = data.values().filter_map(|value| value.strip_prefix(password.expose().as_bytes()));
                assert!(ends.into_iter().any(|end| matches!(end, b"" | b"\n" | b"\r\n")));
                assert!(!password.expose().is_empty());
            }
            Ok(_) => {}
            Err(error) => assert!(!format!("{error} {error:?}").contains(MARKER), "{error}"),
        }
    }
}

/// A well-formed document reads as another parser reads it, and is refused when its end is missing.
pub fn xml(input: &[u8]) {
    let ours = Element::parse(input);
    let theirs = str::from_utf8(input).ok().and_then(|text| roxmltree::Document::parse(text).ok());
    if let (Ok(ours), Some(theirs)) = (ours, theirs) {
        assert_alike(&ours, theirs.root_element());
        assert!(Element::parse(&input[..theirs.root_element().range().end - 1]).is_err());
    }
}

fn assert_alike(ours: &Element, theirs: roxmltree::Node) {
    let text: String =
        theirs.children().filter(|node| node.is_text()).filter_map(|node| node.text()).collect();
    // The other parser keeps a carriage return that stands next to a reference, against the standard.
    let without_line_ends = |text: &str| text.replace(['\r', '\n'], "");
    assert_eq!(&*ours.name, theirs.tag_name().name());
    assert_eq!(without_line_ends(&ours.text), without_line_ends(&text));
    let children = Vec::from_iter(theirs.children().filter(|node| node.is_element()));
    assert_eq!(ours.children.len(), children.len());
    ours.children.iter().zip(children).for_each(|(ours, theirs)| assert_alike(ours, theirs));
}

/// A path stays inside its datastore, and still names the same file once it is written out.
pub fn path(input: &[u8]) {
    let Some(path) = str::from_utf8(input).ok().and_then(|handle| DiskPath::parse(handle).ok()) else {
        return;
    };
    assert!(path.file.split('/').all(|part| !matches!(part, "" | "." | "..")), "{path:?}");
    assert!(path.file.ends_with(".vmdk") && !path.datastore.name.contains(['/', ']']), "{path:?}");
    // The gap and the extension may take it over the limit.
    if input.len() < 1000 {
        assert_eq!(DiskPath::parse(&path.to_string()), Ok(path));
    }
}
