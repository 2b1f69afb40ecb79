//! The session's second login, to the REST API. It is made on first use, with the credentials of the
//! SOAP login, and is held to the same gate.

use actix::prelude::*;
use futures::FutureExt;
use futures::future::ready;
use tokio::time::Instant;

use super::actor::VcSessionActor;
use super::logins::RestLogin;
use crate::actors::logins::refusal;
use crate::actors::mailbox::labels;
use crate::vclib::{Error, FaultKind, RestClient, Result};

#[derive(Message)]
#[rtype(result = "Result<(RestClient, u64)>")]
pub struct GetRestLogin {
    pub expired: Option<u64>,
}

labels!(GetRestLogin => "GetRestLogin");

impl Handler<GetRestLogin> for VcSessionActor {
    type Result = ResponseFuture<Result<(RestClient, u64)>>;

    fn handle(
        &mut self,
        GetRestLogin { expired }: GetRestLogin,
        context: &mut Context<Self>,
    ) -> Self::Result {
        let is_spent =
            |login: &mut RestLogin| matches!(login.peek(), Some(Ok((_, it))) if Some(*it) == expired);
        self.rest.take_if(is_spent);
        if let Some(login) = &self.rest {
            return Box::pin(login.clone());
        }
        let (Some(soap), Some((access, _))) = (self.current(), self.in_use.clone()) else {
            return Box::pin(ready(Err(Error::Interrupted("the login is being renewed".into()))));
        };
        if self.gate.pause(&access.credentials, Instant::now()).is_some() {
            return Box::pin(ready(Err(refusal())));
        }
        self.generation += 1;
        let (generation, guard, used) = (self.generation, self.options.guard.for_rest(), access.clone());
        let attempt = async move {
            guard.admit(&used, soap.client.rest_login(&used.credentials)).await.map(|rest| (rest, generation))
        };
        let attempt = attempt.boxed().shared();
        self.rest = Some(attempt.clone());

        // A failed attempt stays in place until this has run, so no second one can slip past the gate.
        context.spawn(ActorFutureExt::map(attempt.clone().into_actor(self), move |result, this, _| {
            match result {
                Ok(_) => this.gate.accept(&access.credentials, Instant::now()),
                Err(error) if error.is(FaultKind::InvalidLogin) => {
                    this.gate.refuse(access.credentials.clone(), Instant::now());
                }
                Err(_) => {}
            }
            this.publish_refusal();
            this.rest.take_if(|login| matches!(login.peek(), Some(Err(_))));
        }));
        Box::pin(async {
            attempt.await.map_err(|error| if error.is(FaultKind::InvalidLogin) { refusal() } else { error })
        })
    }
}
