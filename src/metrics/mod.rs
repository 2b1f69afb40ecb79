//! Every metric that the process serves. Each label comes from a closed set or from the config.

mod contact;
mod load;

use std::sync::Arc;

use prometheus_client::encoding::text;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::{Metric, Registry};
use tokio::time::Instant;

pub use load::{Labels, Load};

use self::contact::Contact;
use crate::vclib::Observer;

pub struct Metrics {
    registry: Registry,
    mailboxes: load::Mailboxes,
    mailbox_depth: Family<Labels<2>, Gauge>,
    in_flight: Family<Labels<2>, Gauge>,
    pub wait_seconds: Family<Labels<3>, Histogram>,
    pub handle_seconds: Family<Labels<3>, Histogram>,
    pub contact: Contact,
    pub vcenter_up: Family<Labels<1>, Gauge>,
    pub login_refused: Family<Labels<1>, Gauge>,
    pub vcenter_versions: Family<Labels<3>, Gauge>,
    pub nodes: Family<Labels<1>, Gauge>,
    pub stuck_nodes: Gauge,
    pub disconnected_nodes: Gauge,
    pub node_writes: Family<Labels<2>, Counter>,
    pub deletion_brake: Family<Labels<1>, Gauge>,
    pub events_dropped: Counter,
    pub taint_removal_delay: Histogram,
    pub initial_sync_delay: Histogram,
    pub is_leader: Family<Labels<1>, Gauge>,
    pub running_controllers: Family<Labels<2>, Gauge>,
    pub config_is_current: Gauge,
    pub cns_volumes_without_pv: Gauge,
    pub cns_volumes_out_of_date: Gauge,
    pub unprotected_volumes: Gauge,
    pub orphans: Family<Labels<1>, Gauge>,
    pub datastore_free_bytes: Family<Labels<2>, Gauge>,
    pub datastore_capacity_bytes: Family<Labels<2>, Gauge>,
    pub api_requests: Timed,
    pub operations: Timed,
    pub running_operations: Family<Labels<1>, Gauge>,
    pub oldest_operation_seconds: Family<Labels<1>, Gauge>,
}

/// One of the in-tree provider's pairs of metrics: the durations of successes, and a count of failures.
pub struct Timed {
    label: &'static str,
    seconds: Family<Labels<1>, Histogram>,
    /// A gauge, because a counter's name would gain `_total`, which existing queries lack.
    errors: Family<Labels<1>, Gauge>,
}

impl Timed {
    fn new(registry: &mut Registry, stem: &str, label: &'static str) -> Self {
        let histogram: fn() -> Histogram =
            || Histogram::new([0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0]);
        let name = |suffix| format!("cloudprovider_vsphere_{stem}_{suffix}");
        let seconds = add(
            registry,
            &name("duration_seconds"),
            "Duration of those that succeeded",
            Family::new_with_constructor(histogram),
        );
        Self { label, seconds, errors: plain(registry, &name("errors"), "Count of those that failed") }
    }

    pub async fn time<T, E>(&self, name: &str, work: impl Future<Output = Result<T, E>>) -> Result<T, E> {
        let (started, result, labels) = (Instant::now(), work.await, [(self.label, name.to_owned())]);
        match result {
            Ok(_) => self.seconds.get_or_create(&labels).observe(started.elapsed().as_secs_f64()),
            Err(_) => _ = self.errors.get_or_create(&labels).inc(),
        }
        result
    }
}

impl Metrics {
    pub fn new() -> Arc<Self> {
        let mut registry = Registry::default();
        let r = &mut registry;
        let build: Family<Labels<1>, Gauge> = plain(r, "vsphere_build_info", "The version that runs");
        build.get_or_create(&[("version", env!("CARGO_PKG_VERSION").into())]).set(1);
        let node_age = || Histogram::new(exponential_buckets(1.0, 4.0, 6));
        Arc::new(Self {
            mailbox_depth: plain(r, "vsphere_actor_mailbox_depth", "Messages waiting for an actor"),
            in_flight: plain(r, "vsphere_actor_in_flight", "Messages taken up and not yet answered"),
            wait_seconds: timings(r, "vsphere_actor_wait_seconds", "Time from sending a message to its turn"),
            handle_seconds: timings(
                r,
                "vsphere_actor_handle_seconds",
                "Time from a message's turn to its answer",
            ),
            contact: Contact {
                requests: plain(r, "vsphere_vcenter_requests", "Requests to vCenter"),
                request_seconds: timings(
                    r,
                    "vsphere_vcenter_request_seconds",
                    "Duration of requests to vCenter",
                ),
                last_answer: plain(
                    r,
                    "vsphere_vcenter_last_answer_timestamp_seconds",
                    "When a vCenter last answered",
                ),
                certificate_expiry: plain(
                    r,
                    "vsphere_vcenter_certificate_expiry_timestamp_seconds",
                    "When a vCenter's certificate expires",
                ),
            },
            vcenter_up: plain(r, "vsphere_vcenter_up", "Whether the watch on a vCenter is running"),
            login_refused: plain(r, "vsphere_vcenter_login_refused", "Whether the credentials stand refused"),
            vcenter_versions: plain(r, "cloudprovider_vsphere_vcenter_versions", "Version of each vCenter"),
            nodes: plain(r, "vsphere_nodes", "Nodes by what is known of their VM"),
            stuck_nodes: plain(r, "vsphere_nodes_stuck", "Tainted Nodes that cannot be initialised"),
            disconnected_nodes: plain(
                r,
                "vsphere_nodes_disconnected",
                "Nodes whose VM vCenter has lost touch with",
            ),
            node_writes: plain(r, "vsphere_node_writes", "Writes to Node objects"),
            deletion_brake: plain(
                r,
                "vsphere_node_deletion_brake",
                "Whether too many VMs are missing to delete Nodes",
            ),
            events_dropped: plain(r, "vsphere_events_dropped", "Events that could not be recorded"),
            taint_removal_delay: add(
                r,
                "node_controller_cloud_provider_taint_removal_delay_seconds",
                "Time from a Node's creation to the removal of its taint",
                node_age(),
            ),
            initial_sync_delay: add(
                r,
                "node_controller_initial_node_sync_delay_seconds",
                "Time from a Node's creation to the end of its initialisation",
                node_age(),
            ),
            is_leader: plain(r, "leader_election_master_status", "Whether this replica holds the Lease"),
            running_controllers: plain(
                r,
                "running_managed_controllers",
                "Controllers that run in this replica",
            ),
            config_is_current: plain(
                r,
                "vsphere_config_last_reload_successful",
                "Whether the config file is in force",
            ),
            cns_volumes_without_pv: plain(
                r,
                "vsphere_cns_volumes_without_pv",
                "CNS volumes of this cluster that no PersistentVolume names",
            ),
            cns_volumes_out_of_date: plain(
                r,
                "vsphere_cns_volumes_out_of_date",
                "CNS volumes whose entities could not be updated",
            ),
            unprotected_volumes: plain(
                r,
                "vsphere_volumes_unprotected",
                "Attached volumes that would be deleted with their VM",
            ),
            orphans: plain(
                r,
                "vsphere_volume_orphans",
                "What this cluster has made, and nothing names or holds",
            ),
            datastore_free_bytes: plain(
                r,
                "vsphere_datastore_free_bytes",
                "Free space on a datastore for volumes",
            ),
            datastore_capacity_bytes: plain(
                r,
                "vsphere_datastore_capacity_bytes",
                "Size of a datastore for volumes",
            ),
            api_requests: Timed::new(r, "api_request", "request"),
            operations: Timed::new(r, "operation", "operation"),
            running_operations: plain(
                r,
                "vsphere_volume_operations_running",
                "Volume operations that are running",
            ),
            oldest_operation_seconds: plain(
                r,
                "vsphere_volume_operation_oldest_seconds",
                "Age of the oldest of those",
            ),
            mailboxes: load::Mailboxes::default(),
            registry,
        })
    }

    /// It is among the [`Metrics::loads`] until it is dropped.
    pub fn new_load(&self, labels: Labels<2>) -> Arc<Load> {
        let [depth, in_flight] =
            [&self.mailbox_depth, &self.in_flight].map(|it| it.get_or_create_owned(&labels));
        self.mailboxes.add(labels, depth, in_flight)
    }

    /// In the order in which their actors started.
    pub fn loads(&self) -> Vec<Arc<Load>> {
        self.mailboxes.all()
    }

    pub fn request_observer(&self, vcenter: &str) -> Arc<dyn Observer> {
        self.contact.observer(vcenter)
    }

    /// In the OpenMetrics text format.
    pub fn render(&self) -> Result<String, std::fmt::Error> {
        let mut page = String::new();
        text::encode(&mut page, &self.registry).map(|()| page)
    }
}

fn add<M: Metric + Clone>(registry: &mut Registry, name: &str, help: &str, metric: M) -> M {
    registry.register(name, help, metric.clone());
    metric
}

fn plain<M: Metric + Clone + Default>(registry: &mut Registry, name: &str, help: &str) -> M {
    add(registry, name, help, M::default())
}

fn timings<const N: usize>(registry: &mut Registry, name: &str, help: &str) -> Family<Labels<N>, Histogram> {
    let histogram: fn() -> Histogram = || Histogram::new(exponential_buckets(0.001, 4.0, 9));
    add(registry, name, help, Family::new_with_constructor(histogram))
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn only_vcenters_own_replies_count_as_answers_and_only_while_it_is_configured() {
        let metrics = Metrics::new();
        let observer = metrics.request_observer("east");
        let has_answered_after = |outcome| {
            observer.request_ended("Login", outcome, Duration::ZERO);
            metrics.contact.last_answer("east").is_some()
        };
        assert_eq!(["timeout", "http_error", "fault"].map(has_answered_after), [false, false, true]);
        metrics.contact.forget("east");
        assert!(!has_answered_after("ok"));
    }
}
