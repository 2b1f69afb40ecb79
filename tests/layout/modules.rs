//! Parses a crate into its modules, each with the names that it offers and the paths that it mentions.

use std::collections::{BTreeMap, BTreeSet};

use syn::buffer::{Cursor, TokenBuffer};
use syn::visit::{self, Visit};
use syn::{Attribute, Item, UseTree, Visibility};

/// The segments of a path. A module's path starts below `crate`.
pub type Segments = Vec<String>;

/// Gives the text of a file, named from `src/`, if there is such a file.
pub type ReadFile<'a> = &'a dyn Fn(&str) -> Option<String>;

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct File {
    /// The module that the whole file makes up.
    pub module: Segments,
    pub name: String,
}

#[derive(Default)]
pub struct Module {
    /// An inline module has the file of its parent.
    pub file: File,
    pub children: BTreeSet<String>,
    pub defined: BTreeSet<String>,
    /// What each name that a `use` brings in stands for.
    pub aliases: BTreeMap<String, Segments>,
    pub globs: Vec<Segments>,
    pub mentions: Vec<(Mention, Segments)>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Mention {
    Use,
    ReExport,
    InCode,
}

pub fn parse_crate(read: ReadFile) -> BTreeMap<Segments, Module> {
    let mut parser = Parser { read, modules: BTreeMap::new(), current: Vec::new() };
    parser.parse_file(&["lib.rs".to_owned()]);
    parser.modules
}

struct Parser<'a> {
    read: ReadFile<'a>,
    modules: BTreeMap<Segments, Module>,
    current: Segments,
}

impl Parser<'_> {
    fn module(&mut self) -> &mut Module {
        self.modules.entry(self.current.clone()).or_default()
    }

    /// Reads the current module from the first of the files that exists.
    fn parse_file(&mut self, candidates: &[String]) {
        let found = candidates.iter().find_map(|name| Some((name, (self.read)(name)?)));
        let (name, text) = found.unwrap_or_else(|| panic!("none of {candidates:?} can be read"));
        let syntax = syn::parse_file(&text).unwrap_or_else(|error| panic!("src/{name}: {error}"));
        self.module().file = File { module: self.current.clone(), name: format!("src/{name}") };
        if !is_test_only(&syntax.attrs) {
            self.parse_items(&syntax.items);
        }
    }

    fn parse_items(&mut self, items: &[Item]) {
        for item in items {
            self.module().defined.extend(name_defined_by(item));
            self.visit_item(item);
        }
    }

    fn add_use(&mut self, mention: Mention, mut path: Segments, tree: &UseTree) {
        let (name, alias) = match tree {
            UseTree::Path(step) => {
                path.push(step.ident.to_string());
                return self.add_use(mention, path, &step.tree);
            }
            UseTree::Group(group) => {
                return group.items.iter().for_each(|tree| self.add_use(mention, path.clone(), tree));
            }
            UseTree::Glob(_) => {
                self.module().globs.push(path.clone());
                return self.module().mentions.push((mention, path));
            }
            UseTree::Name(leaf) => (&leaf.ident, None),
            UseTree::Rename(leaf) => (&leaf.ident, Some(leaf.rename.to_string())),
        };
        if name != "self" {
            path.push(name.to_string());
        }
        if let Some(alias) = alias.or_else(|| path.last().cloned()) {
            self.module().aliases.entry(alias).or_insert_with(|| path.clone());
        }
        self.module().mentions.push((mention, path));
    }

    /// A macro's arguments have no grammar, so every run of names joined by `::` is taken for a path.
    fn add_paths_among(&mut self, mut tokens: Cursor) {
        while let Some((_, after_token)) = tokens.token_tree() {
            if let Some((inside, ..)) = tokens.any_group() {
                self.add_paths_among(inside);
            }
            let first = tokens.ident();
            tokens = after_token;
            let Some((first, _)) = first else { continue };
            let mut path = vec![first.to_string()];
            while let Some((name, rest)) = after_colon(tokens).and_then(after_colon).and_then(Cursor::ident) {
                path.push(name.to_string());
                tokens = rest;
            }
            self.module().mentions.push((Mention::InCode, path));
        }
    }
}

/// Overrides the visit of each kind of syntax, so that it is skipped under `#[cfg(test)]`.
macro_rules! skip_test_code {
    ($($visit:ident: $syntax:ident),* $(,)?) => {$(
        fn $visit(&mut self, node: &syn::$syntax) {
            if !is_test_only(&node.attrs) {
                visit::$visit(self, node);
            }
        }
    )*};
}

impl Visit<'_> for Parser<'_> {
    skip_test_code! {
        visit_arm: Arm,
        visit_expr_call: ExprCall,
        visit_expr_if: ExprIf,
        visit_field: Field,
        visit_field_value: FieldValue,
        visit_impl_item_const: ImplItemConst,
        visit_impl_item_fn: ImplItemFn,
        visit_item_const: ItemConst,
        visit_item_enum: ItemEnum,
        visit_item_fn: ItemFn,
        visit_item_impl: ItemImpl,
        visit_item_macro: ItemMacro,
        visit_item_static: ItemStatic,
        visit_item_struct: ItemStruct,
        visit_item_trait: ItemTrait,
        visit_item_type: ItemType,
        visit_local: Local,
        visit_stmt_macro: StmtMacro,
        visit_variant: Variant,
    }

    fn visit_item_mod(&mut self, item: &syn::ItemMod) {
        if is_test_only(&item.attrs) {
            return;
        }
        let parent_file = self.module().file.clone();
        self.module().children.insert(item.ident.to_string());
        self.current.push(item.ident.to_string());
        if let Some((_, items)) = &item.content {
            self.module().file = parent_file;
            self.parse_items(items);
        } else {
            let stem = self.current.join("/");
            self.parse_file(&[format!("{stem}.rs"), format!("{stem}/mod.rs")]);
        }
        self.current.pop();
    }

    fn visit_item_use(&mut self, item: &syn::ItemUse) {
        if !is_test_only(&item.attrs) {
            let is_private = matches!(item.vis, Visibility::Inherited);
            self.add_use(if is_private { Mention::Use } else { Mention::ReExport }, Vec::new(), &item.tree);
        }
    }

    fn visit_path(&mut self, path: &syn::Path) {
        let segments = path.segments.iter().map(|segment| segment.ident.to_string()).collect();
        self.module().mentions.push((Mention::InCode, segments));
        visit::visit_path(self, path);
    }

    fn visit_macro(&mut self, call: &syn::Macro) {
        self.visit_path(&call.path);
        self.add_paths_among(TokenBuffer::new2(call.tokens.clone()).begin());
    }

    fn visit_meta_list(&mut self, attribute: &syn::MetaList) {
        self.visit_path(&attribute.path);
        self.add_paths_among(TokenBuffer::new2(attribute.tokens.clone()).begin());
    }

    /// The path in `pub(in path)` imports nothing.
    fn visit_visibility(&mut self, _: &Visibility) {}
}

fn after_colon(tokens: Cursor) -> Option<Cursor> {
    tokens.punct().filter(|(mark, _)| mark.as_char() == ':').map(|(_, rest)| rest)
}

fn is_test_only(attributes: &[Attribute]) -> bool {
    attributes.iter().any(|attribute| {
        attribute.path().is_ident("cfg") && attribute.parse_args::<syn::Ident>().is_ok_and(|it| it == "test")
    })
}

fn name_defined_by(item: &Item) -> Option<String> {
    let name = match item {
        Item::Const(item) => &item.ident,
        Item::Enum(item) => &item.ident,
        Item::Fn(item) => &item.sig.ident,
        Item::Macro(item) => item.ident.as_ref()?,
        Item::Static(item) => &item.ident,
        Item::Struct(item) => &item.ident,
        Item::Trait(item) => &item.ident,
        Item::Type(item) => &item.ident,
        _ => return None,
    };
    Some(name.to_string())
}
