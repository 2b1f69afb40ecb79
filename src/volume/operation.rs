//! The kinds of operation on a volume, and the steps that they go through.

use std::fmt;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OperationKind {
    Create,
    CreateWithPolicy,
    CreateWithVsanCapabilities,
    Delete,
    Attach,
    Detach,
    Grow,
    Protect,
    Move,
    ChangePolicy,
    CreateSnapshot,
    DeleteSnapshot,
    CleanUp,
    DryRun,
}

impl OperationKind {
    pub const ALL: [Self; 14] = [
        Self::Create,
        Self::CreateWithPolicy,
        Self::CreateWithVsanCapabilities,
        Self::Delete,
        Self::Attach,
        Self::Detach,
        Self::Grow,
        Self::Protect,
        Self::Move,
        Self::ChangePolicy,
        Self::CreateSnapshot,
        Self::DeleteSnapshot,
        Self::CleanUp,
        Self::DryRun,
    ];

    /// The in-tree provider's name for it, where that had one.
    pub fn name(self) -> &'static str {
        match self {
            Self::Create => "CreateVolume",
            Self::CreateWithPolicy => "CreateVolumeWithPolicy",
            Self::CreateWithVsanCapabilities => "CreateVolumeWithRawVSANPolicy",
            Self::Delete => "DeleteVolume",
            Self::Attach => "AttachVolume",
            Self::Detach => "DetachVolume",
            Self::Grow => "ExpandVolume",
            Self::Protect => "ProtectVolume",
            Self::Move => "MoveVolume",
            Self::ChangePolicy => "ModifyVolume",
            Self::CreateSnapshot => "CreateSnapshot",
            Self::DeleteSnapshot => "DeleteSnapshot",
            Self::CleanUp => "CleanUp",
            Self::DryRun => "DryRun",
        }
    }

    pub fn changes_something(self) -> bool {
        self != Self::DryRun
    }

    pub fn metric_label(self) -> String {
        format!("{}Operation", self.name())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    Planning,
    AwaitingEarlierTasks,
    CreatingDisk,
    CopyingDisk,
    RemovingCarrier,
    ProtectingDisk,
    ReconfiguringVm,
    GrowingDisk,
    DeletingDisk,
    MovingDisk,
    ChangingPolicy,
    Registering,
    TakingSnapshot,
    DeletingSnapshot,
    ChangingShare,
}

impl fmt::Display for Step {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Planning => "gathering facts",
            Self::AwaitingEarlierTasks => "waiting for vCenter's earlier tasks",
            Self::CreatingDisk => "creating the disk",
            Self::CopyingDisk => "copying the disk",
            Self::RemovingCarrier => "removing the temporary VM",
            Self::ProtectingDisk => "protecting the disk",
            Self::ReconfiguringVm => "reconfiguring the VM",
            Self::GrowingDisk => "growing the disk",
            Self::DeletingDisk => "deleting the disk",
            Self::MovingDisk => "moving the disk to its datastore",
            Self::ChangingPolicy => "changing the disk's policy",
            Self::Registering => "registering the disk with CNS",
            Self::TakingSnapshot => "taking the snapshot",
            Self::DeletingSnapshot => "deleting the snapshot",
            Self::ChangingShare => "waiting for vSAN's file service",
        })
    }
}
