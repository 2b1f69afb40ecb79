//! Decides who may read what on the secure port, by asking the API server. No answer means no access.

use std::str::FromStr;
use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::StatusCode;
use axum::http::header::AUTHORIZATION;
use axum::http::request::Parts;
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use k8s_openapi::api::authentication::v1::{SelfSubjectReview, TokenReview, TokenReviewSpec, UserInfo};
use k8s_openapi::api::authorization::v1::{
    NonResourceAttributes, SubjectAccessReview, SubjectAccessReviewSpec,
};
use kube::Api;
use kube::api::PostParams;
use tokio::sync::Semaphore;
use tokio::time::timeout;

use super::client_certificate::{ClientAuthority, UnverifiedChain};
use super::probes::{PROBE_DEADLINE, READINESS_PATH};
use crate::k8s::installation::{STATUS_AUDIENCE, STATUS_TOKEN_HEADER};

/// Anyone can ask for a review, so this bounds what strangers can make us ask of the API server.
const REVIEWS_AT_ONCE: usize = 4;
/// The API server would allow its members anything, so it need not be asked.
const SUPERUSERS: &str = "system:masters";
/// What `status` and `support-bundle` read with a token of this replica's own account.
const STATUS_TOKEN_PATHS: [&str; 2] = ["/status.json", "/metrics"];

/// Marks a request that got in only because its path is open.
#[derive(Clone, Copy)]
pub struct Anonymous;

/// A path that anyone may read, without its leading slash.
#[derive(Clone, Debug)]
pub enum OpenPath {
    Exactly(String),
    StartingWith(String),
}

impl FromStr for OpenPath {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let path = text.strip_prefix('/').unwrap_or(text);
        match path.split_once('*') {
            None => Ok(Self::Exactly(path.into())),
            Some((start, "")) => Ok(Self::StartingWith(start.into())),
            Some(_) => Err("a * may stand only at the end"),
        }
    }
}

impl OpenPath {
    fn covers(&self, path: &str) -> bool {
        path.strip_prefix('/').is_some_and(|path| match self {
            Self::Exactly(open) => path == open,
            Self::StartingWith(start) => path.starts_with(start),
        })
    }
}

enum Refusal {
    Unidentified,
    Forbidden,
    CannotTell(String),
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let answer = match self {
            Self::Unidentified => {
                (StatusCode::UNAUTHORIZED, "send a valid bearer token or client certificate")
            }
            Self::Forbidden => (StatusCode::FORBIDDEN, "RBAC does not allow this user this path"),
            Self::CannotTell(why) => {
                tracing::warn!("refused an HTTPS request: {why}");
                (StatusCode::INTERNAL_SERVER_ERROR, "access cannot be reviewed; the log says why")
            }
        };
        answer.into_response()
    }
}

pub struct AccessControl {
    open_paths: Vec<OpenPath>,
    authority: ClientAuthority,
    token_reviews: Api<TokenReview>,
    access_reviews: Api<SubjectAccessReview>,
    own_identity: Api<SelfSubjectReview>,
    turns: Semaphore,
}

pub async fn guard(State(gate): State<Arc<AccessControl>>, request: Request, next: Next) -> Response {
    let (mut head, body) = request.into_parts();
    let path = head.uri.path();
    if !gate.open_paths.iter().any(|open| open.covers(path)) {
        if let Err(refusal) = gate.review(&head).await {
            return refusal.into_response();
        }
    } else if path != READINESS_PATH || gate.review(&head).await.is_err() {
        // Only readiness has more to tell a known caller, so no other probe waits for a review.
        head.extensions.insert(Anonymous);
    }
    next.run(Request::from_parts(head, body)).await
}

impl AccessControl {
    pub fn new(
        open_paths: Vec<OpenPath>,
        authority: ClientAuthority,
        authentication: kube::Client,
        authorisation: kube::Client,
        own: kube::Client,
    ) -> Self {
        let (token_reviews, access_reviews) = (Api::all(authentication), Api::all(authorisation));
        let (own_identity, turns) = (Api::all(own), Semaphore::new(REVIEWS_AT_ONCE));
        Self { open_paths, authority, token_reviews, access_reviews, own_identity, turns }
    }

    async fn review(&self, request: &Parts) -> Result<(), Refusal> {
        let chain = request.extensions.get::<UnverifiedChain>().cloned().unwrap_or_default();
        let token = bearer_token(request);
        let status_token = status_token(request);
        if chain.0.is_empty() && token.is_none() && status_token.is_none() {
            return Err(Refusal::Unidentified);
        }
        let reviewing = async {
            let _turn = self.turns.acquire().await;
            if let Some(token) = status_token {
                return self.admit_own_account(token).await;
            }
            let user = match (self.authority.identify(&chain).await, token) {
                (Ok(Some(user)), _) => user,
                (_, Some(token)) => self.owner_of(token, None).await?,
                (Ok(None), None) => return Err(Refusal::Unidentified),
                (Err(why), None) => return Err(Refusal::CannotTell(why)),
            };
            self.authorise(user, request).await
        };
        let late = |_| Refusal::CannotTell(format!("its review took more than {PROBE_DEADLINE:?}"));
        timeout(PROBE_DEADLINE, reviewing).await.map_err(late)?
    }

    /// Whoever can get a token of this replica's account could be the replica, so RBAC has nothing to add.
    async fn admit_own_account(&self, token: &str) -> Result<(), Refusal> {
        let caller = self.owner_of(token, Some(STATUS_AUDIENCE)).await?.username;
        let answer = self.own_identity.create(&PostParams::default(), &SelfSubjectReview::default()).await;
        let status = answer.map_err(|error| unanswered("selfsubjectreviews", error))?.status;
        let own = status.and_then(|status| status.user_info?.username);
        if own.is_some() && own == caller { Ok(()) } else { Err(Refusal::Forbidden) }
    }

    /// Without an audience, the token must be one for the API server.
    async fn owner_of(&self, token: &str, audience: Option<&str>) -> Result<UserInfo, Refusal> {
        let spec =
            TokenReviewSpec { token: Some(token.into()), audiences: audience.map(|it| vec![it.into()]) };
        let question = TokenReview { spec, ..TokenReview::default() };
        let answer = self.token_reviews.create(&PostParams::default(), &question).await;
        let status = answer.map_err(|error| unanswered("tokenreviews", error))?.status;
        // An authenticator that knows no audiences accepts the token and names none.
        let status = status.filter(|status| {
            audience.is_none_or(|wanted| status.audiences.iter().flatten().any(|it| it == wanted))
        });
        status.filter(|it| it.authenticated == Some(true)).and_then(|it| it.user).ok_or(Refusal::Unidentified)
    }

    async fn authorise(&self, user: UserInfo, request: &Parts) -> Result<(), Refusal> {
        if user.groups.iter().flatten().any(|group| group == SUPERUSERS) {
            return Ok(());
        }
        let spec = SubjectAccessReviewSpec {
            user: user.username,
            uid: user.uid,
            groups: user.groups,
            extra: user.extra,
            non_resource_attributes: Some(NonResourceAttributes {
                path: Some(request.uri.path().into()),
                verb: Some(request.method.as_str().to_lowercase()),
            }),
            resource_attributes: None,
        };
        let question = SubjectAccessReview { spec, ..SubjectAccessReview::default() };
        let answer = self.access_reviews.create(&PostParams::default(), &question).await;
        let status = answer.map_err(|error| unanswered("subjectaccessreviews", error))?.status;
        if status.is_some_and(|status| status.allowed) { Ok(()) } else { Err(Refusal::Forbidden) }
    }
}

fn status_token(request: &Parts) -> Option<&str> {
    let token = request.headers.get(STATUS_TOKEN_HEADER)?.to_str().ok()?;
    (!token.is_empty() && STATUS_TOKEN_PATHS.contains(&request.uri.path())).then_some(token)
}

fn bearer_token(request: &Parts) -> Option<&str> {
    let (scheme, token) = request.headers.get(AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    Some(token.trim()).filter(|token| scheme.eq_ignore_ascii_case("bearer") && !token.is_empty())
}

/// The API server's own message is left out, since it can quote the question and so the token.
fn unanswered(resource: &str, error: kube::Error) -> Refusal {
    Refusal::CannotTell(match error {
        kube::Error::Api(status) if status.code == 403 => {
            let role = if resource == "selfsubjectreviews" { "basic-user" } else { "auth-delegator" };
            format!("this controller may not create {resource}; bind it to the ClusterRole system:{role}")
        }
        kube::Error::Api(status) => format!("the API server answered {resource} with status {}", status.code),
        _ => format!("the API server gave no usable answer to {resource}"),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_open_path_matches_whole_unless_it_ends_in_a_star() {
        let covers = |open: &str, path| open.parse::<OpenPath>().unwrap().covers(path);
        assert!(covers("/healthz", "/healthz") && covers("healthz", "/healthz") && covers("/m*", "/metrics"));
        assert!(!covers("/healthz", "/healthz/../metrics") && !covers("", "/metrics"));
        assert!("/*z".parse::<OpenPath>().is_err());
    }
}
