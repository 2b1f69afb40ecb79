//! Replaces credentials in text, in the spellings that they take on their way into logs and objects.

use std::collections::BTreeSet;
use std::ops::Range;

use base64::Engine;
use base64::engine::general_purpose::{STANDARD_NO_PAD, URL_SAFE_NO_PAD};
use regex::Regex;
use serde_json::Value;

pub const REDACTED: &str = "[redacted]";
/// A shorter piece of base64 turns up by chance.
const SHORTEST_ENCODED: usize = 4;

/// What looks like a credential though nobody has named it: a setting, a URL's user, and a JSON web token.
const SUSPECT: &str =
    r#"(?i:password|passwd|token)=("[^"\n]*"|[^\s,&"]+)|://([^\s/@"]+)@|(eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]+)"#;

pub struct Redactor {
    spellings: BTreeSet<String>,
    suspect: Regex,
}

impl Redactor {
    pub fn new() -> Result<Self, regex::Error> {
        Ok(Self { spellings: BTreeSet::new(), suspect: Regex::new(SUSPECT)? })
    }

    pub fn learn(&mut self, credential: &str) {
        // A key of several lines is also found where a log has broken it up.
        for text in credential.lines().chain([credential]).map(str::trim).filter(|text| !text.is_empty()) {
            let quoted = [Value::from(text).to_string(), format!("{text:?}")];
            self.spellings.extend(quoted.iter().map(|quoted| quoted[1..quoted.len() - 1].to_owned()));
            self.spellings.extend([
                text.to_owned(),
                quick_xml::escape::escape(text).into_owned(),
                in_url(text),
            ]);
            self.spellings.extend(in_base64(text.as_bytes()));
        }
    }

    /// All matches are found before any is replaced, so one credential cannot hide a part of another.
    pub fn text(&self, text: &str) -> String {
        let known = self.spellings.iter().flat_map(|it| text.match_indices(it.as_str()));
        let suspect =
            self.suspect.captures_iter(text).filter_map(|found| found.iter().skip(1).flatten().next());
        let mut spans: Vec<Range<usize>> =
            known.map(|(start, it)| start..start + it.len()).chain(suspect.map(|it| it.range())).collect();
        spans.sort_unstable_by_key(|span| span.start);
        let (mut clean, mut done) = (String::new(), 0);
        for span in spans {
            if span.start >= done {
                clean.extend([&text[done..span.start], REDACTED]);
            }
            done = done.max(span.end);
        }
        clean + &text[done..]
    }

    /// It works on each string, so the result is JSON whatever a credential looks like.
    pub fn json(&self, value: Value) -> Value {
        match value {
            Value::String(text) => self.text(&text).into(),
            Value::Array(items) => items.into_iter().map(|item| self.json(item)).collect(),
            Value::Object(fields) => {
                fields.into_iter().map(|(key, it)| (self.text(&key), self.json(it))).collect()
            }
            other => other,
        }
    }
}

fn in_url(text: &str) -> String {
    let spell = |byte: u8| match byte.is_ascii_alphanumeric() || b"-._~".contains(&byte) {
        true => char::from(byte).to_string(),
        false => format!("%{byte:02X}"),
    };
    text.bytes().map(spell).collect()
}

/// Inside a longer text, such as a whole config, the bytes can start at three places within a group of base64.
/// The characters at each end that also depend on the neighbours are left off.
fn in_base64(bytes: &[u8]) -> Vec<String> {
    let mut spellings = Vec::new();
    for engine in [STANDARD_NO_PAD, URL_SAFE_NO_PAD] {
        spellings.push(engine.encode(bytes));
        for offset in 0..3_usize {
            let encoded = engine.encode([&[0; 2][..offset], bytes].concat());
            let own = (offset * 8).div_ceil(6)..(offset + bytes.len()) * 8 / 6;
            spellings.extend(encoded.get(own).map(str::to_owned));
        }
    }
    spellings.retain(|spelling| spelling.len() >= SHORTEST_ENCODED);
    spellings
}

#[cfg(test)]
mod tests {
    use base64::engine::general_purpose::STANDARD;
    use serde_json::json;

    use super::*;

    const PASSWORD: &str = r#"mo"ss<\ré 9"#;

    fn knowing(credentials: &[&str]) -> Redactor {
        let mut redactor = Redactor::new().unwrap();
        credentials.iter().for_each(|credential| redactor.learn(credential));
        redactor
    }

    #[test]
    fn a_credential_is_replaced_in_each_spelling() {
        let redactor = knowing(&[&format!("{PASSWORD}\n"), ""]);
        for spelling in [PASSWORD, r#"mo\"ss<\\ré 9"#, r"mo&quot;ss&lt;\ré 9", "mo%22ss%3C%5Cr%C3%A9%209"] {
            assert_eq!(redactor.text(&format!("a {spelling} b")), "a [redacted] b");
        }
        for before in ["", "u:", "us:", "use:"] {
            let clean = redactor.text(&STANDARD.encode(format!("{before}{PASSWORD}!")));
            assert!(clean.contains(REDACTED) && clean.len() <= REDACTED.len() + 10, "{clean}");
        }
        assert_eq!(redactor.json(json!({PASSWORD: [PASSWORD, 1]})), json!({REDACTED: [REDACTED, 1]}));
    }

    #[test]
    fn credentials_that_overlap_leave_nothing_of_either() {
        assert_eq!(knowing(&["winter", "terrace", "red"]).text("a winterrace b"), "a [redacted] b");
    }

    #[test]
    fn what_looks_like_a_credential_is_replaced_unasked() {
        assert_eq!(
            knowing(&[])
                .text("mount -o Password=a1,ro via http://me:b2@proxy/ eyJhbGciOiJS.eyJhdWQiOlsi.c2ln"),
            "mount -o Password=[redacted],ro via http://[redacted]@proxy/ [redacted]"
        );
    }
}
