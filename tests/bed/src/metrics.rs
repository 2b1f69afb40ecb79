//! Reading Prometheus' text format.

/// One scrape of `/metrics`.
#[derive(Debug, Clone)]
pub struct Metrics {
    /// The page as served.
    pub text: String,
}

impl Metrics {
    /// The sum of the samples called `name` that carry all of `labels`, or `None` if there are none.
    pub fn value(&self, name: &str, labels: &[(&str, &str)]) -> Option<f64> {
        self.text
            .lines()
            .filter_map(|line| line.strip_prefix(name)?.rsplit_once(' '))
            .filter(|(label_set, _)| label_set.is_empty() || label_set.starts_with('{'))
            .filter(|(label_set, _)| labels.iter().all(|label| has_label(label_set, label)))
            .map(|(_, value)| value.parse::<f64>().unwrap_or_else(|_| panic!("{name} has the value {value}")))
            .reduce(|sum, value| sum + value)
    }
}

fn has_label(label_set: &str, (key, value): &(&str, &str)) -> bool {
    ['{', ','].iter().any(|before| label_set.contains(&format!("{before}{key}=\"{value}\"")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_whole_names_and_whole_labels_match() {
        let text =
            "# HELP calls Calls.\ncalls{name=\"a b\",ok=\"1\"} 2\ncalls{surname=\"a b\"} 3\ncalls_sum 9\n";
        let metrics = Metrics { text: text.into() };
        assert_eq!(metrics.value("calls", &[]), Some(5.0));
        assert_eq!(metrics.value("calls", &[("name", "a b")]), Some(2.0));
        assert_eq!(metrics.value("calls_sum", &[]), Some(9.0));
        assert_eq!(metrics.value("calls", &[("ok", "0")]), None);
    }
}
