//! What the kinds of login assume. Only a login that the controller would make with this config is ever tried.

use crate::actors::vcenter::VCenterApi;
use crate::selftest::verdict::{Unconfirmed, Verdict, under_test};
use crate::vclib::{self, Credentials};

const NO_CERTIFICATE: &str = "the config does not log in with a certificate";

pub struct Login {
    pub api: VCenterApi,
    /// `None` if they cannot be read.
    pub credentials: Option<Credentials>,
    pub reads_tags: bool,
}

impl Login {
    pub fn has_certificate(&self) -> bool {
        matches!(self.credentials, Some(Credentials::Certificate { .. }))
    }
}

/// The failure of a connection says nothing about what was sent over it.
pub fn is_answer(error: &vclib::Error) -> bool {
    matches!(
        error,
        vclib::Error::Fault(_)
            | vclib::Error::Credentials(_)
            | vclib::Error::LoginWithheld(_)
            | vclib::Error::Malformed(_)
            | vclib::Error::Http(..502)
    )
}

fn judge<T>(outcome: vclib::Result<T>) -> Verdict {
    match outcome {
        Err(error) if !is_answer(&error) => Err(error.into()),
        outcome => under_test(outcome).map(drop),
    }
}

/// This is the outcome of the run's own login, and no second attempt.
pub async fn token_login(login: &Login) -> Verdict {
    if !login.has_certificate() {
        return Err(Unconfirmed::skipped(NO_CERTIFICATE));
    }
    judge(login.api.session.login(None).await)
}

pub async fn signed_rest_login(login: &Login) -> Verdict {
    if !login.has_certificate() {
        return Err(Unconfirmed::skipped(NO_CERTIFICATE));
    }
    if !login.reads_tags {
        return Err(Unconfirmed::skipped(
            "the config names no tag categories, so the controller makes no such login",
        ));
    }
    read_tags(login).await
}

pub async fn cloned_session_tags(login: &Login) -> Verdict {
    if !matches!(login.credentials, Some(Credentials::SessionManager { .. })) {
        return Err(Unconfirmed::skipped("the config does not log in through a session manager"));
    }
    read_tags(login).await
}

async fn read_tags(login: &Login) -> Verdict {
    login.api.session.login(None).await?;
    judge(login.api.session.call_rest(|rest| async move { rest.category_ids().await }).await)
}
