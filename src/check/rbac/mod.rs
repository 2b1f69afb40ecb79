//! Asks the API server whether the controller's identity may do its work.
//!
//! Whoever runs the check is seldom the controller, and an administrator may do anything. So the
//! reviews are about the controller's service account, unless the caller is a service account itself.

mod needs;

use futures::future::join_all;
use k8s_openapi::api::authentication::v1::SelfSubjectReview;
use k8s_openapi::api::authorization::v1::{
    ResourceAttributes, SelfSubjectAccessReview, SelfSubjectAccessReviewSpec, SubjectAccessReview,
    SubjectAccessReviewSpec,
};
use k8s_openapi::api::core::v1::ServiceAccount;
use kube::Api;
use kube::api::PostParams;

use self::needs::{Need, needs};
use super::options::{ACCOUNT_PREFIX, Account, Options};
use super::report::{Outcome, Report, Subject, Topic, count};
use super::storage_use::StorageUse;
use crate::config::Config;
use crate::k8s::{ApiError, with_deadline};

/// The chart's, and the one that cloud-provider-vsphere is deployed with.
const USUAL_ACCOUNTS: [&str; 2] = ["vsphere-provider", "cloud-controller-manager"];

pub async fn check(
    report: &mut Report,
    kube: &kube::Client,
    options: &Options,
    config: Option<&Config>,
    storage: &StorageUse,
) {
    let reviewer = Reviewer::new(kube).await;
    let named = &options.deployment.account;
    let candidates = match named.as_ref().or(reviewer.caller.as_ref()) {
        Some(account) => vec![account.clone()],
        // In a cluster that switches, the account of cloud-provider-vsphere is not ours.
        None if options.switch.is_some() => {
            let (namespace, name) = (options.csi_namespace.clone(), USUAL_ACCOUNTS[0]);
            vec![Account::Service { namespace, name: name.into() }, Account::system(name)]
        }
        None => USUAL_ACCOUNTS.map(Account::system).into(),
    };
    let Some(account) = reviewer.first_existing(&candidates).await else {
        let outcome = if named.is_some() { Outcome::Failed } else { Outcome::Unchecked };
        let missing = Vec::from_iter(candidates.iter().map(Account::to_string)).join(" or ");
        let remedy = "install the controller, or name its account with --service-account";
        return report.add(Topic::Rbac, outcome, format!("there is no {missing}; {remedy}"));
    };
    if config.is_none() {
        report.skip(Topic::Rbac, "the config did not load, so its Secrets are not known");
    }
    let needs = needs(account, options, config, storage);
    let asks = Vec::from_iter(needs.iter().flat_map(|need| need.verbs.iter().map(move |verb| (need, *verb))));
    let answers = join_all(asks.iter().map(|(need, verb)| reviewer.may(need, verb))).await;
    let granted = answers.iter().filter(|answer| matches!(answer, Ok(true))).count();
    if granted > 0 {
        let all = count(asks.len(), "permission");
        report.pass(Topic::Rbac, format!("{account}: {granted} of {all} granted"));
    }
    for ((need, verb), answer) in asks.into_iter().zip(answers) {
        let (who, action) = (&need.account, format!("{verb} {}", need.object()));
        match answer {
            Ok(true) => {}
            Ok(false) => {
                let message =
                    format!("{who} lacks permissions for {}; bind it a role that has them", need.purpose);
                report.add_about(Topic::Rbac, need.severity, &message, Subject::named(action));
            }
            Err(error) if error.code() == Some(403) => report.skip(
                Topic::Rbac,
                format!("you may not review the access of {who}; run this as a cluster administrator"),
            ),
            Err(error) => {
                report.skip(Topic::Rbac, format!("the access of {who} cannot be reviewed: {error}"))
            }
        }
    }
}

struct Reviewer<'a> {
    kube: &'a kube::Client,
    /// If the caller is a service account.
    caller: Option<Account>,
}

impl<'a> Reviewer<'a> {
    async fn new(kube: &'a kube::Client) -> Self {
        let (api, question) = (Api::all(kube.clone()), SelfSubjectReview::default());
        let answer = with_deadline(api.create(&PostParams::default(), &question)).await.ok();
        let user = answer.and_then(|answer| answer.status?.user_info?.username);
        Self { kube, caller: user.as_deref().and_then(Account::of_user) }
    }

    fn is_caller(&self, account: &Account) -> bool {
        *account == Account::Caller || self.caller.as_ref() == Some(account)
    }

    /// RBAC answers for any name, so a mistyped one would only look unprivileged.
    async fn first_existing<'c>(&self, candidates: &'c [Account]) -> Option<&'c Account> {
        for account in candidates {
            if !self.is_missing(account).await {
                return Some(account);
            }
        }
        None
    }

    async fn is_missing(&self, account: &Account) -> bool {
        match account {
            Account::Service { namespace, name } if !self.is_caller(account) => {
                let accounts = Api::<ServiceAccount>::namespaced(self.kube.clone(), namespace);
                matches!(with_deadline(accounts.get_opt(name)).await, Ok(None))
            }
            _ => false,
        }
    }

    /// A review is answered and not stored. Anyone may ask about themselves.
    async fn may(&self, need: &Need, verb: &str) -> Result<bool, ApiError> {
        let (resource, subresource) = need.resource.split_once('/').unwrap_or((need.resource, ""));
        let resource_attributes = Some(ResourceAttributes {
            verb: Some(verb.into()),
            group: Some(need.group.into()),
            resource: Some(resource.into()),
            subresource: Some(subresource.into()),
            namespace: need.namespace.clone(),
            name: need.name.clone(),
            ..ResourceAttributes::default()
        });
        let (kube, post) = (self.kube.clone(), PostParams::default());
        let status = match &need.account {
            Account::Service { namespace, name } if !self.is_caller(&need.account) => {
                let groups = ["system:authenticated", "system:serviceaccounts"].map(String::from);
                let spec = SubjectAccessReviewSpec {
                    user: Some(format!("{ACCOUNT_PREFIX}{namespace}:{name}")),
                    groups: Some([&groups[..], &[format!("system:serviceaccounts:{namespace}")]].concat()),
                    resource_attributes,
                    ..SubjectAccessReviewSpec::default()
                };
                let review = SubjectAccessReview { spec, ..SubjectAccessReview::default() };
                with_deadline(Api::all(kube).create(&post, &review)).await?.status
            }
            _ => {
                let spec = SelfSubjectAccessReviewSpec { resource_attributes, non_resource_attributes: None };
                let review = SelfSubjectAccessReview { spec, ..SelfSubjectAccessReview::default() };
                with_deadline(Api::all(kube).create(&post, &review)).await?.status
            }
        };
        Ok(status.is_some_and(|status| status.allowed))
    }
}
