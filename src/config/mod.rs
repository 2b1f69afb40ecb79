//! Every file format, environment variable and Secret layout, read into one typed [`Config`].

mod model;

pub use model::Config;
pub(crate) use model::*;
