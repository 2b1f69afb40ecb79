//! The one mapping from errors to gRPC codes.

use tonic::{Code, Response, Status};

use crate::error::Error;

pub type Reply<T> = Result<Response<T>, Status>;

/// The provisioner takes `UNAVAILABLE` and `ABORTED` to mean that work may still be going on, and every
/// other code here as a promise that it is not. A disk made after such a promise would leak.
fn code(error: &Error) -> Code {
    match error {
        Error::Unknown(_) | Error::Cluster(_) => Code::Unavailable,
        Error::Busy(_) => Code::Aborted,
        Error::NotFound(_) => Code::NotFound,
        Error::Invalid(_) => Code::InvalidArgument,
        Error::AlreadyExists(_) => Code::AlreadyExists,
        Error::Ambiguous(_) | Error::Blocked(_) => Code::FailedPrecondition,
        Error::Exhausted(_) => Code::ResourceExhausted,
        Error::OutOfRange(_) => Code::OutOfRange,
        Error::Refused(_) => Code::Internal,
    }
}

/// Answers one call, and logs it if it fails.
pub async fn reply<T>(call: &str, work: impl Future<Output = Result<T, Error>>) -> Reply<T> {
    reply_to_operation(async { work.await.inspect_err(|error| tracing::warn!(call, "{error}")) }).await
}

/// Answers a call that runs as an operation, which logs its own outcome.
pub async fn reply_to_operation<T>(work: impl Future<Output = Result<T, Error>>) -> Reply<T> {
    work.await.map(Response::new).map_err(|error| Status::new(code(&error), error.to_string()))
}
