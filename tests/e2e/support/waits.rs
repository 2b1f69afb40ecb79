//! Waits for what a controller writes or reports.

use testbed::*;

pub async fn wait_for_ip(cluster: &Cluster, node: &str, ip: &str) {
    cluster.wait_for_node(node, |node| node.is_initialized() && node.addresses("InternalIP") == [ip]).await;
}

/// Waits for a Warning event whose message contains `text`, and returns the message.
pub async fn wait_for_warning(cluster: &Cluster, node: &str, text: &str) -> String {
    wait_for_warning_with_all(cluster, node, &[text]).await
}

/// For a cause that several warnings may name, in either order.
pub async fn wait_for_warning_with_all(cluster: &Cluster, node: &str, texts: &[&str]) -> String {
    let warnings = async || {
        let events = cluster.events(node).await.into_iter();
        events
            .filter(|event| event.type_.as_deref() == Some("Warning"))
            .filter_map(|event| event.message)
            .collect()
    };
    let has_text = |message: &String| texts.iter().all(|text| message.contains(text));
    let seen: Vec<String> =
        eventually(&format!("{texts:?}"), warnings, |seen: &Vec<String>| seen.iter().any(has_text)).await;
    seen.into_iter().find(has_text).unwrap()
}

pub async fn wait_for_metric(controller: &Controller, name: &str, labels: &[(&str, &str)], value: f64) {
    let read = async || controller.metrics().await.value(name, labels);
    eventually(&format!("{name}{labels:?} to be {value}"), read, |seen| *seen == Some(value)).await;
}
