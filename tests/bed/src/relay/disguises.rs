//! Ready-made rules that make living VMs look gone or broken, as missing privileges and lost storage do.

use std::collections::HashSet;
use std::sync::Mutex;

use roxmltree::Node;

use super::{Request, Rule};
use crate::vcenter::{ObjectRef, Vm};
use crate::xml;

impl Rule {
    /// Leaves the VMs out of searches and of reads through container views. Their references still answer.
    pub fn hide(vms: &[&Vm]) -> Self {
        let ids = ids_of(vms);
        let paging_tokens = Mutex::new(HashSet::new());
        let is_listing = |request: &Request| {
            request.method.starts_with("Find") || request.method.contains("RetrieveProperties")
        };
        Self::when(is_listing).rewrite(move |request, reply| {
            let mut tokens = paging_tokens.lock().unwrap();
            let continues_view = request.values("token").iter().any(|token| tokens.remove(token));
            if request.method.starts_with("Find") || request.body.contains("ContainerView") || continues_view
            {
                tokens.extend(reply.values("token"));
                reply.body = xml::replace_elements(&reply.body, |element| {
                    let is_result = ["returnval", "ManagedObjectReference"].contains(&xml::name(element));
                    let is_hidden = is_result && ids.contains(xml::text(element)) || describes(element, &ids);
                    is_hidden.then(String::new)
                });
            }
        })
    }

    /// Turns each property of the VMs, in reads and updates, into a `fault` such as `NoPermission` in `missingSet`.
    pub fn fail_properties(vms: &[&Vm], fault: &str) -> Self {
        Self::fail_properties_of(ids_of(vms), fault)
    }

    /// Answers `NoPermission` for each property of an object, such as a folder.
    pub fn withhold(object: &ObjectRef) -> Self {
        Self::fail_properties_of([object.id.clone()].into(), "NoPermission")
    }

    fn fail_properties_of(ids: HashSet<String>, fault: &str) -> Self {
        let fault = fault.to_owned();
        replace_properties(ids, move |path| {
            Some(format!(
                "<missingSet><path>{path}</path><fault><fault \
                 xmlns:xsi=\"http://www.w3.org/2001/XMLSchema-instance\" xsi:type=\"{fault}\"></fault>\
                 <localizedMessage></localizedMessage></fault></missingSet>"
            ))
        })
    }

    /// Leaves `config` out of reads and updates, as vCenter does for an inaccessible VM.
    pub fn strip_config(vms: &[&Vm]) -> Self {
        replace_properties(ids_of(vms), |path| (path.split('.').next() == Some("config")).then(String::new))
    }

    /// Leaves one property out of reads and updates.
    pub fn strip_property(vms: &[&Vm], stripped: &'static str) -> Self {
        replace_properties(ids_of(vms), move |path| (path == stripped).then(String::new))
    }
}

fn replace_properties(
    ids: HashSet<String>,
    replacement: impl Fn(&str) -> Option<String> + Send + Sync + 'static,
) -> Rule {
    let carries_properties = |request: &Request| {
        request.method.contains("RetrieveProperties") || request.method.starts_with("WaitForUpdates")
    };
    Rule::when(carries_properties).rewrite(move |_, reply| {
        reply.body = xml::replace_elements(&reply.body, |element| {
            let is_property = ["propSet", "changeSet"].contains(&xml::name(element));
            if !is_property || !describes(element.parent()?, &ids) {
                return None;
            }
            replacement(xml::child_text(element, "name")?)
        });
    })
}

/// Whether the element is an ObjectContent or ObjectUpdate about one of the objects.
fn describes(element: Node, ids: &HashSet<String>) -> bool {
    ["objects", "objectSet", "returnval"].contains(&xml::name(element))
        && xml::child_text(element, "obj").is_some_and(|id| ids.contains(id))
}

fn ids_of(vms: &[&Vm]) -> HashSet<String> {
    vms.iter().map(|vm| vm.reference.id.clone()).collect()
}
