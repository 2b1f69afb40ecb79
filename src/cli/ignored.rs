//! The flags of cloud-provider-vsphere that mean nothing here. Each is accepted, and logged without its value.

use clap::parser::ValueSource;
use clap::{Arg, ArgAction, ArgMatches};

/// Flags that are ignored for one reason. A name that ends in `=` takes a value; the others are switches.
struct Group {
    reason: &'static str,
    flags: &'static str,
}

const GROUPS: [Group; 12] = [
    Group {
        reason: "changes are watched, not polled for",
        flags: "node-monitor-period= node-status-update-frequency= node-sync-period= min-resync-period= \
                concurrent-node-status-updates= controller-start-interval=",
    },
    Group {
        reason: "load balancers and routes are not served",
        flags: "cluster-name= allocate-node-cidrs cluster-cidr= cidr-allocator-type= \
                route-reconciliation-period= concurrent-service-syncs=",
    },
    Group {
        reason: "paravirtual mode is not served",
        flags: "is-legacy-paravirtual enable-vpc-mode pod-ip-pool-type=",
    },
    Group {
        reason: "nothing here depends on it",
        flags: "feature-gates= emulated-version= allow-untagged-cloud external-cloud-volume-plugin= \
                kube-api-content-type= profiling contention-profiling",
    },
    Group {
        reason: "no migration Lease is taken; turn off kube-controller-manager's cloud controllers first",
        flags: "enable-leader-migration leader-migration-config=",
    },
    Group {
        reason: "logs go to standard error, unbuffered",
        flags: "vmodule= log-flush-frequency= logtostderr alsologtostderr stderrthreshold= log-dir= log-file= \
                log-file-max-size= log-backtrace-at= add-dir-header skip-headers skip-log-headers one-output \
                log-json-split-stream log-json-info-buffer-size= log-text-split-stream \
                log-text-info-buffer-size=",
    },
    Group {
        reason: "every metric is always served",
        flags: "show-hidden-metrics-for-version= disabled-metrics= allow-metric-labels= \
                allow-metric-labels-manifest=",
    },
    Group {
        reason: "HTTPS has one certificate, HTTP/1.1, ECDHE with AEAD ciphers, and always SO_REUSEADDR",
        flags: "cert-dir= tls-cipher-suites= tls-curve-preferences= tls-sni-cert-key= permit-address-sharing \
                http2-max-streams-per-connection= disable-http2-serving",
    },
    Group {
        reason: "each request is reviewed afresh, and refused if that fails",
        flags: "authentication-token-webhook-cache-ttl= authentication-tolerate-lookup-failure \
                authorization-webhook-cache-authorized-ttl= authorization-webhook-cache-unauthorized-ttl=",
    },
    Group {
        reason: "a front proxy's headers are never trusted",
        flags: "requestheader-allowed-names= requestheader-client-ca-file= requestheader-extra-headers-prefix= \
                requestheader-group-headers= requestheader-uid-headers= requestheader-username-headers=",
    },
    Group {
        reason: "no webhook is served",
        flags: "webhooks= webhook-bind-address= webhook-secure-port= webhook-cert-dir= webhook-tls-cert-file= \
                webhook-tls-private-key-file=",
    },
    Group { reason: "plain HTTP is served on --http-address", flags: "address= port=" },
];

#[derive(Debug)]
pub struct Flag {
    pub name: &'static str,
    takes_value: bool,
    reason: &'static str,
}

impl Flag {
    pub fn log(&self) {
        tracing::info!("--{} is ignored: {}", self.name, self.reason);
    }
}

pub fn all() -> impl Iterator<Item = Flag> {
    GROUPS.iter().flat_map(|group| {
        group.flags.split_whitespace().map(|flag| Flag {
            name: flag.trim_end_matches('='),
            takes_value: flag.ends_with('='),
            reason: group.reason,
        })
    })
}

pub fn arguments() -> impl Iterator<Item = Arg> {
    all().map(|flag| {
        let action = if flag.takes_value { ArgAction::Set } else { ArgAction::SetTrue };
        Arg::new(flag.name).long(flag.name).action(action).hide(true)
    })
}

pub fn given(matches: &ArgMatches) -> Vec<Flag> {
    all().filter(|flag| matches.value_source(flag.name) == Some(ValueSource::CommandLine)).collect()
}
