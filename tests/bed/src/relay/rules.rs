//! Faults that a test switches on and off.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::watch;

use super::{Reply, Request};

type Rewrite = Arc<dyn Fn(&Request, &mut Reply) + Send + Sync>;

/// Which requests to disturb and how. Start with [`Rule::on`], [`Rule::when`] or [`Rule::always`].
pub struct Rule {
    trigger: Trigger,
    effect: Effect,
}

/// The requests that a [`Rule`] applies to.
pub struct Trigger {
    matches: Box<dyn Fn(&Request) -> bool + Send>,
    limit: usize,
}

/// Names a rule that was added to a vCenter.
#[derive(Debug, Clone, Copy)]
pub struct RuleId(usize);

#[derive(Clone)]
pub(super) enum Effect {
    Delay(Duration),
    Hang,
    Reset,
    LoseReply,
    ArriveLate,
    Answer(Reply),
    Rewrite(Rewrite),
}

impl Rule {
    /// Requests whose [`Request::method`] is `method`.
    pub fn on(method: &str) -> Trigger {
        let method = method.to_owned();
        Self::when(move |request| request.method == method)
    }

    /// Requests that `matches` accepts.
    pub fn when(matches: impl Fn(&Request) -> bool + Send + 'static) -> Trigger {
        Trigger { matches: Box::new(matches), limit: usize::MAX }
    }

    /// Every request.
    pub fn always() -> Trigger {
        Self::when(|_| true)
    }
}

impl Trigger {
    /// Only the first `limit` of them.
    pub fn times(self, limit: usize) -> Self {
        Self { limit, ..self }
    }

    /// Holds each request for a while.
    pub fn delay(self, delay: Duration) -> Rule {
        self.causes(Effect::Delay(delay))
    }

    /// Holds each request until the rule is removed.
    pub fn hang(self) -> Rule {
        self.causes(Effect::Hang)
    }

    /// Resets the connection without passing the request on.
    pub fn reset(self) -> Rule {
        self.causes(Effect::Reset)
    }

    /// Passes the request on, and resets the connection in place of the reply.
    pub fn lose_reply(self) -> Rule {
        self.causes(Effect::LoseReply)
    }

    /// Resets the connection, and passes the request on when the rule is removed.
    pub fn arrive_late(self) -> Rule {
        self.causes(Effect::ArriveLate)
    }

    /// Answers 503 with HTML.
    pub fn unavailable(self) -> Rule {
        self.reply(Reply::unavailable())
    }

    /// Answers with a SOAP fault of this type. For one with fields, see [`Reply::fault`].
    pub fn fault(self, kind: &str) -> Rule {
        self.reply(Reply::fault(kind, ""))
    }

    /// Answers without passing the request on.
    pub fn reply(self, reply: Reply) -> Rule {
        self.causes(Effect::Answer(reply))
    }

    /// Edits the simulator's reply. This reaches requests that are already waiting, too.
    pub fn rewrite(self, edit: impl Fn(&Request, &mut Reply) + Send + Sync + 'static) -> Rule {
        self.causes(Effect::Rewrite(Arc::new(edit)))
    }

    fn causes(self, effect: Effect) -> Rule {
        Rule { trigger: self, effect }
    }
}

/// Every rule ever added, oldest first.
#[derive(Default)]
pub(crate) struct Rules(Vec<Entry>);

struct Entry {
    rule: Rule,
    hits: usize,
    removed: watch::Sender<bool>,
}

impl Entry {
    fn fires_on(&mut self, request: &Request) -> bool {
        let Trigger { matches, limit } = &self.rule.trigger;
        let fires = !*self.removed.borrow() && self.hits < *limit && matches(request);
        self.hits += usize::from(fires);
        fires
    }
}

impl Rules {
    pub fn add(&mut self, rule: Rule) -> RuleId {
        self.0.push(Entry { rule, hits: 0, removed: watch::Sender::new(false) });
        RuleId(self.0.len() - 1)
    }

    pub fn remove(&self, id: RuleId) {
        self.0[id.0].removed.send_replace(true);
    }

    pub fn clear(&self) {
        (0..self.0.len()).for_each(|index| self.remove(RuleId(index)));
    }

    pub fn hits(&self, id: RuleId) -> usize {
        self.0[id.0].hits
    }

    /// The effects on an arriving request, up to the first that ends it, each with news of its removal.
    pub(super) fn on_arrival(&mut self, request: &Request) -> Vec<(Effect, watch::Receiver<bool>)> {
        let mut effects = Vec::new();
        for entry in &mut self.0 {
            if !matches!(entry.rule.effect, Effect::Rewrite(_)) && entry.fires_on(request) {
                effects.push((entry.rule.effect.clone(), entry.removed.subscribe()));
                if matches!(
                    entry.rule.effect,
                    Effect::Reset | Effect::LoseReply | Effect::ArriveLate | Effect::Answer(_)
                ) {
                    break;
                }
            }
        }
        effects
    }

    pub(super) fn rewrite(&mut self, request: &Request, reply: &mut Reply) {
        for entry in &mut self.0 {
            if let Effect::Rewrite(edit) = entry.rule.effect.clone()
                && entry.fires_on(request)
            {
                edit(request, reply);
            }
        }
    }
}
