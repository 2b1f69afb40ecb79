//! Whether both drivers go by the cluster id that CNS has for the volumes.

use super::facts::{Switch, cannot_read, known, note};
use crate::check::options::Direction;
use crate::check::report::{Outcome, Report, Topic};
use crate::k8s::cns_records::{self, CLUSTER_ID_CONFIG_MAP};

pub async fn check(report: &mut Report, switch: &Switch<'_>, direction: Direction) {
    for (vcenter, error) in &switch.cns.unread {
        cannot_read(report, &format!("the CNS volumes of vCenter {vcenter}"), error);
    }
    let generated = cns_records::generated_cluster_id(switch.kube, switch.namespace).await;
    let Some(generated) = known(report, &format!("the ConfigMap {CLUSTER_ID_CONFIG_MAP}"), generated) else {
        return;
    };
    let config = switch.services.config();
    let owners = Vec::from_iter(
        switch.volumes().filter_map(|volume| Some((&volume.name, &volume.entry_in(switch.cns)?.clusters))),
    );
    let has_volumes = !owners.is_empty();
    let id =
        match choose(config.cns.cluster_id.as_deref(), generated.as_deref(), switch.namespace, has_volumes) {
            Ok(Some(id)) => id,
            Ok(None) => {
                return report
                    .pass(Topic::Switch, "there is no cluster id yet, and no volume in CNS needs one");
            }
            Err(why) => return report.fail(Topic::Switch, why),
        };

    let strangers = Vec::from_iter(owners.iter().filter(|(_, clusters)| !clusters.iter().any(|it| it == id)));
    if strangers.is_empty() {
        return report
            .pass(Topic::Switch, format!("the cluster id is {id:?}, and CNS has no volume under another"));
    }
    // A few are static volumes that came from another cluster. If it is all of them, the id is wrong.
    let is_tolerable = direction == Direction::TakeOver && strangers.len() < owners.len();
    let outcome = if is_tolerable { Outcome::Warning } else { Outcome::Failed };
    let message = format!(
        "CNS does not have these volumes under the cluster id {id:?}; check cluster-id in the config, and \
         --csi-namespace"
    );
    for (name, clusters) in strangers {
        note(report, outcome, &message, name, format!("it is under {clusters:?}"));
    }
}

fn choose<'a>(
    configured: Option<&'a str>,
    generated: Option<&'a str>,
    namespace: &str,
    has_volumes: bool,
) -> Result<Option<&'a str>, String> {
    let config_map = format!("the ConfigMap {namespace}/{CLUSTER_ID_CONFIG_MAP}");
    match (configured, generated) {
        (Some(configured), Some(generated)) => Err(format!(
            "the config has the cluster id {configured:?} and {config_map} has {generated:?}, and VMware's driver \
             does not start with both; remove the one that the volumes are not under"
        )),
        (None, None) if has_volumes => Err(format!(
            "neither the config nor {config_map} has a cluster id, so a new one would be made; set cluster-id to \
             that of the volumes, or pass the --csi-namespace in which the driver ran"
        )),
        _ => Ok(configured.or(generated)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn volumes_need_exactly_one_source_of_the_id() {
        let id = |configured, generated, has_volumes| choose(configured, generated, "csi", has_volumes).ok();
        assert_eq!(
            [id(Some("a"), None, true), id(None, Some("b"), true)],
            [Some(Some("a")), Some(Some("b"))]
        );
        assert_eq!([id(Some("a"), Some("a"), false), id(None, None, true)], [None, None]);
        assert_eq!(id(None, None, false), Some(None));
    }
}
