//! Compresses JSON for those who accept that. A large cluster's report is megabytes of much the same text.

use std::io::{self, Write};

use axum::http::HeaderMap;
use axum::http::header::{ACCEPT_ENCODING, CONTENT_ENCODING, CONTENT_TYPE};
use axum::response::{IntoResponse, Response};
use flate2::Compression;
use flate2::write::GzEncoder;
use serde::Serialize;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Encoding {
    Plain,
    Gzip,
}

impl Encoding {
    pub fn accepted_by(request: &HeaderMap) -> Self {
        let lists = request.get_all(ACCEPT_ENCODING).iter().filter_map(|value| value.to_str().ok());
        let accepts_gzip = lists.flat_map(|list| list.split(',')).any(|item| {
            let (coding, weight) = item.split_once(';').unwrap_or((item, ""));
            let weight = weight.split_once('=').and_then(|(_, number)| number.trim().parse::<f32>().ok());
            coding.trim().eq_ignore_ascii_case("gzip") && weight.is_none_or(|weight| weight > 0.0)
        });
        if accepts_gzip { Self::Gzip } else { Self::Plain }
    }

    pub fn reply(self, value: &impl Serialize) -> io::Result<Response> {
        let (content_type, json) = ([(CONTENT_TYPE, "application/json")], serde_json::to_vec(value)?);
        Ok(match self {
            Self::Plain => (content_type, json).into_response(),
            Self::Gzip => {
                let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
                encoder.write_all(&json)?;
                (content_type, [(CONTENT_ENCODING, "gzip")], encoder.finish()?).into_response()
            }
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn gzip_is_used_only_if_it_is_named_and_not_weighted_zero() {
        let chosen = |list: &str| {
            Encoding::accepted_by(&HeaderMap::from_iter([(ACCEPT_ENCODING, list.parse().unwrap())]))
        };
        assert_eq!(["br, gzip", "GZIP;q=0.5"].map(chosen), [Encoding::Gzip; 2]);
        assert_eq!(["", "br", "gzip; q=0.0"].map(chosen), [Encoding::Plain; 3]);
    }
}
