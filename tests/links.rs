//! Follows every relative link of the README, the changelog and the manual, down to its heading.

use std::fs;
use std::path::{Path, PathBuf};

use regex::Regex;

fn pages_under(folder: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let files = paths.flat_map(|path| if path.is_dir() { pages_under(&path) } else { vec![path] });
    files.filter(|path| path.extension().is_some_and(|extension| extension == "md")).collect()
}

/// The page without its code blocks, in which `#` begins a comment and not a heading.
fn prose(page: &Path) -> String {
    fs::read_to_string(page).unwrap().split("```").step_by(2).collect()
}

/// The anchors that GitHub gives the page's headings.
fn anchors(page: &Path) -> Vec<String> {
    let is_dropped = |letter: char| !letter.is_alphanumeric() && !"-_ ".contains(letter);
    let text = prose(page).to_lowercase();
    let headings = text.lines().filter(|line| line.starts_with('#'));
    headings.map(|heading| heading.replace(is_dropped, "").trim().replace(' ', "-")).collect()
}

fn leads_somewhere(page: &Path, link: &str) -> bool {
    let (file, anchor) = link.split_once('#').map_or((link, None), |(file, anchor)| (file, Some(anchor)));
    let target = if file.is_empty() { page.to_owned() } else { page.with_file_name(file) };
    target.exists() && anchor.is_none_or(|anchor| anchors(&target).iter().any(|known| known == anchor))
}

#[test]
fn every_relative_link_leads_to_its_file_and_heading() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let mut pages = pages_under(&root.join("docs"));
    pages.extend(["README.md", "CHANGELOG.md"].map(|name| root.join(name)));

    // A link with a colon names a scheme, so it is not relative.
    let relative_link = Regex::new(r"\]\(([^):]+)\)").unwrap();
    let mut links = Vec::new();
    for page in &pages {
        links.extend(relative_link.captures_iter(&prose(page)).map(|found| (page, found[1].to_owned())));
    }
    assert!(!links.is_empty(), "no link was found");

    links.retain(|(page, link)| !leads_somewhere(page, link));
    assert!(links.is_empty(), "these links are broken: {links:#?}");
}
