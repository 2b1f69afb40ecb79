//! The name by which a guest tells its disks apart.

use std::fmt;

use uuid::Uuid;

/// A VMDK's UUID, as the guest sees it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Wwn(Uuid);

impl Wwn {
    pub fn parse(text: &str) -> Option<Self> {
        Uuid::try_parse(&text.trim().replace([' ', '-'], "")).ok().filter(|uuid| !uuid.is_nil()).map(Self)
    }
}

impl fmt::Display for Wwn {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.simple().fmt(f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const FIRST: &str = "6000c29a1b2c3d4e5f60718293a4b5c6";

    #[test]
    fn a_wwn_is_32_hex_digits_in_any_spelling_and_nothing_else() {
        assert_eq!(Wwn::parse("6000C29A-1b2c-3d4e-5f60-718293a4b5c6").unwrap().to_string(), FIRST);
        for bad in ["", "6000c29", "../../sda", &"0".repeat(32), &format!("{FIRST}-part1")] {
            assert_eq!(Wwn::parse(bad), None, "{bad}");
        }
    }
}
