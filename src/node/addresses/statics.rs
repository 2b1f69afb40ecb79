//! The addresses that a VM's cloud-init metadata assigns statically.
//!
//! The metadata may hold secrets, so no error shows any of it.

use std::io::Read;
use std::net::IpAddr;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use flate2::read::MultiGzDecoder;

use super::candidates::parse_ip;
use crate::config::yaml_tree::{self, Node};
use crate::vclib::Guest;

const MAX_DECODED_BYTES: usize = 1024 * 1024;

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub(super) enum MetadataError {
    #[error("it is not valid base64")]
    Base64,
    #[error("its network config is not valid gzip")]
    Gzip,
    #[error("it decodes to more than 1 MiB")]
    TooLarge,
    #[error("it is not valid YAML")]
    Yaml,
    #[error("it is not a YAML mapping")]
    NoMapping,
}

/// Every `ethernets.*.addresses` entry, in document order.
pub(super) fn static_addresses(guest: &Guest) -> Result<Vec<IpAddr>, MetadataError> {
    // Upstream reads no other encoding. Reading more would change the address of a running Node.
    let (Some(metadata), Some("base64")) = (&guest.metadata, guest.metadata_encoding.as_deref()) else {
        return Ok(Vec::new());
    };
    let metadata = parse(&unbase64(metadata.expose())?)?;
    let Some(network) = metadata.get("network") else { return Ok(Vec::new()) };
    let encoded = || unbase64(network.text().ok_or(MetadataError::Base64)?);
    let network = match metadata.get("network.encoding").and_then(Node::text) {
        Some("base64" | "b64") => parse(&encoded()?)?,
        Some("gzip+base64" | "gz+b64") => parse(&gunzip(&encoded()?)?)?,
        _ => mapping(network.clone())?,
    };
    let interfaces = network.get("ethernets").map(Node::entries).unwrap_or_default();
    let lists = interfaces.iter().filter_map(|(_, interface)| interface.get("addresses"));
    Ok(lists.flat_map(Node::items).filter_map(address).collect())
}

fn address(item: &Node) -> Option<IpAddr> {
    // Netplan writes an address that has options as the key of a mapping.
    let text = item.entries().first().map_or(item, |(key, _)| key).text()?;
    parse_ip(text.split('/').next()?)
}

fn unbase64(text: &str) -> Result<Vec<u8>, MetadataError> {
    BASE64_STANDARD.decode(text.split_whitespace().collect::<String>()).map_err(|_| MetadataError::Base64)
}

/// Stops one byte past the limit, which [`parse`] then refuses.
fn gunzip(compressed: &[u8]) -> Result<Vec<u8>, MetadataError> {
    let mut bytes = Vec::new();
    let mut decoder = MultiGzDecoder::new(compressed).take(MAX_DECODED_BYTES as u64 + 1);
    decoder.read_to_end(&mut bytes).map_err(|_| MetadataError::Gzip)?;
    Ok(bytes)
}

fn parse(bytes: &[u8]) -> Result<Node, MetadataError> {
    if bytes.len() > MAX_DECODED_BYTES {
        return Err(MetadataError::TooLarge);
    }
    mapping(yaml_tree::parse(&String::from_utf8_lossy(bytes)).map_err(|_| MetadataError::Yaml)?.root)
}

/// Almost any text is a valid YAML scalar, as is a document that was encoded twice.
fn mapping(node: Node) -> Result<Node, MetadataError> {
    if node.text().is_some() || !node.items().is_empty() { Err(MetadataError::NoMapping) } else { Ok(node) }
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use flate2::Compression;
    use flate2::write::GzEncoder;

    use super::*;
    use crate::vclib::Secret;

    const NETWORK: &str =
        "{ethernets: {z: {addresses: [192.0.2.9/24, '2001:db8::9/64']}, a: {addresses: [192.0.2.1/24]}}}";
    const IN_ORDER: [&str; 3] = ["192.0.2.9", "2001:db8::9", "192.0.2.1"];

    fn guest(metadata: &str) -> Guest {
        let metadata = Some(Secret::new(BASE64_STANDARD.encode(metadata)));
        Guest { metadata, metadata_encoding: Some("base64".into()), ..Guest::default() }
    }

    fn encoded(encoding: &str, network: &[u8]) -> Guest {
        guest(&format!("network.encoding: {encoding}\nnetwork: {}", BASE64_STANDARD.encode(network)))
    }

    fn gzip(bytes: &[u8]) -> Vec<u8> {
        let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
        encoder.write_all(bytes).unwrap();
        encoder.finish().unwrap()
    }

    fn listed(guest: &Guest) -> Vec<String> {
        static_addresses(guest).unwrap().iter().map(IpAddr::to_string).collect()
    }

    #[test]
    fn addresses_come_in_document_order() {
        assert_eq!(listed(&guest(&format!("network: {NETWORK}"))), IN_ORDER);
    }

    #[test]
    fn every_network_encoding_reads_alike() {
        for encoding in ["base64", "b64"] {
            assert_eq!(listed(&encoded(encoding, NETWORK.as_bytes())), IN_ORDER);
        }
        for encoding in ["gzip+base64", "gz+b64"] {
            assert_eq!(listed(&encoded(encoding, &gzip(NETWORK.as_bytes()))), IN_ORDER);
        }
    }

    #[test]
    fn an_address_with_options_counts() {
        let metadata = "network: {ethernets: {a: {addresses: [{192.0.2.1/24: {label: 'a:0'}}]}}}";
        assert_eq!(listed(&guest(metadata)), ["192.0.2.1"]);
    }

    #[test]
    fn metadata_in_another_encoding_is_left_alone() {
        let guest = Guest { metadata_encoding: Some("b64".into()), ..guest(&format!("network: {NETWORK}")) };
        assert_eq!(static_addresses(&guest), Ok(vec![]));
    }

    #[test]
    fn metadata_without_static_addresses_is_no_error() {
        for metadata in ["", "instance-id: a", "network: {config: disabled}"] {
            assert_eq!(static_addresses(&guest(metadata)), Ok(vec![]));
        }
    }

    #[test]
    fn decompression_stops_at_the_limit() {
        let bomb = gzip(&vec![b' '; 2 * MAX_DECODED_BYTES]);
        assert_eq!(static_addresses(&encoded("gz+b64", &bomb)), Err(MetadataError::TooLarge));
    }

    #[test]
    fn each_broken_layer_is_named() {
        assert_eq!(static_addresses(&guest("network: [")), Err(MetadataError::Yaml));
        assert_eq!(
            static_addresses(&guest("network.encoding: b64\nnetwork: '?'")),
            Err(MetadataError::Base64)
        );
        assert_eq!(static_addresses(&encoded("gz+b64", b"plain")), Err(MetadataError::Gzip));
        for broken in
            [guest("plain words"), guest("[a]"), guest("network: bm9uZQ=="), encoded("b64", b"words")]
        {
            assert_eq!(static_addresses(&broken), Err(MetadataError::NoMapping));
        }
    }
}
