use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;

use super::*;

const SAMPLES: &[&str] = &[
    include_str!("../../../config/vsphere.yaml"),
    include_str!("../../../config/vsphere.conf"),
    include_str!("../../../config/in-tree.conf"),
    include_str!("../../../config/csi-vsphere.conf"),
];

/// Stands for the letters of a password. No message of ours holds it.
const MARKER: &str = "zq7";

#[rustfmt::skip]
const FRAGMENTS: &[&str] = &[
    MARKER, MARKER, MARKER, MARKER,
    "\n", "\n  ", "\r", " ", "\t", "\"", "'", "\\", "#", ";", "=", ":", ": ", ",",
    "[", "]", "{", "}", "*", "&", "!", "|", ">", "%", "@", "- ", "? ", "<<", "é", "\nport = ", "\n  port: ",
    "\n[VirtualCenter \"", "\"]\n",
];

fn noise() -> impl Strategy<Value = String> {
    vec(select(FRAGMENTS), 0..10).prop_map(|fragments| fragments.concat())
}

fn messages(outcome: Result<Config, ConfigError>) -> String {
    match outcome {
        Ok(config) => config.warnings().join("\n"),
        Err(error) => format!("{error} {error:?}"),
    }
}

fn upper_case_key(line: &str) -> String {
    let name = line.split(['=', ':', '"']).next().unwrap();
    let is_key =
        Syntax::Ini.has_key(name.trim()) || Syntax::Yaml.has_key(name.trim()) || name.starts_with('[');
    if is_key { line.replacen(name, &name.to_uppercase(), 1) } else { line.to_owned() }
}

fn indent_with_tabs(line: &str) -> String {
    let content = line.trim_start();
    "\t".repeat((line.len() - content.len()) / 2) + content
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 1024,
        rng_seed: RngSeed::Fixed(443),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn any_bytes_give_a_message_that_names_the_file(bytes in vec(any::<u8>(), 0..100)) {
        prop_assert!(messages(load_bytes(&bytes)).starts_with("cloud config"));
    }

    #[test]
    fn a_damaged_sample_loads_or_is_refused_without_being_quoted(
        sample in select(SAMPLES),
        position: prop::sample::Index,
        noise in noise(),
    ) {
        let (before, after) = sample.split_at(position.index(sample.len()));
        let messages = messages(format!("{before}{noise}{after}").parse());
        prop_assert!(!messages.contains(MARKER) && !messages.contains("change#me"), "{messages}");
    }

    #[test]
    fn no_part_of_an_unquoted_password_is_shown(password in noise()) {
        for text in [
            format!("[Global]\nserver = vc\nuser = u\npassword = {password}\n"),
            format!("global:\n  server: vc\n  user: u\n  password: {password}\n"),
            format!("vcenter: {{a: {{server: vc, user: u, password: {password}}}}}\n"),
        ] {
            let messages = messages(text.parse());
            prop_assert!(!messages.contains(MARKER), "{messages}");
        }
    }

    #[test]
    fn a_quoted_password_is_read_exactly(password in "[ -~\t¡-ÿ€𝄞]{1,24}") {
        let escaped = password.replace('\\', r"\\").replace('"', "\\\"");
        for text in [
            format!("[Global]\nserver = vc\npassword = \"{escaped}\" # note\nuser = u"),
            format!("global:\n  server: vc\n  password: \"{escaped}\" # note\n  user: u"),
            format!("global:\n  server: vc\n  password: '{}'\n  user: u", password.replace('\'', "''")),
        ] {
            let config = load_quietly(&text);
            prop_assert_eq!(inline(&config.vcenters[0]), ("u", password.as_str()));
        }
    }

    #[test]
    fn a_sample_reads_alike_however_it_was_saved(
        sample in select(SAMPLES),
        line_end in select(&["\n", "\r\n", "\r", " \n", "\n\n"][..]),
        [has_mark, has_final_line_end, has_tabs, has_upper_case] in any::<[bool; 4]>(),
        utf16 in select(&[None, Some(u16::to_le_bytes as fn(u16) -> [u8; 2]), Some(u16::to_be_bytes)][..]),
    ) {
        let lines: Vec<_> = sample
            .lines()
            .map(|line| if has_upper_case { upper_case_key(line) } else { line.to_owned() })
            .map(|line| if has_tabs { indent_with_tabs(&line) } else { line })
            .collect();
        // Only its mark tells that a file is UTF-16.
        let mark = if has_mark || utf16.is_some() { "\u{feff}" } else { "" };
        let text = [mark, &lines.join(line_end), if has_final_line_end { line_end } else { "" }].concat();
        let bytes = match utf16 {
            Some(encode) => text.encode_utf16().flat_map(encode).collect(),
            None => text.into_bytes(),
        };
        prop_assert_eq!(load_bytes(&bytes).unwrap(), load(sample));
    }

    #[test]
    fn an_accepted_server_is_exactly_the_host_of_its_url(server in "[a-cxX0-2.:/@#?%_\\[\\]\\\\-]{1,8}") {
        if let Ok(host) = host::normalise(&server) {
            let endpoint = crate::vclib::Endpoint { host: host.clone(), port: 1 };
            let url = reqwest::Url::parse(&format!("https://{endpoint}/sdk"))?;
            prop_assert_eq!(url.host_str().map(|host| host.trim_matches(['[', ']'])), Some(host.as_str()));
            prop_assert_eq!((url.port(), url.path()), (Some(1), "/sdk"));
        }
    }
}
