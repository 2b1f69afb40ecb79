//! Follows each path that a module mentions to the file that defines the item, or to another crate.

use std::collections::{BTreeMap, BTreeSet};

use crate::modules::{File, Mention, Module, ReadFile, Segments, parse_crate};

#[derive(Default)]
pub struct Imports {
    pub top_level_modules: BTreeSet<String>,
    /// For each importing and imported file, the first path between them, as it is written.
    pub internal: BTreeMap<(File, File), String>,
    /// Each path that leads out of the crate, in full, with the file that names it.
    pub external: BTreeSet<(File, Segments)>,
}

impl Imports {
    pub fn read(read: ReadFile) -> Self {
        let modules = parse_crate(read);
        let mut resolver = Resolver { modules: &modules, in_progress: Vec::new() };
        let mut imports =
            Self { top_level_modules: modules[&Vec::new()].children.clone(), ..Self::default() };
        for (here, module) in &modules {
            for (mention, path) in &module.mentions {
                // A lone word in code is never a module or a crate, though a variable may be named like one.
                let is_lone_word = *mention == Mention::InCode && path.len() == 1;
                let defining_module = match resolver.resolve(here, path) {
                    Target::Module(_) if is_lone_word => continue,
                    Target::External(full) if is_lone_word && full.len() == 1 => continue,
                    Target::External(full) => {
                        imports.external.insert((module.file.clone(), full));
                        continue;
                    }
                    Target::Module(target) | Target::ItemIn(target) => target,
                };
                let imported = &modules[&defining_module].file;
                if *mention != Mention::ReExport && *imported != module.file {
                    let files = (module.file.clone(), imported.clone());
                    imports.internal.entry(files).or_insert_with(|| path.join("::"));
                }
            }
        }
        imports
    }
}

enum Target {
    Module(Segments),
    ItemIn(Segments),
    External(Segments),
}

struct Resolver<'a> {
    modules: &'a BTreeMap<Segments, Module>,
    /// The names being looked up. `use anyhow::anyhow`, or two globs that name each other, would never end.
    in_progress: Vec<(Segments, String)>,
}

impl Resolver<'_> {
    /// Resolves a path that is written in the module `here`.
    fn resolve(&mut self, here: &[String], path: &[String]) -> Target {
        self.look_up(here, path).unwrap_or_else(|| Target::External(path.to_vec()))
    }

    /// Resolves the rest of a path that has led to `module`. A name that is not found there comes from a macro.
    fn continue_in(&mut self, module: &[String], rest: &[String]) -> Target {
        self.look_up(module, rest).unwrap_or_else(|| Target::ItemIn(module.to_vec()))
    }

    /// Gives `None` if the module does not know the path's first name.
    fn look_up(&mut self, here: &[String], path: &[String]) -> Option<Target> {
        let Some((name, rest)) = path.split_first() else { return Some(Target::Module(here.to_vec())) };
        let module = &self.modules[here];
        // A function may have the name of a module. Only the module can have more of the path after it.
        let is_item = rest.is_empty() && (module.defined.contains(name) || module.aliases.contains_key(name));
        match name.as_str() {
            "crate" => Some(self.continue_in(&[], rest)),
            "self" => Some(self.continue_in(here, rest)),
            "super" => Some(self.continue_in(here.split_last()?.1, rest)),
            _ if module.children.contains(name) && !is_item => {
                Some(self.continue_in(&[here, &path[..1]].concat(), rest))
            }
            _ if module.defined.contains(name) => Some(Target::ItemIn(here.to_vec())),
            _ => self.look_up_among_uses(here, path),
        }
    }

    fn look_up_among_uses(&mut self, here: &[String], path: &[String]) -> Option<Target> {
        let (name, rest) = path.split_first()?;
        let question = (here.to_vec(), name.clone());
        if self.in_progress.contains(&question) {
            return None;
        }
        self.in_progress.push(question);
        let module = &self.modules[here];
        let target = match module.aliases.get(name) {
            Some(original) => Some(self.resolve(here, &[original, rest].concat())),
            None => module.globs.iter().find_map(|glob| match self.resolve(here, glob) {
                Target::Module(source) => self.look_up(&source, path),
                Target::ItemIn(_) | Target::External(_) => None,
            }),
        };
        self.in_progress.pop();
        target
    }
}
