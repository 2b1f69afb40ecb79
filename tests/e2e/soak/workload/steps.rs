//! The steps of a volume's life, and what each needs first.

use crate::soak::promises::{Kind, Volume};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Step {
    Create,
    CreateWithPolicy,
    Delete,
    Grow,
    Attach,
    AbandonAttach,
    AttachElsewhereToo,
    Detach,
    DetachUnseen,
    Snapshot,
    Restore,
    DeleteSnapshot,
    Clone,
    Move,
    StorageVmotion,
}

impl Step {
    pub fn all_for(kind: Kind) -> Vec<Self> {
        let mut steps = vec![
            Self::Create,
            Self::Delete,
            Self::Grow,
            Self::Attach,
            Self::AttachElsewhereToo,
            Self::Detach,
        ];
        if kind != Kind::Share {
            steps.extend([Self::CreateWithPolicy, Self::AbandonAttach, Self::DetachUnseen, Self::Clone]);
            steps.extend([
                Self::Snapshot,
                Self::Restore,
                Self::DeleteSnapshot,
                Self::Move,
                Self::StorageVmotion,
            ]);
        }
        steps
    }

    /// The step that can be taken now on the way to this one, which may be this one itself.
    pub fn first_on_the_way(self, volume: Option<&Volume>) -> Self {
        self.prerequisite(volume).map_or(self, |earlier| earlier.first_on_the_way(volume))
    }

    fn prerequisite(self, volume: Option<&Volume>) -> Option<Self> {
        let is_creation = matches!(self, Self::Create | Self::CreateWithPolicy);
        let Some(volume) = volume else { return (!is_creation).then_some(Self::Create) };
        let (is_attached, has_snapshot) = (volume.attachment.is_some(), volume.snapshot.is_some());
        match self {
            _ if is_creation => Some(Self::Delete),
            Self::Delete | Self::Attach | Self::AbandonAttach if is_attached => Some(Self::Detach),
            // vSphere takes no snapshot of a disk that is attached as independent, and copies none that is locked.
            Self::Snapshot | Self::Clone if is_attached && volume.kind() == Kind::Path => Some(Self::Detach),
            Self::Detach | Self::DetachUnseen | Self::AttachElsewhereToo | Self::StorageVmotion
                if !is_attached =>
            {
                Some(Self::Attach)
            }
            Self::Delete | Self::Grow | Self::Snapshot if has_snapshot => Some(Self::DeleteSnapshot),
            Self::Restore | Self::DeleteSnapshot if !has_snapshot => Some(Self::Snapshot),
            _ => None,
        }
    }
}
