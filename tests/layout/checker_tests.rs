//! Shows on small made-up crates that the checker finds what it should, and nothing else.

use crate::imports::Imports;
use crate::{circles, layers};

const NONE: [&str; 0] = [];

fn imports_of(files: &[(&str, &str)]) -> Imports {
    Imports::read(&|wanted| files.iter().find(|(name, _)| *name == wanted).map(|(_, text)| text.to_string()))
}

/// Checks a crate of three layers. `files` take the place of those with the same name.
fn layer_violations(files: &[(&str, &str)]) -> Vec<String> {
    let defaults = [
        ("lib.rs", "mod top; mod left; mod right; mod bottom; pub use top::Top;"),
        ("top.rs", "pub struct Top;"),
        ("left.rs", "pub struct Left;"),
        ("right.rs", "pub struct Right;"),
        ("bottom.rs", "pub struct Bottom;"),
    ];
    layers::violations(
        &imports_of(&[files, &defaults].concat()),
        &[&["top"], &["left", "right"], &["bottom"]],
    )
}

/// The first line of each circle's description, in a crate whose only top-level module is `f`.
fn circles_in(files: &[(&str, &str)]) -> Vec<String> {
    let found = circles::find(&imports_of(&[files, &[("lib.rs", "mod f;")]].concat()));
    found.iter().flat_map(|circle| circle.lines().next()).map(str::to_owned).collect()
}

#[test]
fn an_import_may_go_down_any_number_of_rows() {
    assert_eq!(layer_violations(&[("top.rs", "use crate::{left::Left, bottom::Bottom};")]), NONE);
}

#[test]
fn an_import_may_go_neither_up_nor_sideways() {
    assert_eq!(
        layer_violations(&[("left.rs", "use crate::{right::Right, top::Top};")]),
        [
            "src/left.rs imports src/right.rs (crate::right::Right), but `right` is beside `left`",
            "src/left.rs imports src/top.rs (crate::top::Top), but `top` is above `left`",
        ]
    );
}

#[test]
fn an_import_is_found_however_it_is_written() {
    for code in [
        "use super::top::Top as Other;",
        "use crate::top::*;",
        "use crate::top::{self};",
        "use crate::Top;",
        "use crate::*; fn f(_: Top) {}",
        "use crate as root; fn f(_: root::top::Top) {}",
        "pub use crate::top::Top; fn f(_: Top) {}",
        "fn f() { use crate::top::Top; }",
        "fn f() -> Vec<crate::top::Top> {}",
        "fn f() { self::super::top::Top::new(); }",
        "fn f() { crate::top::made_by_a_macro(); }",
        r#"fn f() { println!("{}", g([S { field: crate::top::Top }])); }"#,
        "macro_rules! m { () => { $crate::top::Top }; }",
        "#[command(about = crate::top::Top)] struct S;",
        "mod inline { use super::super::top::Top; }",
        "#[cfg(not(test))] use crate::top::Top;",
    ] {
        let found = layer_violations(&[("bottom.rs", code)]);
        assert!(
            found.iter().any(|it| it.starts_with("src/bottom.rs imports src/top.rs")),
            "{code}: {found:?}"
        );
    }
}

#[test]
fn test_code_comments_and_re_exports_are_not_imports() {
    for code in [
        "#[cfg(test)] use crate::top::Top;",
        "#[cfg(test)] mod tests { use crate::top::Top; }",
        "#[cfg(test)] mod in_another_file;",
        "impl S { #[cfg(test)] fn f(_: crate::top::Top) {} }",
        "/// [`crate::top::Top`]\npub(in crate) struct S;",
        "pub(crate) use crate::top::Top;",
    ] {
        assert_eq!(layer_violations(&[("bottom.rs", code)]), NONE, "{code}");
    }
}

#[test]
fn a_re_export_by_a_lower_layer_hides_nothing() {
    let found = layer_violations(&[
        ("bottom.rs", "pub use crate::top::Top as Renamed;"),
        ("left.rs", "use crate::bottom::Renamed;"),
    ]);
    assert_eq!(found, ["src/left.rs imports src/top.rs (crate::bottom::Renamed), but `top` is above `left`"]);
}

#[test]
fn an_item_of_the_crates_root_is_above_every_layer() {
    let found = layer_violations(&[("lib.rs", "mod top; struct Root;"), ("top.rs", "use crate::Root;")]);
    assert_eq!(found, ["src/top.rs imports src/lib.rs (crate::Root), but the crate's root is above `top`"]);
}

#[test]
fn a_module_that_the_table_does_not_name_is_reported() {
    let found = layer_violations(&[("lib.rs", "mod top; mod stray;"), ("stray.rs", "")]);
    assert_eq!(found, ["`stray` is in no layer; add it to the table of layers"]);
}

#[test]
fn a_circle_is_reported_once_with_the_files_on_it() {
    let imports = imports_of(&[
        ("lib.rs", "mod f;"),
        ("f/mod.rs", "mod a; mod b; mod c; mod outside; pub use c::*;"),
        ("f/a.rs", "use super::b::B; pub struct A;"),
        ("f/b.rs", "use super::C; pub struct B;"),
        ("f/c.rs", "pub struct C(crate::f::a::A);"),
        ("f/outside.rs", "use super::a::A;"),
    ]);
    let expected = "src/f has the circle a -> b -> c -> a
    src/f/a.rs imports src/f/b.rs (super::b::B)
    src/f/b.rs imports src/f/c.rs (super::C)
    src/f/c.rs imports src/f/a.rs (crate::f::a::A)";
    assert_eq!(circles::find(&imports), [expected]);
}

#[test]
fn two_ways_to_one_file_are_no_circle() {
    let found = circles_in(&[
        ("f/mod.rs", "mod a; mod b; mod c; pub use {b::B, c::C}; fn f() { a::run() }"),
        ("f/a.rs", "use super::{B, C}; pub fn run() {}"),
        ("f/b.rs", "use super::C; pub struct B;"),
        ("f/c.rs", "pub struct C;"),
    ]);
    assert_eq!(found, NONE);
}

#[test]
fn a_subfolder_is_one_member_among_its_siblings() {
    let found = circles_in(&[
        ("f/mod.rs", "mod a; mod sub;"),
        ("f/a.rs", "use super::sub::x::X; pub struct A;"),
        ("f/sub/mod.rs", "pub mod x; mod y;"),
        ("f/sub/x.rs", "pub struct X;"),
        ("f/sub/y.rs", "use crate::f::a::A;"),
    ]);
    assert_eq!(found, ["src/f has the circle a -> sub -> a"]);
}

#[test]
fn a_folders_own_file_is_a_member_at_any_depth() {
    for own_file in ["f/sub/mod.rs", "f/sub.rs"] {
        let with_code = |code| {
            circles_in(&[("f/mod.rs", "mod sub;"), (own_file, code), ("f/sub/x.rs", "use super::Shared;")])
        };
        assert_eq!(
            with_code("mod x; struct Shared; fn f() { x::run() }"),
            [format!("src/f/sub has the circle src/{own_file} -> x -> src/{own_file}")]
        );
        assert_eq!(with_code("mod x; pub use x::run; struct Shared; fn f(x: u8) -> u8 { x }"), NONE);
    }
}

#[test]
fn globs_that_name_each_other_are_a_circle_and_no_endless_search() {
    let found = circles_in(&[
        ("f/mod.rs", "mod a; mod b;"),
        ("f/a.rs", "use super::b::*; use anyhow::anyhow; fn f(_: Unknown) { anyhow!() }"),
        ("f/b.rs", "use super::a::*;"),
    ]);
    assert_eq!(found, ["src/f has the circle a -> b -> a"]);
}

#[test]
fn a_forbidden_crate_is_found_in_its_module_only() {
    let uses_in = |code| {
        let other = "pub use kube::Client; use tokio::spawn;";
        let imports =
            imports_of(&[("lib.rs", "mod pure; mod other;"), ("pure.rs", code), ("other.rs", other)]);
        layers::forbidden_uses(&imports, "pure", &["tokio", "kube::Client"])
    };
    for (code, named) in [
        ("use tokio::time::sleep;", "tokio::time::sleep"),
        ("#[tokio::main] async fn f() {}", "tokio::main"),
        ("fn f() { tokio::select! {} }", "tokio::select"),
        ("use kube as k; fn f(_: k::Client) {}", "kube::Client"),
        ("use crate::other::Client;", "kube::Client"),
    ] {
        assert_eq!(uses_in(code), [format!("src/pure.rs names {named}, which `pure` must not use")]);
    }
    assert_eq!(uses_in("use kube::ResourceExt; fn f(tokio: u8) -> u8 { tokio }"), NONE);
}
