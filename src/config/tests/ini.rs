use super::*;

const FILE: &str = r#"[VirtualCenter "vc-a.lab.example"]
datacenters = "Harbour"
user = "ORCHARD\\k8s-reader"
password = "p\\q#r;s\"t<&>"
"#;

fn with_line(number: usize, replacement: &str) -> String {
    let mut lines: Vec<_> = FILE.lines().collect();
    lines[number - 1] = replacement;
    lines.join("\n")
}

fn password_from(line: &str) -> String {
    inline(&load_quietly(&with_line(4, line)).vcenters[0]).1.to_owned()
}

#[test]
fn quotes_protect_backslashes_and_comment_marks() {
    assert_eq!(inline(&load_quietly(FILE).vcenters[0]), (r"ORCHARD\k8s-reader", r#"p\q#r;s"t<&>"#));
}

#[test]
fn single_and_typographic_quotes_are_refused() {
    for line in [r"user = 'ORCHARD\k8s-reader'", "user = “reader”"] {
        assert_refused(&with_line(3, line), 3, "use double quotes, and double each backslash");
    }
}

#[test]
fn single_quotes_stay_in_a_password_with_a_warning() {
    let config = load(&with_line(4, "password = 'Elm41'"));
    assert_eq!(inline(&config.vcenters[0]).1, "'Elm41'");
    assert_one_warning(&config, 4, "count as part of it");
}

#[test]
fn an_unknown_escape_is_refused_without_showing_the_value() {
    let message = assert_refused(&with_line(4, r#"password = "fern\gully""#), 4, "unknown escape");
    assert!(!message.contains("fern") && !message.contains(r"\g"));
}

#[test]
fn a_comment_mark_that_may_belong_to_the_value_is_refused() {
    for line in ["password = Elm#tree41", "password = Elm;41", "password = #tree41", "datacenters = DC#1"] {
        assert_refused(&with_line(4, line), 4, "put the value in double quotes");
    }
}

#[test]
fn a_comment_that_cannot_belong_to_the_value_is_dropped() {
    assert_eq!(password_from("password = Elm41 ; changed in May"), "Elm41");
    assert_eq!(password_from("password = \"Elm41\"# it's \"new"), "Elm41");
    assert_eq!(load_quietly(&with_line(2, "port = 8443;proxy")).vcenters[0].endpoint.port, 8443);
}

#[test]
fn one_backslash_outside_quotes_is_taken_as_typed() {
    for user in [r"ORCHARD\k8s-reader", r"ORCHARD\tom"] {
        assert_eq!(inline(&load_quietly(&with_line(3, &format!("user = {user}"))).vcenters[0]).0, user);
    }
    assert_eq!(password_from("password = Elm\\ ; new\nport = 1"), r"Elm\");
}

#[test]
fn two_backslashes_outside_quotes_are_ambiguous() {
    assert_refused(&with_line(3, r"user = ORCHARD\\tom"), 3, "one or two");
}

#[test]
fn an_account_name_never_gains_a_control_character() {
    assert_refused(&with_line(3, r#"user = "ORCHARD\tom""#), 3, "make a tab here; double the backslash");
    assert_refused(&with_line(3, r#"user = "ORCHARD\nick""#), 3, "line break");
}

#[test]
fn a_pem_block_may_hold_line_breaks() {
    let line = "password = \"-----BEGIN KEY-----\\n\"\\\n\"AA==\\n\"";
    assert_eq!(password_from(line), "-----BEGIN KEY-----\nAA==\n");
}

#[test]
fn quotes_toggle_anywhere_in_a_value() {
    assert_eq!(password_from(r#"password = a" ;b"c\"=d"#), r#"a ;bc"=d"#);
}

#[test]
fn a_continuation_keeps_the_next_lines_indentation() {
    assert_eq!(password_from("password = a\\\n  b"), "a  b");
}

#[test]
fn a_final_backslash_never_swallows_a_setting() {
    for line in ["password = Elm\\\nport = 1", "password = Elm\\\n[Labels]", "password = Elm\\"] {
        assert_refused(&with_line(4, line), 4, "would join the next line");
    }
}

#[test]
fn only_a_flag_may_stand_alone() {
    assert!(load_quietly(&with_line(2, "insecure-flag")).vcenters[0].insecure);
    assert_refused(&with_line(2, "port"), 2, "`port` has no value");
}

#[test]
fn repeated_headers_merge_and_lines_keep_their_numbers() {
    let again =
        "[Labels]\n\n  ; note\n[ virtualcenter  \"vc-a.lab.example\" ] # again\nUSER = a\nprot = 1\nUSER = b";
    let config = load(&format!("{FILE}{again}"));
    assert_eq!(inline(&config.vcenters[0]).0, "b");
    assert_one_warning(&config, 10, "did you mean `port`?");
}

#[test]
fn each_mistake_names_its_line_and_remedy() {
    for (number, line, words) in [
        (1, "port = 443", "put `[Global]` above it"),
        (1, "[VirtualCenter vc]", "header is malformed"),
        (1, "[VirtualCenter \"vc\"] port = 1", "header is malformed"),
        (1, "[VirtualCenter \"\"]", "has no name"),
        (1, "[VirtualCenter \"https://vc/sdk\"]", "it is a URL"),
        (2, "port: 443", "expected `key = value`"),
        (2, "port = 65536", "1 to 65535"),
        (2, "insecure-flag = maybe", "neither true nor false"),
        (2, "ip-family = ipv4, ip6", "item 2 of `ip-family`"),
        (2, "thumbprint = AB:CD:EF", "not the length of either"),
        (4, "password = \"open", "not closed"),
    ] {
        assert_refused(&with_line(number, line), number, words);
    }
}

#[test]
fn unknown_names_warn_with_what_was_probably_meant() {
    for (line, words) in [
        ("ca_file = /a", "did you mean `ca-file`?"),
        ("insecureFlag = true", "did you mean `insecure-flag`?"),
        ("zone = a", "belongs under `Labels`"),
        ("[Lables]\nzone = a", "did you mean `Labels`?"),
        ("[Global \"a\"]\nport = 1", "takes no name"),
    ] {
        assert_one_warning(&load(&format!("{FILE}{line}")), 5, words);
    }
}

#[test]
fn a_missing_key_is_reported_with_its_misspelling() {
    let message = assert_refused(&with_line(4, "pasword = a"), 1, "has no `password`");
    assert!(message.contains("line 4: this key is unknown here and is ignored; did you mean `password`?"));
}

#[test]
fn a_legacy_encoding_matters_only_in_values() {
    assert_eq!(load_bytes(&[b"# caf\xE9\n", FILE.as_bytes()].concat()).unwrap(), load(FILE));
    let error = load_bytes(&[FILE.as_bytes(), b"password = caf\xE9"].concat()).unwrap_err();
    assert_says(&error.to_string(), 5, "save the file as UTF-8");
}

#[test]
fn utf16_without_a_byte_order_mark_is_refused_with_the_cause_and_the_remedy() {
    for encode in [u16::to_le_bytes, u16::to_be_bytes] {
        let bytes: Vec<u8> = FILE.encode_utf16().flat_map(encode).collect();
        let message = load_bytes(&bytes).unwrap_err().to_string();
        assert_says(&message, 1, "UTF-16 without a byte-order mark");
        assert_says(&message, 1, "save it as UTF-8");
    }
}

#[test]
fn sizes_and_counts_are_limited() {
    let refusal = |text: String| text.parse::<Config>().unwrap_err().to_string();
    assert!(refusal("#".repeat(1024 * 1024 + 1)).contains("larger than 1 MiB"));
    assert!(refusal(with_line(3, &format!("user = {}", "u".repeat(70_000)))).contains("longer than 64 KiB"));
    assert!(
        refusal((0..257).map(|n| format!("[VirtualCenter \"vc{n}\"]\n")).collect()).contains("more than 256")
    );
    let config = load(&format!("{FILE}{}", "x = 1\n".repeat(60)));
    assert_eq!(config.warnings()[50..], ["cloud config: 10 more warnings are not shown"]);
}

#[test]
fn a_no_break_space_stays_in_a_value_with_a_warning() {
    let config = load(&with_line(2, "datacenters = North\u{a0}Coast"));
    assert_eq!(config.vcenters[0].datacenters, ["North\u{a0}Coast"]);
    assert_one_warning(&config, 2, "no-break");
}
