//! Finds import circles among the members of each folder.
//!
//! A member is a file, a subfolder with all that it holds, or the folder's own `mod.rs` or parent file.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use crate::imports::Imports;
use crate::modules::File;

/// For each member, the members that it imports, each with one import that shows it.
type Graph<'a> = BTreeMap<&'a str, BTreeMap<&'a str, String>>;

/// Describes the shortest circle through each member that is on one.
pub fn find(imports: &Imports) -> Vec<String> {
    let mut findings = Vec::new();
    for (folder, graph) in graphs(imports) {
        let mut reported = BTreeSet::new();
        for circle in graph.keys().filter_map(|member| shortest_circle(&graph, member)) {
            if reported.insert(BTreeSet::from_iter(circle.clone())) {
                let steps: Vec<_> = circle.windows(2).map(|step| graph[step[0]][step[1]].as_str()).collect();
                let (circle, steps) = (circle.join(" -> "), steps.join("\n    "));
                findings.push(format!("src/{folder} has the circle {circle}\n    {steps}"));
            }
        }
    }
    findings
}

/// An import belongs to the deepest folder that holds both of its files.
fn graphs(imports: &Imports) -> BTreeMap<String, Graph<'_>> {
    let mut graphs = BTreeMap::<String, Graph>::new();
    for ((from, to), path) in &imports.internal {
        let depth = from.module.iter().zip(&to.module).take_while(|(one, other)| one == other).count();
        // Between top-level modules the layers already rule out a circle.
        if depth > 0 {
            let graph = graphs.entry(from.module[..depth].join("/")).or_default();
            let imported = graph.entry(member(from, depth)).or_default();
            let evidence = || format!("{} imports {} ({path})", from.name, to.name);
            imported.entry(member(to, depth)).or_insert_with(evidence);
        }
    }
    graphs
}

fn member(file: &File, depth: usize) -> &str {
    file.module.get(depth).unwrap_or(&file.name)
}

/// The members on the way, with `start` at both ends.
fn shortest_circle<'a>(graph: &Graph<'a>, start: &'a str) -> Option<Vec<&'a str>> {
    let mut routes = VecDeque::from([vec![start]]);
    let mut reached = BTreeSet::new();
    while let Some(route) = routes.pop_front() {
        for &next in graph.get(route.last()?).into_iter().flat_map(BTreeMap::keys) {
            let longer = [&route[..], &[next]].concat();
            if next == start {
                return Some(longer);
            }
            if reached.insert(next) {
                routes.push_back(longer);
            }
        }
    }
    None
}
