//! A storage policy, as a request puts it on a disk.

use crate::vclib::wire::Xml;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Profile {
    Id(String),
    /// vSAN capabilities, as an S-expression.
    Inline(String),
}

impl Profile {
    pub(in crate::vclib) fn optional(profile: Option<&Self>) -> Xml {
        profile.map(Self::spec).unwrap_or_default()
    }

    pub(in crate::vclib) fn spec(&self) -> Xml {
        let fields = match self {
            Self::Id(id) => Xml::new().text("profileId", id),
            Self::Inline(capabilities) => {
                let data =
                    Xml::new().text("extensionKey", "com.vmware.vim.sps").text("objectData", capabilities);
                Xml::new().text("profileId", "").nest("profileData", data)
            }
        };
        Xml::new().typed("profile", "VirtualMachineDefinedProfileSpec", fields)
    }
}
