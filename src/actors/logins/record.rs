//! The record of each account's recent logins, which says when another may be tried.
//!
//! A login is entered before it is sent, and counts as refused until it is known not to be. As JSON, this is a stored
//! format. It holds nothing that is made from a password.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};

pub const REFUSAL_PAUSE: Duration = Duration::from_secs(300);
const MOST_REFUSALS: usize = 2;
/// Three minutes, and a margin for the replicas' clocks.
const WINDOW_SECONDS: u64 = 190;
/// Replicas that start together wait this long for the first one's answer, so that one refusal serves them all.
const HEAD_START_SECONDS: u64 = 3;
/// A time further ahead was written by a wrong clock, or for an unusually long `--vcenter-timeout`.
const LONGEST_SECONDS: u64 = 600;

/// By a short digest of the account's name.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Logins(BTreeMap<String, Vec<Attempt>>);

/// Times are in seconds since 1970.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Attempt {
    id: String,
    server: String,
    state: State,
    at: u64,
    counts_until: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
enum State {
    Running,
    Unanswered,
    Refused,
    /// It was refused, and that server has accepted a login since.
    Superseded,
}

/// What one process knows of the credentials that it has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Standing {
    Untried,
    Accepted,
    Refused,
}

#[derive(Clone, Debug)]
pub struct Candidate {
    /// Of this attempt. An edit whose reply was lost is repeated under the same id.
    pub id: String,
    pub account: String,
    pub server: String,
    pub standing: Standing,
    /// The refusals that were on record when the process got these credentials, or last logged in with them. Any
    /// other was probably of the same credentials. `None` at the first look.
    pub earlier_refusals: Option<Vec<String>>,
    pub deadline: Duration,
}

#[derive(Clone, Debug)]
pub enum LoginEdit {
    Look,
    Begin,
    End(Outcome),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    Accepted,
    Refused,
    /// A slow directory may have refused the password after we stopped waiting.
    TimedOut,
    /// The credentials were not judged.
    Failed,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    Free,
    /// Other logins are under way, and may end at any moment.
    Wait,
    /// The server has lately refused what were probably the same credentials.
    Resting,
    /// The account has had all the refusals that it may.
    Spent,
}

impl Logins {
    /// Returns the verdict on the record as it was, and the ids of the account's refusals as they are afterwards.
    pub fn apply(&mut self, candidate: &Candidate, edit: &LoginEdit, now: u64) -> (Verdict, Vec<String>) {
        self.0.values_mut().for_each(|attempts| attempts.retain_mut(|attempt| attempt.matters(now)));
        let attempts = self.0.entry(candidate.account.clone()).or_default();
        let verdict = candidate.judge(attempts, now);
        match edit {
            LoginEdit::Begin if verdict == Verdict::Free => {
                candidate.enter(attempts, Some(State::Running), now)
            }
            LoginEdit::Look | LoginEdit::Begin => {}
            LoginEdit::End(outcome) => candidate.end(attempts, *outcome, now),
        }
        let refusals =
            attempts.iter().filter(|it| it.state == State::Refused).map(|it| it.id.clone()).collect();
        self.0.retain(|_, attempts| !attempts.is_empty());
        (verdict, refusals)
    }

    /// Takes over the attempts of `other` that this lacks.
    pub fn absorb(&mut self, other: &Self) {
        for (account, attempts) in &other.0 {
            let own = self.0.entry(account.clone()).or_default();
            let missing = attempts.iter().filter(|it| own.iter().all(|known| known.id != it.id));
            own.extend(Vec::from_iter(missing.cloned()));
        }
    }
}

impl Attempt {
    fn matters(&mut self, now: u64) -> bool {
        self.counts_until = self.counts_until.min(now + LONGEST_SECONDS);
        self.at = self.at.min(now + LONGEST_SECONDS - REFUSAL_PAUSE.as_secs());
        now < self.counts_until || self.is_resting(now)
    }

    fn is_resting(&self, now: u64) -> bool {
        self.state == State::Refused && now < self.at + REFUSAL_PAUSE.as_secs()
    }
}

impl Candidate {
    fn judge(&self, attempts: &[Attempt], now: u64) -> Verdict {
        let others = || attempts.iter().filter(|it| it.id != self.id);
        let on_server = || others().filter(|it| it.server == self.server);
        let is_news = |it: &Attempt| self.earlier_refusals.as_ref().is_some_and(|ids| !ids.contains(&it.id));
        if on_server().any(|it| it.is_resting(now) && is_news(it)) {
            return Verdict::Resting;
        }
        let counted = || others().filter(|it| now < it.counts_until);
        let is_under_way =
            |it: &Attempt| it.state == State::Running && now <= it.at + self.deadline.as_secs();
        let has_head_start = |it: &Attempt| it.state == State::Running && now < it.at + HEAD_START_SECONDS;
        // Credentials that were refused leave one attempt for their correction.
        let is_retry = self.standing == Standing::Refused;
        let must_leave_one =
            is_retry && counted().any(|it| matches!(it.state, State::Refused | State::Superseded));
        if must_leave_one || counted().filter(|it| !is_under_way(it)).count() >= MOST_REFUSALS {
            Verdict::Spent
        } else if counted().count() >= MOST_REFUSALS
            || on_server().any(has_head_start)
            || (is_retry && counted().any(is_under_way))
        {
            Verdict::Wait
        } else {
            Verdict::Free
        }
    }

    fn end(&self, attempts: &mut Vec<Attempt>, outcome: Outcome, now: u64) {
        let state = match outcome {
            Outcome::Refused => Some(State::Refused),
            Outcome::TimedOut if self.standing != Standing::Accepted => Some(State::Unanswered),
            Outcome::Accepted | Outcome::TimedOut | Outcome::Failed => None,
        };
        self.enter(attempts, state, now);
        if outcome == Outcome::Accepted {
            let refused =
                attempts.iter_mut().filter(|it| it.server == self.server && it.state == State::Refused);
            refused.for_each(|it| it.state = State::Superseded);
        }
    }

    fn enter(&self, attempts: &mut Vec<Attempt>, state: Option<State>, now: u64) {
        attempts.retain(|it| it.id != self.id);
        let running = self.deadline.as_secs().min(LONGEST_SECONDS) + 1;
        attempts.extend(state.map(|state| {
            let seconds = match (state, self.standing) {
                // If this process dies now, credentials that have worked were most likely not refused.
                (State::Running, Standing::Accepted) => running,
                (State::Running, _) => running + WINDOW_SECONDS,
                _ => WINDOW_SECONDS,
            };
            Attempt {
                id: self.id.clone(),
                server: self.server.clone(),
                state,
                at: now,
                counts_until: now + seconds,
            }
        }));
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::Verdict::{Free, Resting, Spent, Wait};
    use super::*;

    fn candidate(id: &str, server: &str) -> Candidate {
        Candidate {
            id: id.into(),
            account: "k8s".into(),
            server: server.into(),
            standing: Standing::Untried,
            earlier_refusals: None,
            deadline: Duration::from_secs(30),
        }
    }

    fn begin(logins: &mut Logins, candidate: &Candidate, now: u64) -> Verdict {
        logins.apply(candidate, &LoginEdit::Begin, now).0
    }

    fn attempt(logins: &mut Logins, candidate: &Candidate, outcome: Outcome, now: u64) {
        assert_eq!(begin(logins, candidate, now), Free);
        logins.apply(candidate, &LoginEdit::End(outcome), now);
    }

    #[test]
    fn replicas_that_start_together_share_one_refusal_and_follow_the_first_success() {
        let (mut logins, first) = (Logins::default(), candidate("1", "north"));
        let second = Candidate { earlier_refusals: Some(Vec::new()), ..candidate("2", "north") };
        assert_eq!([begin(&mut logins, &first, 0), begin(&mut logins, &second, 0)], [Free, Wait]);
        logins.apply(&first, &LoginEdit::End(Outcome::Refused), 0);
        assert_eq!(begin(&mut logins, &second, 299), Resting);
        attempt(&mut logins, &candidate("corrected", "north"), Outcome::Accepted, 10);
        assert_eq!(begin(&mut logins, &second, 10), Free);
    }

    #[test]
    fn a_retry_leaves_one_attempt_for_a_correction_or_for_another_vcenter() {
        let mut logins = Logins::default();
        attempt(&mut logins, &candidate("1", "north"), Outcome::Refused, 0);
        let retry = Candidate { standing: Standing::Refused, ..candidate("2", "south") };
        assert_eq!(
            [189, 190].map(|now| logins.clone().apply(&retry, &LoginEdit::Look, now).0),
            [Spent, Free]
        );
        attempt(&mut logins, &candidate("3", "east"), Outcome::Accepted, 1);
        attempt(&mut logins, &candidate("4", "north"), Outcome::Refused, 2);
        assert_eq!(begin(&mut logins, &candidate("5", "east"), 3), Spent);
        assert_eq!(
            begin(&mut logins, &Candidate { account: "other".into(), ..candidate("6", "east") }, 3),
            Free
        );
    }

    #[test]
    fn a_login_without_an_answer_counts_unless_the_credentials_have_worked() {
        for (standing, expected) in [(Standing::Untried, Spent), (Standing::Accepted, Free)] {
            let mut logins = Logins::default();
            attempt(
                &mut logins,
                &Candidate { standing, ..candidate("timed out", "north") },
                Outcome::TimedOut,
                0,
            );
            begin(&mut logins, &Candidate { standing, ..candidate("killed", "north") }, 0);
            assert_eq!(begin(&mut logins, &candidate("next", "north"), 60), expected);
        }
    }

    #[test]
    fn the_record_keeps_its_stored_form_and_a_wrong_clock_stops_logins_for_ten_minutes_at_most() {
        let attempt = r#"{"id":"1","server":"north:443","state":"refused","at":90000,"countsUntil":90190}"#;
        let stored = format!(r#"{{"k8s":[{attempt},{attempt}]}}"#);
        let mut logins: Logins = serde_json::from_str(&stored).unwrap();
        assert_eq!(serde_json::to_string(&logins).unwrap(), stored);
        assert_eq!([0, 600].map(|now| begin(&mut logins, &candidate("2", "south"), now)), [Spent, Free]);
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(3),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        /// Each step is a new process, which remembers nothing and may die before it records its refusal.
        #[test]
        fn no_three_refusals_fall_into_three_minutes(steps in prop::collection::vec((0..100_u64, 0..3_u8, any::<bool>()), 0..60)) {
            let (mut logins, mut now, mut refusals) = (Logins::default(), 0, Vec::<u64>::new());
            for (id, (pause, server, dies)) in steps.into_iter().enumerate() {
                now += pause;
                let candidate = candidate(&id.to_string(), &server.to_string());
                if begin(&mut logins, &candidate, now) == Free {
                    refusals.push(now);
                    if !dies {
                        logins.apply(&candidate, &LoginEdit::End(Outcome::Refused), now);
                    }
                }
            }
            prop_assert!(refusals.windows(3).all(|three| three[2] - three[0] > 180), "{refusals:?}");
        }
    }
}
