//! The ways in which people write an inventory path.

use super::names::unescape;

/// A path from a config. Unless it starts with a slash, it may leave out its first names.
pub struct TypedPath<'a>(pub &'a str);

#[derive(Clone, Copy)]
pub enum Spelling {
    /// As vSphere writes it: every slash ends a name.
    Escaped,
    /// As the vSphere Client shows it, so that a slash may be part of a name. Escapes may be mixed in.
    Shown,
    /// A `*` stands for any part of one name.
    Pattern,
}

impl TypedPath<'_> {
    pub fn is(&self, path: &[String], spelling: Spelling) -> bool {
        let typed = || parts(self.0).map(unescape);
        let shown = || path.iter().flat_map(|name| parts(name));
        match spelling {
            Spelling::Escaped => typed().eq(path.iter().map(String::as_str)),
            Spelling::Shown => parts(self.0).eq(shown()) || parts(&unescape(self.0)).eq(shown()),
            Spelling::Pattern => {
                typed().count() == path.len() && typed().zip(path).all(|(pattern, name)| fits(&pattern, name))
            }
        }
    }

    pub fn ends(&self, path: &[String], spelling: Spelling) -> bool {
        !self.0.starts_with('/') && (1..path.len()).any(|start| self.is(&path[start..], spelling))
    }
}

fn parts(text: &str) -> impl Iterator<Item = &str> {
    text.split('/').filter(|part| !matches!(*part, "" | "."))
}

fn fits(pattern: &str, name: &str) -> bool {
    let Some((start, pattern)) = pattern.split_once('*') else { return pattern == name };
    let (middle, end) = pattern.rsplit_once('*').unwrap_or(("", pattern));
    let Some(between) = name.strip_prefix(start).and_then(|rest| rest.strip_suffix(end)) else {
        return false;
    };
    middle.split('*').try_fold(between, |rest, piece| Some(rest.split_once(piece)?.1)).is_some()
}
