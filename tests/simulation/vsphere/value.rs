//! The values in SOAP messages: how replies are written, and how the arguments of a call are read.

use std::fmt::{self, Write};

/// Each kind of managed object, with the prefix of its references.
const KINDS: [(&str, &str); 15] = [
    ("VirtualMachine", "vm"),
    ("Task", "task"),
    ("HostSystem", "host"),
    ("Datastore", "datastore"),
    ("Folder", "group"),
    ("Datacenter", "datacenter"),
    ("ClusterComputeResource", "domain"),
    ("ResourcePool", "resgroup"),
    ("HostDatastoreBrowser", "browser"),
    ("ListView", "list"),
    ("ContainerView", "container"),
    ("PropertyCollector", "collector"),
    ("PropertyFilter", "filter"),
    ("SessionManager", "sessions"),
    ("TaskManager", "tasks"),
];
const ENTITIES: [&str; 7] = [
    "VirtualMachine",
    "HostSystem",
    "Datastore",
    "Folder",
    "Datacenter",
    "ClusterComputeResource",
    "ResourcePool",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Ref {
    pub id: u32,
    pub kind: &'static str,
}

impl Ref {
    pub const fn new(kind: &'static str, id: u32) -> Self {
        Self { id, kind }
    }

    pub fn is_a(self, kind: &str) -> bool {
        match kind {
            "ManagedEntity" => ENTITIES.contains(&self.kind),
            "ComputeResource" => self.kind == "ClusterComputeResource",
            _ => self.kind == kind,
        }
    }
}

impl fmt::Display for Ref {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let prefix =
            KINDS.iter().find(|(kind, _)| *kind == self.kind).map_or("manager", |(_, prefix)| prefix);
        write!(f, "{prefix}-{}", self.id)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Value {
    Unset,
    Text(String),
    Ref(Ref),
    /// With its type.
    Data(&'static str, Vec<(&'static str, Value)>),
    /// With its elements' type.
    List(&'static str, Vec<Value>),
}

/// A data object, written like a struct.
macro_rules! data {
    ($kind:ident { $($field:ident: $value:expr),* $(,)? }) => {
        $crate::simulation::vsphere::value::Value::Data(
            stringify!($kind),
            vec![$((stringify!($field).strip_prefix("r#").unwrap_or(stringify!($field)), $value.into())),*],
        )
    };
}
pub(super) use data;

/// An error is a fault's data object.
pub type Outcome<T = Value> = Result<T, Value>;

macro_rules! as_text {
    ($($source:ty),+) => {
        $(impl From<$source> for Value {
            fn from(source: $source) -> Self {
                Self::Text(source.to_string())
            }
        })+
    };
}
as_text!(&str, &String, bool, i32, u32, u64);

impl From<String> for Value {
    fn from(text: String) -> Self {
        Self::Text(text)
    }
}

impl From<Ref> for Value {
    fn from(object: Ref) -> Self {
        Self::Ref(object)
    }
}

impl<T: Into<Self>> From<Option<T>> for Value {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Unset, Into::into)
    }
}

pub fn list(kind: &'static str, items: impl IntoIterator<Item = Value>) -> Value {
    Value::List(kind, items.into_iter().collect())
}

pub fn references(objects: impl IntoIterator<Item = Ref>) -> Value {
    list("ManagedObjectReference", objects.into_iter().map(Value::Ref))
}

/// A fault, as it travels inside a reply.
pub fn localized(fault: Value) -> Value {
    data!(LocalizedMethodFault { fault: fault })
}

impl Value {
    /// The value at a property path, such as `config.extraConfig["disk.EnableUUID"]`.
    pub fn at(&self, path: &str) -> &Self {
        let (plain, keyed) =
            path.split_once('[').map_or((path, None), |(plain, rest)| (plain, rest.split_once(']')));
        let value = plain.split('.').filter(|name| !name.is_empty()).fold(self, |value, name| match value {
            Self::Unset => value,
            Self::Data(_, fields) if let Some((_, field)) = fields.iter().find(|(own, _)| *own == name) => {
                field
            }
            _ => panic!("the simulated vCenter does not know the property {path}; add it in properties.rs"),
        });
        let (Some((key, rest)), Self::List(_, items)) = (keyed, value) else { return value };
        let has_key =
            |item: &&Self| matches!(item.at("key"), Self::Text(own) if own == key.trim_matches('"'));
        items.iter().find(has_key).map_or(&Self::Unset, |item| item.at(rest))
    }

    /// The objects that it refers to.
    pub fn targets(&self) -> Vec<Ref> {
        match self {
            Self::Ref(object) => vec![*object],
            Self::List(_, items) => items.iter().flat_map(Self::targets).collect(),
            Self::Unset | Self::Text(_) | Self::Data(..) => Vec::new(),
        }
    }

    /// As a field, in which a list repeats its element.
    pub fn write(&self, name: &str, xml: &mut String) {
        match self {
            Self::Unset => {}
            Self::Text(text) => {
                xml.extend(["<", name, ">", &quick_xml::escape::escape(text), "</", name, ">"])
            }
            Self::Ref(object) => _ = write!(xml, "<{name} type=\"{}\">{object}</{name}>", object.kind),
            Self::List(_, items) => items.iter().for_each(|item| item.write(name, xml)),
            Self::Data(kind, fields) => {
                xml.extend(["<", name, " xsi:type=\"", kind, "\">"]);
                fields.iter().for_each(|(field, value)| value.write(field, xml));
                xml.extend(["</", name, ">"]);
            }
        }
    }

    /// As a property's value, in which a list has an element around it.
    pub fn write_property(&self, xml: &mut String) {
        let Self::List(kind, _) = self else { return self.write("val", xml) };
        xml.extend(["<val xsi:type=\"ArrayOf", kind, "\">"]);
        self.write(kind, xml);
        xml.push_str("</val>");
    }
}

/// An element of a request. One that lacks what the API requires fails the run.
#[derive(Clone, Copy)]
pub struct Argument<'a>(pub roxmltree::Node<'a, 'a>);

impl<'a> Argument<'a> {
    pub fn name(self) -> &'a str {
        self.0.tag_name().name()
    }

    pub fn all(self, name: &'static str) -> impl Iterator<Item = Self> {
        self.0.children().map(Self).filter(move |child| child.name() == name)
    }

    pub fn find(self, name: &'static str) -> Option<Self> {
        self.all(name).next()
    }

    pub fn get(self, name: &'static str) -> Self {
        self.find(name).unwrap_or_else(|| panic!("the request's <{}> lacks <{name}>", self.name()))
    }

    pub fn text(self) -> &'a str {
        self.0.text().unwrap_or_default()
    }

    pub fn string(self, name: &'static str) -> String {
        self.get(name).text().to_owned()
    }

    pub fn number<T: std::str::FromStr<Err: fmt::Debug>>(self, name: &'static str) -> T {
        self.get(name).text().parse().unwrap()
    }

    pub fn is_set(self, name: &'static str) -> bool {
        self.find(name).is_some_and(|flag| flag.text() == "true")
    }

    pub fn reference(self) -> Ref {
        let kind = self.0.attributes().find(|it| it.name() == "type" && it.namespace().is_none());
        let kind = KINDS.iter().find(|(known, _)| kind.is_some_and(|kind| kind.value() == *known));
        let id = self.text().rsplit('-').next().and_then(|id| id.parse().ok());
        let reference = kind.zip(id).map(|((kind, _), id)| Ref::new(kind, id));
        reference
            .unwrap_or_else(|| panic!("the simulated vCenter never gave out the reference {}", self.text()))
    }
}
