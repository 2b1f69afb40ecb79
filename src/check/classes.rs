//! Whether a claim of each StorageClass would get a volume, by the rules that place real ones.

use k8s_openapi::api::core::v1::TopologySelectorTerm;

use super::datastores::{TRIAL_BYTES, VisibleStorage, trial_requests};
use super::report::{Outcome, Report, Subject, Topic};
use super::storage_use::StorageUse;
use crate::error::Error;
use crate::node::labels::LabelSet;
use crate::services::Services;
use crate::services::volumes::{Form, placement};
use crate::volume::parameters::Parameters;
use crate::volume::placement::urls_meant;
use crate::volume::plan::create::Accessibility;
use crate::volume::refusal::Refusal;

const UNUSABLE: &str = "StorageClasses whose claims would stay Pending";

pub async fn check(report: &mut Report, services: &Services, storage: &StorageUse, visible: &VisibleStorage) {
    let Some(severity) = storage.severity else { return };
    let mut add = |outcome: Outcome, message: &str, name: &str, detail: Option<String>| {
        report.add_about(Topic::Classes, outcome, message, Subject { name: name.into(), detail });
    };
    for (name, parameters) in &storage.classes {
        if let Some(mistake) = storage.class_mistakes.get(name) {
            add(severity, UNUSABLE, name, Some(mistake.clone()));
            continue;
        }
        match try_placement(services, storage, visible, parameters).await {
            Ok(Trial { has_place: true, reasons }) if reasons.is_empty() => {
                add(Outcome::Passed, "StorageClasses that can place a volume", name, None)
            }
            Ok(Trial { has_place, reasons }) => {
                // A class may well be meant for only some zones.
                let (outcome, message) = match has_place {
                    true => (Outcome::Warning, "StorageClasses that have no datastore in some zones"),
                    false => (severity, UNUSABLE),
                };
                reasons.into_iter().for_each(|why| add(outcome, message, name, Some(why)));
            }
            Err(mistake @ Error::Invalid(_)) => add(severity, UNUSABLE, name, Some(mistake.to_string())),
            Err(why) => add(
                Outcome::Unchecked,
                "whether these StorageClasses can place a volume",
                name,
                Some(why.to_string()),
            ),
        }
        let has_node = |term: &TopologySelectorTerm| {
            visible.topology.nodes.iter().any(|node| is_in(term, &node.state.labels))
        };
        if storage
            .class_topologies
            .get(name)
            .is_some_and(|terms| !terms.is_empty() && !terms.iter().any(has_node))
        {
            add(
                Outcome::Warning,
                "StorageClasses whose allowedTopologies match no Node's labels",
                name,
                None,
            );
        }
        let is_missing = |it: &&_| visible.is_complete && urls_meant(it, &visible.topology.stores).is_empty();
        for missing in parameters.datastores.iter().filter(is_missing) {
            add(
                Outcome::Warning,
                "StorageClasses that list a datastore which is not in sight",
                name,
                Some(missing.to_string()),
            );
        }
    }
}

fn is_in(term: &TopologySelectorTerm, labels: &impl LabelSet) -> bool {
    let mut requirements = term.match_label_expressions.iter().flatten();
    requirements.all(|it| it.values.iter().any(|value| labels.value_of(&it.key) == Some(value)))
}

struct Trial {
    /// In at least one zone.
    has_place: bool,
    /// Why each datastore was passed over where none would do, with the likeliest cause first.
    reasons: Vec<String>,
}

async fn try_placement(
    services: &Services,
    storage: &StorageUse,
    visible: &VisibleStorage,
    parameters: &Parameters,
) -> Result<Trial, Error> {
    if !visible.is_complete {
        return Err(Error::unknown("not every vCenter has listed its datastores"));
    }
    visible.require_hosts().map_err(Error::Unknown)?;
    let (topology, mut trial) = (&visible.topology, Trial { has_place: false, reasons: Vec::new() });
    let form = if storage.makes_cns && !parameters.is_migrated { Form::CnsDisk } else { Form::Path };
    for (zone, _) in trial_requests(services, topology, parameters) {
        let accessibility = Accessibility::AnyOf(Vec::from_iter(zone.clone()));
        let request = placement::for_form(
            services.volumes.storage(),
            form,
            parameters,
            &accessibility,
            TRIAL_BYTES,
            topology,
        )
        .await?;
        match (topology.choose(&request), request.unusable.values().next()) {
            (Ok(_), _) => trial.has_place = true,
            (Err(_), Some(why)) => return Err(Error::unknown(why)),
            (Err(Refusal::NoDatastoreQualifies(reasons)), None) => {
                let zone = zone.unwrap_or_default();
                trial.reasons.extend(reasons.into_iter().map(|why| format!("for {zone}, {why}")));
            }
            (Err(refusal), None) => return Err(refusal.into()),
        }
    }
    Ok(trial)
}
