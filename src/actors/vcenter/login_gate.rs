//! The credentials that one vCenter has refused to this process. The record that all replicas share cannot tell one
//! password from another.

use std::time::Duration;

use tokio::time::Instant;

use crate::actors::logins::REFUSAL_PAUSE;
use crate::vclib::Credentials;

#[derive(Default)]
pub struct LoginGate {
    /// Several, so that switching back and forth between two wrong passwords gains no attempts.
    refused: Vec<(Credentials, Instant)>,
}

impl LoginGate {
    pub fn refuse(&mut self, credentials: Credentials, now: Instant) {
        self.refused.retain(|(_, until)| *until > now);
        self.refused.push((credentials, now + REFUSAL_PAUSE));
    }

    /// For credentials that another replica has probably had refused. The shared record says how long they rest.
    pub fn suspect(&mut self, credentials: &Credentials, now: Instant) {
        if !self.stands_refused(credentials) {
            self.refused.push((credentials.clone(), now));
        }
    }

    /// Ends no pause: the other of the two APIs may have just refused the same credentials.
    pub fn accept(&mut self, credentials: &Credentials, now: Instant) {
        self.refused.retain(|(refused, until)| refused != credentials || *until > now);
    }

    /// A refusal stands past its pause, until a login succeeds.
    pub fn stands_refused(&self, credentials: &Credentials) -> bool {
        self.refused.iter().any(|(refused, _)| refused == credentials)
    }

    /// How long these credentials must still rest.
    pub fn pause(&self, credentials: &Credentials, now: Instant) -> Option<Duration> {
        let resting = self.refused.iter().find(|(refused, until)| refused == credentials && *until > now);
        resting.map(|(_, until)| *until - now)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::vclib::Secret;

    fn password(text: &str) -> Credentials {
        Credentials::from_pair(Secret::new("reader"), Secret::new(text))
    }

    #[test]
    fn refused_credentials_rest_for_minutes_and_others_do_not() {
        let (mut gate, start) = (LoginGate::default(), Instant::now());
        gate.refuse(password("old"), start);
        gate.refuse(password("typo"), start);
        let three_minutes_on = start + Duration::from_secs(180);
        assert_eq!(gate.pause(&password("old"), three_minutes_on), Some(Duration::from_secs(120)));
        assert_eq!(gate.pause(&password("new"), start), None);
        assert_eq!(gate.pause(&password("old"), start + REFUSAL_PAUSE), None);
    }

    #[test]
    fn a_refusal_stands_until_a_login_after_its_pause_succeeds() {
        let (mut gate, start) = (LoginGate::default(), Instant::now());
        gate.refuse(password("locked"), start);
        gate.accept(&password("locked"), start);
        gate.accept(&password("other"), start + REFUSAL_PAUSE);
        assert!(gate.stands_refused(&password("locked")) && !gate.stands_refused(&password("other")));
        gate.accept(&password("locked"), start + REFUSAL_PAUSE);
        assert!(!gate.stands_refused(&password("locked")));
    }
}
