//! Agrees on an API version. It selects the schema of every reply.

use reqwest::Method;

use super::error::{Error, Result};
use super::transport::Transport;
use super::xml::Element;

/// The newest version that our requests are checked against.
const NEWEST: &str = "8.0.3.0";

pub async fn negotiate(transport: &Transport) -> Result<String> {
    let request = transport.request(Method::GET, "/sdk/vimServiceVersions.xml");
    transport
        .exchange("ServiceVersions", request, |reply| match reply.status {
            200 => choose(&Element::parse(&reply.body)?),
            status => Err(Error::Http(status)),
        })
        .await
}

fn choose(namespaces: &Element) -> Result<String> {
    let vim = namespaces
        .all("namespace")
        .find(|namespace| namespace.text_of("name") == Some("urn:vim25"))
        .ok_or_else(|| Error::malformed("it offers no version of the vSphere API"))?;
    let offered = vim.all("version").chain(vim.all("priorVersions").flat_map(|prior| prior.all("version")));
    // Pre-release builds call themselves by ids that are no numbers, and sort below every number.
    let newest = offered.map(|version| version.text.trim()).max_by_key(|version| numbers(version));
    let is_older = |version: &&str| numbers(version).is_some() && numbers(version) < numbers(NEWEST);
    Ok(newest.filter(is_older).unwrap_or(NEWEST).to_owned())
}

pub fn is_at_least(version: &str, least: &str) -> bool {
    numbers(version) >= numbers(least)
}

fn numbers(version: &str) -> Option<Vec<u32>> {
    version.split('.').map(|part| part.parse().ok()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn chosen(current: &str, prior: &[&str]) -> String {
        let prior: String = prior.iter().map(|version| format!("<version>{version}</version>")).collect();
        let document = format!(
            "<namespaces><namespace><name>urn:vim25</name><version>{current}</version>\
             <priorVersions>{prior}</priorVersions></namespace></namespaces>"
        );
        choose(&Element::parse(document.as_bytes()).unwrap()).unwrap()
    }

    #[test]
    fn the_newest_version_that_both_sides_know_wins() {
        assert_eq!(chosen("7.0.3.0", &["7.0.2.0", "6.7"]), "7.0.3.0");
        assert_eq!(chosen("10.0.0.0", &["9.0.0.0", "8.0.3.0", "8.0.2.0"]), "8.0.3.0");
        assert_eq!(chosen("u1A2B", &["6.7.3", "6.5"]), "6.7.3");
        assert_eq!(chosen("9.0.0.0", &["6.0"]), NEWEST);
    }
}
