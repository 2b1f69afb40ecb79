//! Our trimmed proto files, compared with the CSI specification's.
//!
//! The tests' client is generated from the same files as the server, so no other test here would notice a
//! wrong field number. Our messages have other names than the specification's, so the comparison walks from
//! the methods. It pairs fields by name, because two strings that have swapped numbers look right by number.

use std::collections::BTreeSet;
use std::fmt::Debug;
use std::path::{Path, PathBuf};

use protox::Compiler;
use protox::prost_reflect::{
    DescriptorPool, EnumDescriptor, FieldDescriptor, Kind, MessageDescriptor, ServiceDescriptor,
};

/// Where one message of ours stands for several of the specification's, its field cannot have each one's name.
/// Each row has the specification's message, our name for its field, and its own name.
const RENAMED_FIELDS: [(&str, &str, &str); 2] = [
    ("csi.v1.VolumeContentSource.SnapshotSource", "id", "snapshot_id"),
    ("csi.v1.VolumeContentSource.VolumeSource", "id", "volume_id"),
];

/// The specification has dropped this, and keeps its field's number reserved. Older sidecars still read it.
const RETIRED_MESSAGE: &str = "csi.v1.Condition";
const RETIRED_CAPABILITY: &str = "VOLUME_CONDITION";

#[test]
fn our_proto_files_agree_with_the_specification() {
    let mismatches = mismatches_in(&our_directory());
    assert!(mismatches.is_empty(), "{mismatches:#?}");
}

#[test]
fn each_kind_of_departure_from_the_specification_is_noticed() {
    for (right, wrong, complaint) in [
        ("service Identity", "service Identities", "csi.v1.Identities is not in"),
        ("rpc Probe(", "rpc Ping(", "Identity.Ping is not in"),
        ("rpc Probe(", "rpc Probe(stream ", "Probe: the request's streaming is true"),
        ("returns (PluginInfo)", "returns (stream PluginInfo)", "the response's streaming is true"),
        ("vendor_version = 2", "vendor_version = 3", "vendor_version: the number is 3"),
        ("vendor_version = 2", "version = 2", "PluginInfo.version is not in"),
        ("int64 limit_bytes", "sint64 limit_bytes", "limit_bytes: the type is sint64"),
        ("map<string, string> segments", "map<string, bytes> segments", "value: the type is bytes"),
        ("repeated string mount_flags", "string mount_flags", "mount_flags: the cardinality is Optional"),
        ("Mount mount = 2;", "} oneof other { Mount mount = 2;", "mount: the rest of its oneof is {}"),
        ("CLONE_VOLUME = 7", "CLONE_VOLUME = 70", "CLONE_VOLUME: the number is 70"),
        ("volume_condition = 2", "volume_condition = 3", "volume_condition is not in"),
        ("INODES = 2", "FILES = 2", "FILES is not in"),
        ("message Empty {}", "message Empty {} message Unused {}", "no method uses csi.v1.Unused"),
    ] {
        let copy = tempfile::tempdir().unwrap();
        for file in proto_files(&our_directory()) {
            let text = std::fs::read_to_string(&file).unwrap().replace(right, wrong);
            std::fs::write(copy.path().join(file.file_name().unwrap()), text).unwrap();
        }
        let mismatches = mismatches_in(copy.path());
        assert!(mismatches.iter().any(|it| it.contains(complaint)), "{wrong}: {mismatches:#?}");
    }
}

fn our_directory() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("proto")
}

fn proto_files(directory: &Path) -> Vec<PathBuf> {
    let paths = std::fs::read_dir(directory).unwrap().map(|entry| entry.unwrap().path());
    paths.filter(|path| path.extension().is_some_and(|extension| extension == "proto")).collect()
}

fn compile(directory: &Path) -> DescriptorPool {
    Compiler::new([directory]).unwrap().open_files(proto_files(directory)).unwrap().descriptor_pool()
}

/// What the proto files in the directory declare otherwise than the specification. They may leave things out.
fn mismatches_in(directory: &Path) -> BTreeSet<String> {
    let (ours, specification) = (compile(directory), compile(&testbed::installed("csi-spec")));
    assert_ne!(ours.services().len(), 0, "{} declares no service", directory.display());
    let mut comparison = Comparison::default();
    for service in ours.services() {
        match specification.get_service_by_name(service.full_name()) {
            Some(theirs) => comparison.services(&service, &theirs),
            None => comparison.unknown(service.full_name()),
        }
    }
    // The walk cannot vouch for a message that it never reaches.
    for message in ours.all_messages().filter(|message| message.package_name() != "google.protobuf") {
        let is_reached = comparison.visited.iter().any(|(name, _)| name == message.full_name());
        if !is_reached && message.full_name() != RETIRED_MESSAGE {
            comparison.mismatches.insert(format!("no method uses {}", message.full_name()));
        }
    }
    comparison.mismatches
}

#[derive(Default)]
struct Comparison {
    /// The names of our message and the specification's, for each pair that has been compared.
    visited: BTreeSet<(String, String)>,
    mismatches: BTreeSet<String>,
}

impl Comparison {
    fn services(&mut self, ours: &ServiceDescriptor, theirs: &ServiceDescriptor) {
        for method in ours.methods() {
            let name = method.full_name();
            let Some(their) = theirs.methods().find(|their| their.name() == method.name()) else {
                self.unknown(name);
                continue;
            };
            self.same(
                name,
                "the request's streaming",
                method.is_client_streaming(),
                their.is_client_streaming(),
            );
            self.same(
                name,
                "the response's streaming",
                method.is_server_streaming(),
                their.is_server_streaming(),
            );
            self.messages(&method.input(), &their.input());
            self.messages(&method.output(), &their.output());
        }
    }

    fn messages(&mut self, ours: &MessageDescriptor, theirs: &MessageDescriptor) {
        if !self.visited.insert((ours.full_name().into(), theirs.full_name().into())) {
            return;
        }
        for field in ours.fields() {
            let renamed =
                RENAMED_FIELDS.iter().find(|row| (row.0, row.1) == (theirs.full_name(), field.name()));
            match theirs.get_field_by_name(renamed.map_or(field.name(), |row| row.2)) {
                Some(their) => self.fields(&field, &their),
                None if is_retired(&field, theirs) => {}
                None => self.unknown(field.full_name()),
            }
        }
    }

    fn fields(&mut self, ours: &FieldDescriptor, theirs: &FieldDescriptor) {
        let name = ours.full_name();
        self.same(name, "the number", ours.number(), theirs.number());
        self.same(name, "the cardinality", ours.cardinality(), theirs.cardinality());
        self.same(name, "being a map", ours.is_map(), theirs.is_map());
        self.same(name, "being packed", ours.is_packed(), theirs.is_packed());
        self.same(name, "telling unset from empty", ours.supports_presence(), theirs.supports_presence());
        self.same(name, "the rest of its oneof", rest_of_oneof(ours), rest_of_oneof(theirs));
        match (ours.kind(), theirs.kind()) {
            (Kind::Message(ours), Kind::Message(theirs)) => self.messages(&ours, &theirs),
            (Kind::Enum(ours), Kind::Enum(theirs)) => self.enums(&ours, &theirs),
            (ours, theirs) => self.same(name, "the type", ours, theirs),
        }
    }

    fn enums(&mut self, ours: &EnumDescriptor, theirs: &EnumDescriptor) {
        for value in ours.values() {
            match theirs.get_value_by_name(value.name()) {
                Some(their) => self.same(value.full_name(), "the number", value.number(), their.number()),
                None if value.name() == RETIRED_CAPABILITY
                    && theirs.reserved_ranges().any(|it| it.contains(&value.number())) => {}
                None => self.unknown(value.full_name()),
            }
        }
    }

    fn same<T: PartialEq + Debug>(&mut self, name: &str, what: &str, ours: T, theirs: T) {
        if ours != theirs {
            self.mismatches
                .insert(format!("{name}: {what} is {ours:?}, but {theirs:?} in the specification"));
        }
    }

    fn unknown(&mut self, name: &str) {
        self.mismatches.insert(format!("{name} is not in the specification"));
    }
}

/// The numbers of the fields that exclude this one. They are all that a oneof means on the wire, so a oneof with
/// a single member equals a plain field. A oneof may not be trimmed, or a caller's choice could pass for none.
fn rest_of_oneof(field: &FieldDescriptor) -> BTreeSet<u32> {
    let Some(oneof) = field.containing_oneof() else {
        return BTreeSet::new();
    };
    oneof.fields().map(|member| member.number()).filter(|number| *number != field.number()).collect()
}

fn is_retired(field: &FieldDescriptor, theirs: &MessageDescriptor) -> bool {
    field.kind().as_message().is_some_and(|message| message.full_name() == RETIRED_MESSAGE)
        && theirs.reserved_ranges().any(|range| range.contains(&field.number()))
}
