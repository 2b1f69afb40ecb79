//! The config's behaviour from the outside: text in, a [`Config`] or a message out.

mod cns;
mod environment;
mod inheritance;
mod ini;
mod properties;
mod samples;
mod secrets;
mod yaml;

use super::*;

const SHA1: &str = "5D:1B:7E:40:C2:93:A8:6F:0E:D4:31:B9:72:8C:E5:07:4A:F6:19:D0";

#[track_caller]
fn load(text: &str) -> Config {
    text.parse().unwrap_or_else(|error| panic!("{error}"))
}

#[track_caller]
fn load_quietly(text: &str) -> Config {
    let config = load(text);
    assert_eq!(config.warnings(), [""; 0]);
    config
}

fn load_bytes(bytes: &[u8]) -> Result<Config, ConfigError> {
    Config::from_bytes("cloud config", bytes, &Environment::empty())
}

#[track_caller]
fn assert_refused(text: &str, line: usize, words: &str) -> String {
    let message = text.parse::<Config>().unwrap_err().to_string();
    assert_says(&message, line, words);
    message
}

#[track_caller]
fn assert_one_warning(config: &Config, line: usize, words: &str) {
    assert_eq!(config.warnings().len(), 1, "{:?}", config.warnings());
    assert_says(&config.warnings()[0], line, words);
}

#[track_caller]
fn assert_says(message: &str, line: usize, words: &str) {
    assert!(message.starts_with(&format!("cloud config, line {line}: ")), "{message}");
    assert!(message.contains(words), "{message}");
}

#[track_caller]
fn inline(vcenter: &VCenter) -> (&str, &str) {
    match &vcenter.credentials {
        CredentialSource::Inline { user, password } => (user.expose(), password.expose()),
        other => panic!("not inline: {other:?}"),
    }
}

fn secret(namespace: &str, name: &str) -> CredentialSource {
    CredentialSource::Secret(SecretRef { namespace: namespace.into(), name: name.into() })
}

fn names(config: &Config) -> Vec<&str> {
    config.vcenters.iter().map(|vcenter| &*vcenter.name).collect()
}
