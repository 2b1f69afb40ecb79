//! Decides from each vCenter's answer where a volume is. Its id names no vCenter.

use crate::error::Error;
use crate::volume::presence::Presence;
use crate::volume::refusal::Refusal;

/// What one vCenter has said about a volume.
#[derive(Clone, Debug)]
pub enum Sighting<T> {
    Found(T),
    Absent,
    /// It cannot serve CNS volumes, for this reason, and does not have this one.
    NoCns(Error),
    Unknown(Error),
}

impl<T> Sighting<T> {
    pub fn map<U>(self, change: impl FnOnce(T) -> U) -> Sighting<U> {
        match self {
            Self::Found(volume) => Sighting::Found(change(volume)),
            Self::Absent => Sighting::Absent,
            Self::NoCns(why) => Sighting::NoCns(why),
            Self::Unknown(why) => Sighting::Unknown(why),
        }
    }
}

/// One find is enough, while absence needs every vCenter's word.
pub fn among_vcenters<T>(sightings: Vec<Sighting<T>>) -> Presence<T> {
    let (mut doubt, mut lack, mut is_any_sure) = (None, None, false);
    for sighting in sightings {
        match sighting {
            Sighting::Found(volume) => return Presence::Present(volume),
            Sighting::Absent => is_any_sure = true,
            Sighting::NoCns(why) => lack = Some(why),
            Sighting::Unknown(why) => {
                doubt = doubt.filter(|earlier: &Error| !earlier.is_final()).or(Some(why))
            }
        }
    }
    match doubt.or(lack.filter(|_| !is_any_sure)) {
        Some(why) => Presence::Unknown(Refusal::Unread(why)),
        None => Presence::Absent,
    }
}

#[cfg(test)]
mod tests {
    use super::Sighting::*;
    use super::*;

    #[test]
    fn a_volume_is_absent_only_if_every_vcenter_that_could_have_it_says_so() {
        let (down, old) = (Error::unknown("no reply"), Error::Blocked("it is release 6.7".into()));
        let unknown = |why: &Error| Presence::Unknown(Refusal::Unread(why.clone()));
        for (sightings, expected) in [
            (vec![Unknown(down.clone()), Found(1)], Presence::Present(1)),
            (vec![Absent, Unknown(down.clone())], unknown(&down)),
            (vec![Unknown(down.clone()), Unknown(old.clone())], unknown(&down)),
            (vec![Absent, NoCns(old.clone())], Presence::Absent),
            (vec![NoCns(old.clone())], unknown(&old)),
        ] {
            assert_eq!(among_vcenters(sightings), expected);
        }
    }
}
