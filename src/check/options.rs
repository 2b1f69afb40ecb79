//! How the controller is, or will be, run.

use std::fmt;

use crate::k8s::LeaseOptions;
use crate::node::plan::Policy;

pub const ACCOUNT_PREFIX: &str = "system:serviceaccount:";
pub const SYSTEM_NAMESPACE: &str = "kube-system";

pub struct Options {
    pub policy: Policy,
    pub deployment: Deployment,
    pub driver: String,
    pub volumes: VolumeMode,
    pub makes_cns: bool,
    pub csi_namespace: String,
    pub switch: Option<Direction>,
}

/// Of a switch between VMware's CSI driver and this one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    TakeOver,
    HandBack,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum VolumeMode {
    Auto,
    Required,
    Off,
}

/// What decides the permissions that the controller needs, and who needs them.
pub struct Deployment {
    /// `None` leaves it to be worked out.
    pub account: Option<Account>,
    /// Who writes Nodes and who reads Secrets, if not the pod.
    pub borrowed_accounts: Option<[&'static str; 2]>,
    pub lease: Option<LeaseOptions>,
    pub cluster_id_config_map: String,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Account {
    /// Whoever the kubeconfig names.
    Caller,
    Service {
        namespace: String,
        name: String,
    },
}

impl Account {
    pub(super) fn system(name: &str) -> Self {
        Self::Service { namespace: SYSTEM_NAMESPACE.into(), name: name.into() }
    }

    pub(super) fn of_user(user: &str) -> Option<Self> {
        let (namespace, name) = user.strip_prefix(ACCOUNT_PREFIX)?.split_once(':')?;
        Some(Self::Service { namespace: namespace.into(), name: name.into() })
    }
}

impl fmt::Display for Account {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Caller => f.write_str("the kubeconfig's user"),
            Self::Service { namespace, name } => write!(f, "service account {namespace}/{name}"),
        }
    }
}
