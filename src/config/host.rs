//! Server names in the one spelling that is compared and put into URLs.

use std::net::IpAddr;

const MAX_NAME_BYTES: usize = 253;

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub(super) enum InvalidHost {
    #[error("it is a URL; write the host alone, without `https://` or a path")]
    Url,
    #[error("it holds a port; move that to `port`")]
    Port,
    #[error("write one name of ASCII letters, digits, `-` and `.`, or one IP address")]
    Malformed,
}

/// A lower-case DNS name, or an IP address without brackets. It can be nothing but a URL's host.
pub(super) fn normalise(server: &str) -> Result<String, InvalidHost> {
    let server = server.trim();
    let unbracketed = server.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')).unwrap_or(server);
    if let Ok(address) = unbracketed.parse::<IpAddr>() {
        Ok(address.to_string())
    } else if is_dns_name(server) {
        Ok(server.to_ascii_lowercase())
    } else if server.contains('/') {
        Err(InvalidHost::Url)
    } else if server.rsplit_once(':').is_some_and(|(_, port)| port.parse::<u16>().is_ok()) {
        Err(InvalidHost::Port)
    } else {
        Err(InvalidHost::Malformed)
    }
}

pub(super) fn same(one: &str, other: &str) -> bool {
    match (normalise(one), normalise(other)) {
        (Ok(one), Ok(other)) => one.trim_end_matches('.') == other.trim_end_matches('.'),
        _ => false,
    }
}

fn is_dns_name(name: &str) -> bool {
    let name = name.strip_suffix('.').unwrap_or(name);
    let is_label = |label: &str| {
        !label.is_empty() && label.chars().all(|c| c.is_ascii_alphanumeric() || matches!(c, '-' | '_'))
    };
    name.len() <= MAX_NAME_BYTES && name.split('.').all(is_label) && !ends_in_a_number(name)
}

/// URL parsers read such a name as an IPv4 address in octal, hex or short form: `010.1` is 8.0.0.1.
fn ends_in_a_number(name: &str) -> bool {
    let label = name.rsplit('.').next().unwrap_or(name).to_ascii_lowercase();
    match label.strip_prefix("0x") {
        Some(digits) => digits.chars().all(|c| c.is_ascii_hexdigit()),
        None => label.chars().all(|c| c.is_ascii_digit()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_are_lower_cased_and_addresses_made_canonical() {
        assert_eq!(normalise(" VC-A.Lab.Example ").unwrap(), "vc-a.lab.example");
        assert_eq!(normalise("[2001:DB8:0::1]").unwrap(), "2001:db8::1");
        assert_eq!(normalise("192.0.2.1").unwrap(), "192.0.2.1");
    }

    #[test]
    fn no_other_part_of_a_url_passes_for_a_host() {
        assert_eq!(normalise("https://vc.example/sdk"), Err(InvalidHost::Url));
        assert_eq!(normalise("vc.example:443"), Err(InvalidHost::Port));
        for server in ["me@vc.example", "vc.example?a", "vc#a", "vc\\a", "a b", "a..b", "", "fe80::1%eth0"] {
            assert_eq!(normalise(server), Err(InvalidHost::Malformed), "{server}");
        }
    }

    #[test]
    fn a_name_that_a_url_would_turn_into_another_address_is_refused() {
        for server in ["192.0.2.010", "192.0.2", "443", "192.0.2.0x1"] {
            assert_eq!(normalise(server), Err(InvalidHost::Malformed), "{server}");
        }
    }
}
