//! The UUID by which a guest recognises a disk.

/// A disk's UUID as a guest sees it: 32 hex digits in lower case.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct DiskUuid(String);

impl DiskUuid {
    pub fn parse(text: &str) -> Option<Self> {
        let digits = text.trim().replace([' ', '-'], "").to_ascii_lowercase();
        (digits.len() == 32 && digits.bytes().all(|byte| byte.is_ascii_hexdigit())).then_some(Self(digits))
    }

    /// With VMware's prefix, which makes it a valid WWN.
    pub fn random() -> Self {
        Self(format!("6000c29{}", &uuid::Uuid::new_v4().simple().to_string()[7..]))
    }

    /// As the disk manager writes it: bytes apart, and a hyphen in the middle.
    pub(super) fn spaced(&self) -> String {
        let half = |start: usize| {
            Vec::from_iter((start..start + 16).step_by(2).map(|at| &self.0[at..at + 2])).join(" ")
        };
        format!("{}-{}", half(0), half(16))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}
