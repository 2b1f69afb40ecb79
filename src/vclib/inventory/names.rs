//! The escapes in the names of inventory objects.

/// vSphere escapes `/`, `\` and `%` in names, and nothing else.
pub fn unescape(name: &str) -> String {
    let slashes = name.replace("%2f", "/").replace("%2F", "/").replace("%5c", "\\").replace("%5C", "\\");
    slashes.replace("%25", "%")
}

pub fn escape(name: &str) -> String {
    name.replace('%', "%25").replace('/', "%2f").replace('\\', "%5c")
}
