//! Serves metrics in the text format that the scraper asks for.

use std::collections::HashSet;

use axum::http::HeaderMap;
use axum::http::header::ACCEPT;

const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";
const CLASSIC: &str = "text/plain; version=0.0.4; charset=utf-8";

/// Takes an OpenMetrics page, and returns a content type and a page of that type.
pub fn negotiate(request: &HeaderMap, page: String) -> (&'static str, String) {
    let mut accepted = request.get_all(ACCEPT).iter().filter_map(|value| value.to_str().ok());
    if accepted.any(|types| types.contains("application/openmetrics-text")) {
        (OPEN_METRICS, page)
    } else {
        (CLASSIC, classic(&page))
    }
}

/// OpenMetrics describes a counter without its `_total`, which would leave it untyped to a classic parser.
fn classic(page: &str) -> String {
    let counters: HashSet<&str> =
        page.lines().filter_map(|line| line.strip_prefix("# TYPE ")?.strip_suffix(" counter")).collect();
    let convert = |line: &str| match Vec::from_iter(line.splitn(4, ' '))[..] {
        ["#", "EOF"] => String::new(),
        ["#", keyword, name, rest] if counters.contains(name) => format!("# {keyword} {name}_total {rest}\n"),
        _ => format!("{line}\n"),
    };
    page.lines().map(convert).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    const PAGE: &str = "# HELP a An a.\n# TYPE a counter\na_total 1\n# TYPE b gauge\nb 2\n# EOF\n";

    #[test]
    fn the_classic_format_is_the_default_and_describes_counters_by_their_whole_name() {
        let page = "# HELP a_total An a.\n# TYPE a_total counter\na_total 1\n# TYPE b gauge\nb 2\n";
        assert_eq!(negotiate(&HeaderMap::new(), PAGE.into()), (CLASSIC, page.into()));
    }

    #[test]
    fn open_metrics_is_served_to_those_who_accept_it() {
        let accept = "application/openmetrics-text;version=1.0.0,text/plain;q=0.5".parse().unwrap();
        assert_eq!(
            negotiate(&HeaderMap::from_iter([(ACCEPT, accept)]), PAGE.into()),
            (OPEN_METRICS, PAGE.into())
        );
    }
}
