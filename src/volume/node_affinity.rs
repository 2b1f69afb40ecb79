//! The Nodes on which the scheduler lets a pod use a PersistentVolume.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::{NodeSelectorRequirement, NodeSelectorTerm, PersistentVolume};

use crate::node::labels::{LabelSet, REGION, ZONE};

/// Kubernetes' old way to put several zones in one label.
pub const ZONE_SEPARATOR: &str = "__";

pub fn admits(pv: &PersistentVolume, node: &str, labels: &impl LabelSet) -> bool {
    let required = pv.spec.as_ref().and_then(|spec| spec.node_affinity.as_ref()?.required.as_ref());
    required.is_none_or(|it| it.node_selector_terms.iter().any(|term| fits(term, node, labels)))
        && pv.metadata.labels.as_ref().is_none_or(|own| is_in_zones(own, labels))
}

/// An in-tree PersistentVolume may have only labels. They do not bind a Node that has no zone.
fn is_in_zones(own: &BTreeMap<String, String>, node: &impl LabelSet) -> bool {
    [ZONE, REGION].iter().all(|label| match label.value_in(own).zip(label.value_in(node)) {
        Some((allowed, value)) => allowed.split(ZONE_SEPARATOR).any(|it| it == value),
        None => true,
    })
}

fn fits(term: &NodeSelectorTerm, node: &str, labels: &impl LabelSet) -> bool {
    // CSI migration reads an in-tree volume's old keys as the new ones, so a Node may have either.
    let label = |key: &str| match [ZONE, REGION].iter().find(|it| [it.ga, it.beta].contains(&key)) {
        Some(label) => label.value_in(labels),
        None => labels.value_of(key),
    };
    term.match_expressions.iter().flatten().all(|it| holds(it, label(&it.key)))
        && term.match_fields.iter().flatten().all(|it| holds(it, Some(node)))
}

/// An operator that is not known holds, since to admit a Node too many only makes a move stricter.
fn holds(
    NodeSelectorRequirement { operator, values, .. }: &NodeSelectorRequirement,
    value: Option<&str>,
) -> bool {
    let is_listed = values.iter().flatten().any(|it| Some(&**it) == value);
    match operator.as_str() {
        "In" => is_listed,
        "NotIn" => !is_listed,
        "Exists" => value.is_some(),
        "DoesNotExist" => value.is_none(),
        _ => true,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn requiring(terms: Value) -> Value {
        json!({"spec": {"nodeAffinity": {"required": {"nodeSelectorTerms": terms}}}})
    }

    fn term(key: &str, operator: &str, values: &[&str]) -> Value {
        json!({"matchExpressions": [{"key": key, "operator": operator, "values": values}]})
    }

    #[test]
    fn a_node_is_admitted_by_any_term_and_by_the_old_zone_labels() {
        let labels = BTreeMap::from([(ZONE.ga.to_owned(), "a".to_owned()), ("rack".into(), "1".into())]);
        let by_name =
            |name| json!([{"matchFields": [{"key": "metadata.name", "operator": "In", "values": [name]}]}]);
        for (pv, is_admitted) in [
            (json!({}), true),
            (requiring(json!([term(ZONE.ga, "In", &["b"])])), false),
            (requiring(json!([term(ZONE.ga, "In", &["b"]), term("rack", "In", &["1"])])), true),
            (requiring(json!([term(ZONE.beta, "In", &["a"])])), true),
            (requiring(json!([term("rack", "NotIn", &["1"])])), false),
            (requiring(json!([term("gpu", "Exists", &[])])), false),
            (requiring(json!([term("gpu", "DoesNotExist", &[])])), true),
            (requiring(by_name("wrk-1")), true),
            (requiring(by_name("wrk-2")), false),
            (json!({"metadata": {"labels": {ZONE.beta: "b__a"}}}), true),
            (json!({"metadata": {"labels": {ZONE.beta: "b"}}}), false),
        ] {
            assert_eq!(
                admits(&serde_json::from_value(pv.clone()).unwrap(), "wrk-1", &labels),
                is_admitted,
                "{pv}"
            );
        }
    }
}
