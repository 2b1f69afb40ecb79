//! The one source of a vCenter's credentials.

use std::path::PathBuf;

use super::scope::Scope;
use crate::config::document::Settings;
use crate::config::environment::{DEFAULT_SECRETS_DIRECTORY, Environment};
use crate::config::error::{Mistake, Problem};
use crate::config::keys::{self, Key, Syntax};
use crate::config::model::{CredentialSource, SecretRef};
use crate::config::values;
use crate::config::warnings::{Warning, Warnings};
use crate::vclib::Secret;

/// Its own Secret, else the secrets directory, else the global Secret, else the inline pair.
pub(super) fn source(
    scope: &Scope,
    environment: &Environment,
    warnings: &mut Warnings,
) -> Result<CredentialSource, Mistake> {
    let (global, syntax) = (scope.document.global(), scope.document.syntax);
    if let Some(own) = secret(&scope.entry.settings, syntax, warnings)? {
        return Ok(own);
    }
    let configured = secret(global, syntax, warnings)?.map_or_else(|| inline(scope), Ok);
    let named = global.get(keys::SECRETS_DIRECTORY);
    let directory = PathBuf::from(named.map_or(DEFAULT_SECRETS_DIRECTORY, |setting| &setting.text));
    match (named, (environment.is_directory)(&directory), configured) {
        // Nobody configured the default directory, so it does not displace a complete inline pair.
        (None, true, Ok(inline @ CredentialSource::Inline { .. })) => Ok(inline),
        (None, false, configured) => configured,
        (Some(named), false, Ok(configured)) => {
            warnings.add(named.origin.clone(), Warning::NoSecretsDirectory);
            Ok(configured)
        }
        // With no other source, a missing directory is reported at login, and may yet appear.
        (_, true, _) | (Some(_), false, Err(_)) => Ok(CredentialSource::Directory(directory)),
    }
}

fn secret(
    settings: &Settings,
    syntax: Syntax,
    warnings: &mut Warnings,
) -> Result<Option<CredentialSource>, Mistake> {
    let Some([name, namespace]) =
        settings.pair([keys::SECRET_NAME, keys::SECRET_NAMESPACE], syntax, warnings)
    else {
        return Ok(None);
    };
    let secret = SecretRef { name: values::object_name(name)?, namespace: values::object_name(namespace)? };
    Ok(Some(CredentialSource::Secret(secret)))
}

fn inline(scope: &Scope) -> Result<CredentialSource, Mistake> {
    let syntax = scope.document.syntax;
    let required = |key: Key| {
        scope.inherited(key).map(|setting| Secret::new(&setting.text)).ok_or_else(|| {
            let (name, namespace) = (keys::SECRET_NAME.name(syntax), keys::SECRET_NAMESPACE.name(syntax));
            Problem::NoCredentials { missing: key.name(syntax), name, namespace }
                .at(scope.entry.origin.clone())
        })
    };
    Ok(CredentialSource::Inline { user: required(keys::USER)?, password: required(keys::PASSWORD)? })
}
