//! Loads the cloud config, and applies each change to it.
//!
//! The file is read by its path every second. A mounted ConfigMap changes by a symlink swap, which
//! notifications on the file miss.

use std::convert::Infallible;
use std::future::pending;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::anyhow;
use tokio::task::spawn_blocking;
use tokio::time::sleep;

use super::features::FeatureFlags;
use crate::config::Config;
use crate::services::Services;

const POLL: Duration = Duration::from_secs(1);

/// The file's bytes, or why there are none.
type Content = Result<Vec<u8>, String>;

pub struct ConfigFile<'a> {
    path: PathBuf,
    features: &'a FeatureFlags,
    changes: Changes<Content>,
    /// A pipe gives its content once.
    can_be_read_again: bool,
}

impl<'a> ConfigFile<'a> {
    pub fn load(path: &Path, features: &'a FeatureFlags) -> anyhow::Result<(Self, Config)> {
        let can_be_read_again = path.is_file();
        let content = Config::read_file(path)?;
        let changes = Changes::since(Ok(content.clone()));
        let file = Self { path: path.to_owned(), features, changes, can_be_read_again };
        let config = file.interpret(&content)?;
        Ok((file, config))
    }

    pub async fn follow(mut self, services: &Services) -> Infallible {
        let is_current = &services.metrics.config_is_current;
        is_current.set(1);
        if !self.can_be_read_again {
            return pending().await;
        }
        loop {
            sleep(POLL).await;
            let path = self.path.clone();
            let read = spawn_blocking(move || Config::read_file(&path).map_err(|error| error.to_string()));
            let Ok(content) = read.await else { continue };
            let Some(content) = self.changes.settled(content) else { continue };
            let applied = self.apply(content, services).await;
            is_current.set(applied.is_ok().into());
            match applied {
                Ok(()) => tracing::info!("applied the changed cloud config"),
                Err(error) => tracing::error!("keeping the last good cloud config: {error:#}"),
            }
        }
    }

    async fn apply(&self, content: Content, services: &Services) -> anyhow::Result<()> {
        let config = self.interpret(&content.map_err(|why| anyhow!(why))?)?;
        if config != *services.config() {
            services.reconfigure(config).await?;
        }
        Ok(())
    }

    fn interpret(&self, content: &[u8]) -> anyhow::Result<Config> {
        let mut config = Config::from_file_content(&self.path, content)?;
        self.features.choose_topology(&mut config)?;
        self.features.refuse_unserved(&config)?;
        config.warnings().iter().for_each(|warning| tracing::warn!("{warning}"));
        Ok(config)
    }
}

/// Reports a new value once it has been read twice in a row. The first half of a file that is being
/// written in place can be a valid config with fewer vCenters.
struct Changes<T> {
    reported: T,
    last_read: T,
}

impl<T: Clone + PartialEq> Changes<T> {
    fn since(first: T) -> Self {
        Self { reported: first.clone(), last_read: first }
    }

    fn settled(&mut self, read: T) -> Option<T> {
        let previous = std::mem::replace(&mut self.last_read, read);
        (previous == self.last_read && previous != self.reported).then(|| {
            self.reported = previous.clone();
            previous
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn reported<const N: usize>(reads: [&'static str; N]) -> Vec<&'static str> {
        let mut changes = Changes::since("old");
        reads.into_iter().filter_map(|read| changes.settled(read)).collect()
    }

    #[test]
    fn a_file_that_is_still_growing_is_not_reported() {
        assert_eq!(reported(["", "n", "ne", "new", "new"]), ["new"]);
        assert!(reported(["", "ol", "old", "old"]).is_empty());
    }

    #[test]
    fn each_change_is_reported_once_and_so_is_its_undoing() {
        assert_eq!(reported(["old", "new", "new", "new", "old", "old", "old"]), ["new", "old"]);
    }
}
