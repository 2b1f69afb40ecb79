//! Tells what form a new volume takes, and hands it to the code for that.

use super::disk::create::Origin;
use super::request::{ContentSource, Form, NewVolume};
use super::resolve::{self, Resolved};
use super::storage::Storage;
use super::{disk, migration, path, placement, share};
use crate::actors::operations::Operation;
use crate::actors::vcenter::cache::Freshness;
use crate::error::Error;
use crate::volume::outcome::Created;
use crate::volume::parameters::Parameters;
use crate::volume::path::DiskPath;
use crate::volume::plan::create::Accessibility;
use crate::volume::refusal::Refusal;

pub async fn run(storage: &Storage, operation: &Operation, request: &NewVolume) -> Result<Created, Error> {
    if request.form != Form::Path {
        storage.ensure_sole_driver().await?;
    }
    let origin = match &request.source {
        None => Origin::Empty,
        Some(_) if request.form == Form::Share => return Err(Refusal::NotForShares("start as a copy").into()),
        Some(ContentSource::Snapshot(snapshot)) => Origin::Snapshot(snapshot.clone()),
        Some(ContentSource::Volume(handle)) => match resolve::within(storage, operation, handle).await? {
            Resolved::Path(path, _) => Origin::File(path),
            Resolved::Disk(name) => Origin::Disk(name),
            Resolved::Share => return Err(Refusal::NotForShares("be cloned").into()),
        },
    };
    let source = match (&origin, request.form) {
        (_, Form::Share) => return share::create::run(storage, operation, request).await,
        (Origin::Empty, Form::Path | Form::RegisteredPath) => None,
        (Origin::File(path), Form::Path | Form::RegisteredPath) => Some(path),
        _ => return Box::pin(disk::create::run(storage, operation, request, &origin)).await,
    };
    let created = path::create::run(storage, operation, request, source).await?;
    if request.form == Form::RegisteredPath {
        migration::register_or_warn(storage, operation, &DiskPath::parse(&created.volume.path)?).await;
    }
    Ok(created)
}

/// For a request whose form is a path.
pub async fn dry_run(
    storage: &Storage,
    operation: &Operation,
    request: &NewVolume,
) -> Result<Vec<String>, Error> {
    let Some(ContentSource::Volume(source)) = &request.source else {
        return path::create::dry_run(storage, operation, request, None).await;
    };
    match resolve::within(storage, operation, source).await? {
        Resolved::Path(path, _) => path::create::dry_run(storage, operation, request, Some(&path)).await,
        Resolved::Disk(name) => {
            storage.existing_disk(&name).await?;
            let topology = storage.topology(Freshness::now()).await?;
            let NewVolume { parameters, accessibility, size, .. } = request;
            let placement =
                placement::for_cns(storage, parameters, accessibility, size.pick()?, &topology).await?;
            let store = topology.choose(&placement)?;
            Ok(vec![format!("create the CNS volume {} on {store}, as a copy of {name}", request.name)])
        }
        Resolved::Share => Err(Refusal::NotForShares("be cloned").into()),
    }
}

/// The most that one new volume with these parameters could take.
pub async fn capacity(
    storage: &Storage,
    form: Form,
    parameters: &Parameters,
    accessibility: &Accessibility,
) -> Result<u64, Error> {
    let topology = storage.topology(Freshness::now()).await?;
    if form == Form::Share {
        return share::create::capacity(storage, parameters, &topology).await;
    }
    let placement = placement::for_form(storage, form, parameters, accessibility, 0, &topology).await?;
    match topology.choose(&placement) {
        Err(Refusal::NoDatastoreQualifies(_)) => {
            placement.unusable.into_values().next().map_or(Ok(0), |why| Err(Error::Unknown(why)))
        }
        chosen => Ok(chosen?.datastore.free_bytes),
    }
}
