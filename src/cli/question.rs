//! Asks before a command does what it has just described.

use std::io::{self, IsTerminal};

use anyhow::ensure;

use super::output::remark;

/// Fails unless the answer is yes. `untouched` says what that means, as in "nothing was made".
pub async fn confirm(untouched: &str) -> anyhow::Result<()> {
    ensure!(
        io::stdin().is_terminal(),
        "{untouched}, since there is no terminal to ask on; pass --yes to agree"
    );
    remark("Go on? [y/N]");
    let answer = tokio::task::spawn_blocking(|| io::stdin().lines().next().transpose()).await??;
    ensure!(
        answer.is_some_and(|answer| matches!(&*answer.trim().to_lowercase(), "y" | "yes")),
        "{untouched}"
    );
    Ok(())
}
