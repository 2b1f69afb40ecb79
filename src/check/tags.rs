//! Whether the config's tag categories exist. Each Node's own zone is checked with that Node.

use std::collections::BTreeSet;

use futures::{StreamExt, TryStreamExt, stream};

use super::report::{Report, Topic};
use super::vcenters::{ConnectedVCenter, no_login, with_remedy};
use crate::config::Config;
use crate::vclib::{self, RestClient};

const READS_AT_ONCE: usize = 4;
const MOST_NAMED: usize = 20;

pub async fn check(report: &mut Report, config: &Config, connected: &[ConnectedVCenter]) {
    let mut wanted = Vec::from_iter(config.zones.iter().flat_map(|it| [&it.zone, &it.region]));
    for label in config.vmware_topology().unwrap_or_default() {
        if !wanted.contains(&&label.category) {
            wanted.push(&label.category);
        }
    }
    if wanted.is_empty() {
        return report.pass(Topic::Tags, "the config turns no zones on, so none are needed");
    }
    for name in config.vcenters.iter().map(|vcenter| &*vcenter.name) {
        let Some(vcenter) = connected.iter().find(|vcenter| vcenter.name == name) else {
            report.skip(Topic::Tags, no_login(name));
            continue;
        };
        match vcenter.api.session.call_rest(category_names).await {
            Ok(all) if wanted.iter().all(|it| all.contains(*it)) => {
                let names = Vec::from_iter(wanted.iter().map(|it| format!("{it:?}"))).join(" and ");
                report.pass(Topic::Tags, format!("vCenter {name}: the categories {names} exist"));
            }
            Ok(all) => {
                for wanted in wanted.iter().filter(|it| !all.contains(**it)) {
                    report.fail(Topic::Tags, format!("vCenter {name}: {}", lack_of(wanted, &all)));
                }
            }
            Err(error) => {
                report.fail(
                    Topic::Tags,
                    format!("vCenter {name}: its tags cannot be read: {}", with_remedy(&error)),
                );
            }
        }
    }
}

async fn category_names(rest: RestClient) -> vclib::Result<BTreeSet<String>> {
    let ids = rest.category_ids().await?;
    let names = stream::iter(&ids).map(|id| rest.category_name(id)).buffer_unordered(READS_AT_ONCE);
    Ok(names.try_collect::<Vec<_>>().await?.into_iter().flatten().collect())
}

fn lack_of(wanted: &str, all: &BTreeSet<String>) -> String {
    let mut nearest = Vec::from_iter(all.iter().map(String::as_str));
    nearest.sort_by_cached_key(|name| strsim::levenshtein(name, wanted));
    nearest.truncate(MOST_NAMED);
    format!(
        "the category {wanted:?} is not among those that the account can see ({}); correct the config's labels \
         section, or let the account read the category and its tags",
        if all.is_empty() { "none".to_owned() } else { nearest.join(", ") }
    )
}
