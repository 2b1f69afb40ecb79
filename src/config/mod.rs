//! Every file format, environment variable and Secret layout, read into one typed [`Config`].
//!
//! A reader ([`ini`] or [`yaml`]) turns the text into a [`Document`](document::Document), the
//! [`environment`] is laid over it, and [`resolve`] applies defaults, inheritance and validation.
//!
//! No message quotes the file. A mistyped password can land in any position, a key's or a
//! section's included, so messages give a line number and our own spelling of the key.

mod cns;
mod document;
mod environment;
mod error;
mod files;
mod host;
mod ini;
mod keys;
mod limits;
mod model;
mod origin;
mod resolve;
mod secret;
#[cfg(test)]
mod tests;
mod text;
mod values;
mod warnings;
mod yaml;
pub(crate) mod yaml_tree;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::str::FromStr;

pub(crate) use cns::*;
use environment::Environment;
pub use error::ConfigError;
use error::{Mistake, Problem};
pub(crate) use files::{read_limited, read_secrets_directory};
use keys::Syntax;
pub use model::Config;
pub(crate) use model::*;
use origin::Origin;
pub(crate) use secret::credentials_in;
use warnings::Warnings;
pub(crate) use warnings::is_about_secrets_directory;

impl Config {
    /// Reads a cloud config in any supported form, and lays the process's environment over it.
    ///
    /// # Errors
    ///
    /// If the file is unreadable, larger than 1 MiB, ambiguous or wrong.
    pub fn load(path: impl AsRef<Path>) -> Result<Self, ConfigError> {
        Self::load_in(path.as_ref(), &Environment::of_process())
    }

    /// What is suspect in the config without being fatal, such as unknown keys.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    fn load_in(path: &Path, environment: &Environment) -> Result<Self, ConfigError> {
        Self::from_bytes(&path.display().to_string(), &Self::read_file(path)?, environment)
    }

    /// The first half of [`Config::load`].
    pub(crate) fn read_file(path: &Path) -> Result<Vec<u8>, ConfigError> {
        read_limited(path).map_err(|cause| {
            ConfigError::new(&path.display().to_string(), Problem::Unreadable(cause).at(Origin::File), vec![])
        })
    }

    /// The second half of [`Config::load`].
    pub(crate) fn from_file_content(path: &Path, content: &[u8]) -> Result<Self, ConfigError> {
        Self::from_bytes(&path.display().to_string(), content, &Environment::of_process())
    }

    /// Reads a config as a container with these variables and mounted paths would.
    pub(crate) fn of_pod(
        name: &str,
        content: &[u8],
        variables: BTreeMap<String, String>,
        mounted: Vec<PathBuf>,
    ) -> Result<Self, ConfigError> {
        let mut config = Self::from_bytes(name, content, &Environment::of_pod(variables, mounted))?;
        config.vcenters.iter_mut().for_each(|vcenter| vcenter.in_pod = Some(InPod::default()));
        Ok(config)
    }

    fn from_bytes(file: &str, bytes: &[u8], environment: &Environment) -> Result<Self, ConfigError> {
        let mut warnings = Warnings::default();
        let outcome = interpret(bytes, environment, &mut warnings);
        let warnings = warnings.render(file);
        match outcome {
            Ok(config) => Ok(Self { warnings, ..config }),
            Err(mistake) => Err(ConfigError::new(file, mistake, warnings)),
        }
    }
}

/// Reads the text alone: no environment variable or directory is consulted.
impl FromStr for Config {
    type Err = ConfigError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        Self::from_bytes("cloud config", text.as_bytes(), &Environment::empty())
    }
}

fn interpret(bytes: &[u8], environment: &Environment, warnings: &mut Warnings) -> Result<Config, Mistake> {
    let text = text::decode(bytes)?;
    let mut document = match text::syntax_of(&text) {
        Syntax::Ini => ini::read(&text, warnings)?,
        Syntax::Yaml => yaml::read(&text, warnings)?,
    };
    // The form is the file's own: a variable must not change how the rest of it is inherited.
    let form = resolve::Form::of(&document);
    environment.apply(&mut document, warnings);
    resolve::config(&document, form, environment, warnings)
}
