//! The kinds of fault, and how often the present storm draws each.

use std::cell::RefCell;

use super::random::{chance, one_of};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fault {
    VCenter(Wire),
    Api(Wire),
    /// Someone else writes an object just before the product does.
    Conflict,
    BrokenWatch,
    LateEvent,
    /// The API server no longer has the version that a watch starts from.
    ExpiredWatch,
    FailedTask,
    /// The task has done its work, and fails all the same.
    TaskFailedAfterWork,
    SlowTask,
    CallToTwoReplicas,
    /// DeleteVolume comes while the PersistentVolume is bound.
    DeleteOfBoundVolume,
    /// A second Node asks for a volume that is attached.
    SecondAttachment,
    Incident(Incident),
}

/// What happens to one request.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Wire {
    LostRequest,
    LostReply,
    /// The connection breaks, and the request arrives afterwards.
    LateRequest,
    Unavailable,
    Hang,
    SlowRequest,
    SlowReply,
}

/// What happens to a replica, a server or the inventory, at a moment of its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Incident {
    KilledReplica,
    PausedReplica,
    ReplicaCutOff,
    ApiServerOutage,
    VCenterRestart,
    ExpiredSession,
    DisconnectedHost,
    InaccessibleDatastore,
    HiddenVm,
    PoweredOffVm,
    ReregisteredVm,
    DestroyedVm,
    VMotion,
    StorageVMotion,
}

impl Wire {
    pub const ALL: [Self; 7] = [
        Self::LostRequest,
        Self::LostReply,
        Self::LateRequest,
        Self::Unavailable,
        Self::Hang,
        Self::SlowRequest,
        Self::SlowReply,
    ];
}

impl Incident {
    pub const ALL: [Self; 14] = [
        Self::KilledReplica,
        Self::PausedReplica,
        Self::ReplicaCutOff,
        Self::ApiServerOutage,
        Self::VCenterRestart,
        Self::ExpiredSession,
        Self::DisconnectedHost,
        Self::InaccessibleDatastore,
        Self::HiddenVm,
        Self::PoweredOffVm,
        Self::ReregisteredVm,
        Self::DestroyedVm,
        Self::VMotion,
        Self::StorageVMotion,
    ];
}

impl Fault {
    pub fn all() -> impl Iterator<Item = Self> {
        let others = [
            Self::Conflict,
            Self::BrokenWatch,
            Self::LateEvent,
            Self::ExpiredWatch,
            Self::FailedTask,
            Self::TaskFailedAfterWork,
            Self::SlowTask,
            Self::CallToTwoReplicas,
            Self::DeleteOfBoundVolume,
            Self::SecondAttachment,
        ];
        let wire = Wire::ALL.into_iter().flat_map(|it| [Self::VCenter(it), Self::Api(it)]);
        wire.chain(others).chain(Incident::ALL.map(Self::Incident))
    }

    /// In 10,000 occasions, in the mildest storm. Those that hold work up for long are rarer, or little would get done.
    fn rate(self) -> u32 {
        match self {
            Self::VCenter(it) | Self::Api(it) => match it {
                Wire::Hang => 4,
                Wire::SlowRequest | Wire::SlowReply => 15,
                Wire::LostRequest | Wire::LostReply | Wire::LateRequest | Wire::Unavailable => 60,
            },
            Self::SlowTask => 50,
            Self::Conflict
            | Self::BrokenWatch
            | Self::LateEvent
            | Self::FailedTask
            | Self::TaskFailedAfterWork => 150,
            Self::ExpiredWatch
            | Self::CallToTwoReplicas
            | Self::DeleteOfBoundVolume
            | Self::SecondAttachment => 600,
            Self::Incident(_) => 0,
        }
    }
}

struct Storm {
    kinds: Vec<Fault>,
    severity: u32,
}

thread_local!(static STORM: RefCell<Option<Storm>> = const { RefCell::new(None) });

/// Returns the storm's kinds of fault. Some bugs show only while other faults keep out of the way, so every storm but
/// the first leaves some kinds out.
pub fn begin_storm(is_first: bool) -> Vec<Fault> {
    let (share, severity) = if is_first { (100, 1) } else { (one_of(&[30, 60, 90]), one_of(&[1, 3, 6, 12])) };
    let kinds = Vec::from_iter(Fault::all().filter(|_| chance(share)));
    STORM.set(Some(Storm { kinds: kinds.clone(), severity }));
    kinds
}

pub fn end_storm() {
    STORM.set(None);
}

pub fn is_stormy() -> bool {
    STORM.with_borrow(Option::is_some)
}

/// Whether the fault happens on this occasion. `weight` multiplies its rate.
pub fn strikes(fault: Fault, weight: u32) -> bool {
    STORM.with_borrow(|storm| {
        storm.as_ref().is_some_and(|storm| {
            fastrand::u32(..10_000) < fault.rate() * storm.severity * weight && storm.kinds.contains(&fault)
        })
    })
}
