//! Which top-level module may import which, and which other crates it may not name.

use crate::imports::Imports;

/// Rows of top-level modules, from the top.
pub type Layers = [&'static [&'static str]];

pub fn violations(imports: &Imports, layers: &Layers) -> Vec<String> {
    let row_of = |module: &str| layers.iter().position(|row| row.contains(&module));
    let unplaced = imports.top_level_modules.iter().filter(|module| row_of(module).is_none());
    let mut findings: Vec<_> =
        unplaced.map(|module| format!("`{module}` is in no layer; add it to the table of layers")).collect();

    for ((from, to), path) in &imports.internal {
        // The crate's root stands above every layer.
        let Some(importer) = from.module.first() else { continue };
        let reason = match to.module.first() {
            None => format!("the crate's root is above `{importer}`"),
            Some(imported) if imported == importer => continue,
            Some(imported) => match row_of(importer).zip(row_of(imported)) {
                Some((own, other)) if other < own => format!("`{imported}` is above `{importer}`"),
                Some((own, other)) if other == own => format!("`{imported}` is beside `{importer}`"),
                _ => continue,
            },
        };
        findings.push(format!("{} imports {} ({path}), but {reason}", from.name, to.name));
    }
    findings
}

/// The places where a top-level module names one of the `forbidden` paths, or anything below one.
pub fn forbidden_uses(imports: &Imports, module: &str, forbidden: &[&str]) -> Vec<String> {
    let mut findings = Vec::new();
    for (file, path) in &imports.external {
        let is_forbidden = (1..=path.len()).any(|length| forbidden.contains(&&*path[..length].join("::")));
        // An instant is only a value. It is Tokio's so that a test can pause the clock.
        let is_instant = path.join("::").starts_with("tokio::time::Instant");
        if is_forbidden && !is_instant && file.module.first().is_some_and(|top| top == module) {
            findings.push(format!("{} names {}, which `{module}` must not use", file.name, path.join("::")));
        }
    }
    findings
}
