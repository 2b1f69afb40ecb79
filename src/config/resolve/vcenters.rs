//! Which vCenters there are, and what each inherits from the global section.

use super::form::Form;
use super::scope::Scope;
use super::{cns, credentials};
use crate::config::document::{Document, Setting, Settings, VCenterEntry};
use crate::config::environment::Environment;
use crate::config::error::{Mistake, Problem};
use crate::config::keys::{self, Syntax};
use crate::config::limits::MAX_VCENTERS;
use crate::config::model::VCenter;
use crate::config::origin::Origin;
use crate::config::warnings::{Warning, Warnings};
use crate::config::{host, values};
use crate::vclib::{Endpoint, Thumbprint};

const DEFAULT_PORT: u16 = 443;

pub(super) fn resolve(
    document: &Document,
    form: Form,
    environment: &Environment,
    warnings: &mut Warnings,
) -> Result<Vec<VCenter>, Mistake> {
    let implied = implied_entry(document, form, warnings);
    let mut entries: Vec<_> =
        document.vcenters.iter().chain(implied.iter().map(|(name, entry)| (name, entry))).collect();
    entries.sort_by_key(|(name, _)| *name);
    match entries.len() {
        0 => Err(Problem::NoVCenter.at(Origin::File)),
        1..=MAX_VCENTERS => entries
            .into_iter()
            .map(|(name, entry)| Scope { name, entry, document, form }.vcenter(environment, warnings))
            .collect(),
        _ => Err(Problem::TooManyVCenters.at(Origin::File)),
    }
}

/// The vCenter that a global `server` adds, unless there is one of that name.
fn implied_entry(document: &Document, form: Form, warnings: &mut Warnings) -> Option<(String, VCenterEntry)> {
    let global = document.global();
    let server = global.get(keys::SERVER).or(global.get(keys::VCENTER_IP))?;
    if document.vcenters.keys().any(|name| host::same(name, &server.text)) {
        return None;
    }
    if form == Form::InTreeMulti && is_from_file(server) {
        warnings.add(server.origin.clone(), Warning::GlobalServerIgnored);
        return None;
    }
    let mut settings = Settings::default();
    settings.set(keys::SERVER, server.clone());
    // As its own Secret, the global one outranks the secrets directory.
    for key in [keys::SECRET_NAME, keys::SECRET_NAMESPACE] {
        if let Some(setting) = global.get(key) {
            settings.set(key, setting.clone());
        }
    }
    Some((server.text.trim().to_owned(), VCenterEntry { origin: server.origin.clone(), settings }))
}

fn is_from_file(setting: &Setting) -> bool {
    matches!(setting.origin, Origin::Line(_))
}

impl<'a> Scope<'a> {
    fn vcenter(&self, environment: &Environment, warnings: &mut Warnings) -> Result<VCenter, Mistake> {
        let insecure = self.insecure()?;
        Ok(VCenter {
            name: self.name.into(),
            endpoint: Endpoint { host: self.host()?, port: self.port()? },
            insecure,
            ca_files: self.inherited(keys::CA_FILE).map(values::paths).unwrap_or_default(),
            thumbprint: self.thumbprint(insecure, warnings)?,
            datacenters: self
                .datacenters(warnings)
                .into_iter()
                .flat_map(Setting::entries)
                .map(str::to_owned)
                .collect(),
            ip_families: self.inherited(keys::IP_FAMILY).map_or(Ok(Vec::new()), values::ip_families)?,
            migration_datastore_url: cns::tolerated_text(
                &self.entry.settings,
                keys::MIGRATION_DATASTORE_URL,
                warnings,
            ),
            credentials: credentials::source(self, environment, warnings)?,
            in_pod: None,
        })
    }

    fn host(&self) -> Result<String, Mistake> {
        let (server, origin) = match (self.entry.settings.get(keys::SERVER), self.document.syntax) {
            (Some(server), _) => (server.text.as_str(), &server.origin),
            (None, Syntax::Ini) => (self.name, &self.entry.origin),
            (None, Syntax::Yaml) => return Err(Problem::NoServer.at(self.entry.origin.clone())),
        };
        host::normalise(server).map_err(|cause| Problem::Server(cause).at(origin.clone()))
    }

    fn port(&self) -> Result<u16, Mistake> {
        let port = self.own_then_global(keys::PORT).find_map(|setting| values::port(setting).transpose());
        port.unwrap_or(Ok(DEFAULT_PORT))
    }

    /// Upstream cannot tell false from unset, so a vCenter cannot turn the global flag off.
    fn insecure(&self) -> Result<bool, Mistake> {
        self.own_then_global(keys::INSECURE)
            .try_fold(false, |any, setting| Ok(any | values::boolean(setting)?))
    }

    fn thumbprint(&self, insecure: bool, warnings: &mut Warnings) -> Result<Option<Thumbprint>, Mistake> {
        let Some(setting) = self.inherited(keys::THUMBPRINT) else { return Ok(None) };
        let is_global_in_file = !self.entry.settings.has(keys::THUMBPRINT) && is_from_file(setting);
        match self.form {
            Form::Csi if self.inherited(keys::CA_FILE).is_some() => Ok(None),
            // With one vCenter it can mean no other, and the CPI runs such a file by inheriting it.
            Form::InTreeMulti if is_global_in_file && self.document.vcenters.len() > 1 => {
                warnings.add(setting.origin.clone(), Warning::ThumbprintNotInherited);
                Ok(None)
            }
            _ if insecure => Ok(warnings.tolerate(values::thumbprint(setting))),
            _ => values::thumbprint(setting).map(Some),
        }
    }

    fn datacenters(&self, warnings: &mut Warnings) -> Option<&'a Setting> {
        let listed = self.inherited(keys::DATACENTERS);
        let Some(single) = self.document.global().get(keys::DATACENTER) else { return listed };
        match (self.form, listed) {
            (Form::InTreeOld, Some(listed)) if is_from_file(listed) => {
                if listed.items().ne(single.items()) {
                    warnings.add(listed.origin.clone(), Warning::DatacentersIgnored);
                }
                Some(single)
            }
            (_, Some(listed)) => Some(listed),
            (Form::InTreeOld | Form::InTreeMulti, None) => Some(single),
            (Form::Cpi | Form::Csi, None) => {
                warnings.add(single.origin.clone(), Warning::DatacenterIgnored);
                None
            }
        }
    }
}
