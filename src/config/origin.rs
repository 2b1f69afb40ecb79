//! Where a setting came from, for the messages that point there.

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Origin {
    File,
    Line(usize),
    Variable(String),
}

impl Origin {
    pub fn describe(&self, file: &str) -> String {
        match self {
            Self::File => file.to_owned(),
            Self::Line(line) => format!("{file}, line {line}"),
            Self::Variable(name) => format!("environment variable {name}"),
        }
    }
}
