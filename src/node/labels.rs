//! The labels that we write, and Kubernetes' rules for label keys and values.

use std::collections::BTreeMap;

use ring::digest::{SHA256, digest};

pub const HOST_LABEL: &str = "vsphere-provider/host";

pub trait LabelSet {
    fn value_of(&self, key: &str) -> Option<&str>;

    fn has(&self, key: &str) -> bool {
        self.value_of(key).is_some()
    }
}

impl LabelSet for BTreeMap<String, String> {
    fn value_of(&self, key: &str) -> Option<&str> {
        self.get(key).map(String::as_str)
    }
}

/// A Node's labels, as lines of `key=value`. Kubernetes allows neither sign in a label, and a map would take five
/// times the memory.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct NodeLabels(Box<str>);

impl LabelSet for NodeLabels {
    fn value_of(&self, key: &str) -> Option<&str> {
        self.0.lines().find_map(|line| line.strip_prefix(key)?.strip_prefix('='))
    }
}

impl From<BTreeMap<String, String>> for NodeLabels {
    fn from(labels: BTreeMap<String, String>) -> Self {
        Self(labels.iter().flat_map(|(key, value)| [key, "=", value, "\n"]).collect::<String>().into())
    }
}

/// A well-known label, and the older key that is written beside it.
pub struct Label {
    pub ga: &'static str,
    pub beta: &'static str,
}

pub const INSTANCE_TYPE: Label =
    Label { ga: "node.kubernetes.io/instance-type", beta: "beta.kubernetes.io/instance-type" };
pub const ZONE: Label =
    Label { ga: "topology.kubernetes.io/zone", beta: "failure-domain.beta.kubernetes.io/zone" };
pub const REGION: Label =
    Label { ga: "topology.kubernetes.io/region", beta: "failure-domain.beta.kubernetes.io/region" };
pub const GA_LABELS: [Label; 3] = [INSTANCE_TYPE, ZONE, REGION];

const MAX_VALUE_LEN: usize = 63;
const MAX_PREFIX_LEN: usize = 253;

impl Label {
    /// The older key wins, since it is copied over the newer one.
    pub fn value_in<'a>(&self, labels: &'a impl LabelSet) -> Option<&'a str> {
        labels.value_of(self.beta).or_else(|| labels.value_of(self.ga))
    }

    pub fn both(&self, value: &str) -> [(String, String); 2] {
        [self.ga, self.beta].map(|key| (key.to_owned(), value.to_owned()))
    }
}

/// Whether the key is in a namespace that Kubernetes keeps for itself.
pub fn is_reserved(key: &str) -> bool {
    let Some((prefix, _)) = key.split_once('/') else { return false };
    ["kubernetes.io", "k8s.io"].iter().any(|domain| format!(".{prefix}").ends_with(&format!(".{domain}")))
}

pub fn is_valid_value(value: &str) -> bool {
    value.is_empty() || (value.len() <= MAX_VALUE_LEN && is_word(value, is_value_character))
}

/// The name itself if it is a valid label value. Otherwise what is valid of it, and a digest that keeps
/// different names apart.
pub fn value_for(name: &str) -> String {
    if is_valid_value(name) {
        return name.to_owned();
    }
    let suffix = short_digest(name, 4);
    let stem = name.chars().map(|c| if is_value_character(c) { c } else { '-' });
    let stem: String = stem.take(MAX_VALUE_LEN - suffix.len() - 1).collect();
    format!("{stem}-{suffix}").trim_start_matches(['-', '_', '.']).to_owned()
}

/// The first bytes of the SHA-256 digest, in hex.
pub fn short_digest(text: &str, bytes: usize) -> String {
    digest(&SHA256, text.as_bytes()).as_ref().iter().take(bytes).map(|byte| format!("{byte:02x}")).collect()
}

pub fn is_valid_key(key: &str) -> bool {
    let (prefix, name) = key.split_once('/').map_or((None, key), |(prefix, name)| (Some(prefix), name));
    let is_dns_character = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-';
    let is_domain = |prefix: &str| {
        prefix.len() <= MAX_PREFIX_LEN && prefix.split('.').all(|part| is_word(part, is_dns_character))
    };
    !name.is_empty() && is_valid_value(name) && prefix.is_none_or(is_domain)
}

fn is_value_character(c: char) -> bool {
    c.is_ascii_alphanumeric() || matches!(c, '-' | '_' | '.')
}

fn is_word(text: &str, is_allowed: impl Fn(char) -> bool) -> bool {
    let is_alphanumeric = |c: char| c.is_ascii_alphanumeric();
    text.starts_with(is_alphanumeric) && text.ends_with(is_alphanumeric) && text.chars().all(is_allowed)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_host_name_gives_a_valid_value_of_its_own() {
        let long = "esx".repeat(30);
        let names =
            ["esx-1.lab.example", "2001:db8::1", "2001:db8:::1", "-", "主机", &long, &format!("{long}x")];
        let values = std::collections::BTreeSet::from(names.map(value_for));
        assert!(values.iter().all(|value| is_valid_value(value) && !value.is_empty()), "{values:?}");
        assert!(values.len() == names.len() && values.contains("esx-1.lab.example"));
    }

    #[test]
    fn keys_follow_kubernetes_rules() {
        for valid in ["tier", "node.openshift.io/platform-type", "a/B_c.d"] {
            assert!(is_valid_key(valid), "{valid}");
        }
        for invalid in ["", "/a", "a/", "a/b/c", "Upper.io/a", "-a", "a b", &"a".repeat(64)] {
            assert!(!is_valid_key(invalid), "{invalid}");
        }
    }
}
