//! Replaces whatever could tell of a site. A text stays only if it is known to be the API's or the run's own.
//!
//! Any other is replaced word by word, and each word in the same way everywhere. A path therefore still names its
//! datastore, and the recording can be replayed.

use std::collections::HashMap;
use std::rc::Rc;

use regex::{Captures, Regex};

use super::run_id::RunId;
use crate::vclib::Field;

/// Elements and properties that hold a constant of the API, a version or a time.
#[rustfmt::skip]
const CONSTANT_FIELDS: &[&str] = &[
    "accessMode", "apiType", "apiVersion", "build", "changeVersion", "clusterFlavor", "clusterType", "controlFlags",
    "createTime", "diskMode", "diskType", "entityType", "faultcode", "fileOperation", "guestId", "hubType", "kind",
    "maintenanceMode", "objectType", "op", "operation", "pathSet", "privId", "privilegeId", "privilegeIds",
    "privileges", "profileCategory", "provisioningType", "resourceType", "sharedBus", "sharing", "state", "type",
    "version", "volumeType",
    "config.changeVersion", "config.guestId", "config.version", "info.descriptionId", "summary.config.guestId",
];

/// The same for elements whose name alone does not tell, each after its parent's.
const CONSTANT_CHILDREN: &[(&str, &str)] = &[
    ("accessPoints", "key"),
    ("changeSet", "name"),
    ("missingSet", "path"),
    ("namespace", "name"),
    ("propSet", "name"),
    ("selection", "names"),
    ("selectSet", "name"),
    ("selectSet", "path"),
];

/// Elements whose numbers are quantities or keys. A number anywhere else may be a name.
#[rustfmt::skip]
const NUMBER_FIELDS: &[&str] = &[
    "busNumber", "capacity", "capacityInBytes", "capacityInKB", "capacityInMB", "capacityInMb", "capacityKb",
    "controllerKey", "device", "deviceIndex", "deviceKey", "freeSpace", "key", "limit", "maxObjects", "memoryMB",
    "newCapacityKb", "numCPUs", "offset", "softQuotaInMb", "totalRecords", "unitNumber",
];

/// What vSphere and the driver put into paths, URLs and names.
#[rustfmt::skip]
const CONSTANT_WORDS: &[&str] = &[
    "clone", "ds", "false", "fcd", "file", "folder", "https", "kubevols", "partial", "provider", "true", "vmdk",
    "vmfs", "vmx", "volumes", "vsan", "vsphere", "vvol",
];

/// 32 hex digits, however they are grouped. A VMFS UUID holds a MAC address, and a session's key is one too.
const UUID: &str = r"(?-u:\b)[0-9a-fA-F]{2}(?:[ -]?[0-9a-fA-F]{2}){15}(?-u:\b)";
const WORD: &str = "[[:word:][:^ascii:]]+";

pub struct Redactor {
    run: String,
    /// The annotations that the run has written.
    own_texts: Vec<String>,
    tokens: Rc<Regex>,
    uuids: Regex,
    words: HashMap<String, usize>,
    digits: HashMap<String, String>,
}

impl Redactor {
    pub fn new(run: RunId, own_texts: Vec<String>) -> Result<Self, regex::Error> {
        let tokens = Regex::new(&format!(
            r"(?<own>{run}[-0-9A-Za-z_]*)|(?<uuid>{UUID})|(?<escape>%(?:2f|5c|25))|{WORD}"
        ))?;
        let (words, digits) = (HashMap::new(), HashMap::new());
        Ok(Self {
            run: run.to_string(),
            own_texts,
            tokens: tokens.into(),
            uuids: Regex::new(UUID)?,
            words,
            digits,
        })
    }

    pub fn field(
        &mut self,
        Field { name, parent, property, xsi_type, is_reference, text }: Field<'_>,
    ) -> String {
        let is_id = |text: &str| text.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-');
        let stays = CONSTANT_FIELDS.contains(&property.unwrap_or(name))
            || CONSTANT_CHILDREN.contains(&(parent, name))
            || (NUMBER_FIELDS.contains(&name) && text.parse::<i64>().is_ok())
            // A property that is neither a string nor a reference is a number, a time or an enum.
            || (property.is_some() && !is_reference && xsi_type.is_some_and(|it| it != "string"))
            || self.own_texts.iter().any(|own| own == text);
        match stays || ((is_reference || name == "hubId") && is_id(text)) {
            true => self.without_ids(text),
            false => self.text(text),
        }
    }

    pub fn text(&mut self, text: &str) -> String {
        let tokens = Rc::clone(&self.tokens);
        let replace = |token: &Captures<'_>| {
            let (whole, word) = (&token[0], token[0].to_lowercase());
            if ["own", "uuid", "escape"].iter().any(|group| token.name(group).is_some()) {
                return self.without_ids(whole);
            }
            if CONSTANT_WORDS.contains(&word.as_str()) {
                return whole.to_owned();
            }
            let next = self.words.len() + 1;
            format!("w{}", self.words.entry(word).or_insert(next))
        };
        tokens.replace_all(text, replace).into_owned()
    }

    /// A descriptor's keys are VMware's, and only its quoted values can name anything.
    pub fn descriptor(&mut self, text: &str) -> String {
        let line = |line: &str| match line.split_once('"') {
            Some((key, value)) => format!("{key}\"{}\n", self.text(value)),
            None => String::new(),
        };
        text.lines().map(line).collect()
    }

    fn without_ids(&mut self, text: &str) -> String {
        let replace = |uuid: &Captures<'_>| {
            let original = uuid[0].replace([' ', '-'], "").to_lowercase();
            let random = || uuid::Uuid::new_v4().simple().to_string();
            let mut digits = self.digits.entry(original).or_insert_with(random).chars();
            String::from_iter(
                uuid[0].chars().filter_map(|c| if c.is_ascii_hexdigit() { digits.next() } else { Some(c) }),
            )
        };
        self.uuids.replace_all(&text.replace(&self.run, &RunId::RECORDED.to_string()), replace).into_owned()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::vclib::rewrite_texts;

    fn redactor() -> Redactor {
        Redactor::new(RunId::generate(), Vec::new()).unwrap()
    }

    #[test]
    fn a_word_and_a_uuid_are_replaced_in_the_same_way_wherever_they_are() {
        let mut redactor = redactor();
        assert_eq!(redactor.text("[Büro 7] kubevols/ledger.vmdk"), "[w1 w2] kubevols/w3.vmdk");
        assert_eq!(redactor.text("BÜRO@192.0.2.7 [2001:db8::7]"), "w1@w4.w5.w6.w2 [w7:w8::w2]");
        let dashed = redactor.text("6000C291-2345-6789-abcd-ef0123456789");
        let spaced = redactor.text("60 00 c2 91 23 45 67 89-ab cd ef 01 23 45 67 89");
        assert_eq!(dashed.replace('-', ""), spaced.replace([' ', '-'], ""));
        assert!(dashed.len() == 36 && !dashed.contains("ef0123456789"));
    }

    #[test]
    fn nothing_survives_in_a_field_that_is_not_known() {
        let reply = r#"<Envelope xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance"><Header><c>heron</c></Header>
            <Body site="heron"><!-- heron -->heron<novel>heron</novel><pin>4711</pin>
            <obj type="Datastore">heron.example:/export</obj><obj type="Datastore">datastore-12</obj>
            <propSet><name>name</name><val xsi:type="xsd:string">4711</val></propSet>
            <propSet><name>runtime.powerState</name><val xsi:type="VirtualMachinePowerState">poweredOn</val></propSet>
            </Body></Envelope>"#;
        let mut redactor = redactor();
        let redacted = rewrite_texts(reply.as_bytes(), |field| redactor.field(field)).unwrap();
        assert!(!redacted.contains("heron") && !redacted.contains("4711"), "{redacted}");
        assert!(redacted.contains(">datastore-12<") && redacted.contains(">poweredOn<"), "{redacted}");
    }
}
