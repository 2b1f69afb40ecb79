//! Lets one operation at a time work on a volume.

use std::collections::HashSet;
use std::time::Duration;

use tokio::sync::{mpsc, oneshot};

use crate::error::Error;

const RETRY_INTERVAL: Duration = Duration::from_millis(20);

enum Message {
    Claim(String, oneshot::Sender<Option<Claim>>),
    Release(String),
}

/// The channel has no bound because a release is sent from `drop`, which cannot wait.
pub struct Claims(mpsc::UnboundedSender<Message>);

pub struct Claim {
    volume: String,
    owner: mpsc::WeakUnboundedSender<Message>,
}

impl Claims {
    pub fn start() -> Self {
        let (sender, mut messages) = mpsc::unbounded_channel();
        let owner = sender.downgrade();
        tokio::spawn(async move {
            let mut claimed = HashSet::new();
            while let Some(message) = messages.recv().await {
                match message {
                    Message::Claim(volume, answer) => {
                        let is_free = claimed.insert(volume.clone());
                        // If the caller has left, the claim is dropped, and so released.
                        _ = answer.send(is_free.then(|| Claim { volume, owner: owner.clone() }));
                    }
                    Message::Release(volume) => _ = claimed.remove(&volume),
                }
            }
        });
        Self(sender)
    }

    pub async fn claim(&self, volume: &str) -> Result<Claim, Error> {
        let (answer, answered) = oneshot::channel();
        self.0.send(Message::Claim(volume.to_owned(), answer)).map_err(Error::unknown)?;
        let claim = answered.await.map_err(Error::unknown)?;
        claim.ok_or_else(|| Error::Busy(format!("another operation on {volume} is still running")))
    }

    /// Waits for as long as the caller does.
    pub async fn await_claim(&self, volume: &str) -> Result<Claim, Error> {
        loop {
            match self.claim(volume).await {
                Err(Error::Busy(_)) => tokio::time::sleep(RETRY_INTERVAL).await,
                outcome => return outcome,
            }
        }
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        if let Some(owner) = self.owner.upgrade() {
            _ = owner.send(Message::Release(std::mem::take(&mut self.volume)));
        }
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;

    use super::*;

    #[tokio::test]
    async fn a_claim_excludes_only_its_own_volume_and_only_until_it_is_dropped() {
        let claims = Claims::start();
        let held = claims.claim("a").await.unwrap();
        assert!(matches!(claims.claim("a").await, Err(Error::Busy(_))));
        assert!(claims.claim("b").await.is_ok());
        drop(held);
        assert!(claims.claim("a").await.is_ok());
    }

    #[tokio::test]
    async fn a_caller_that_leaves_before_the_answer_holds_nothing() {
        let claims = Claims::start();
        assert!(claims.claim("a").now_or_never().is_none());
        claims.claim("b").await.unwrap();
        assert!(claims.claim("a").await.is_ok());
    }
}
