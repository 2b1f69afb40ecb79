//! One of the controller's pods, and the command line that it was started with.

use std::collections::BTreeMap;
use std::fmt;

use k8s_openapi::api::core::v1::{Container, Pod};
use kube::ResourceExt;

/// Its name is spelt with dashes, and has none in front.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Flag {
    pub name: String,
    pub value: Option<String>,
}

impl fmt::Display for Flag {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "--{}", self.name)?;
        self.value.iter().try_for_each(|value| write!(f, "={value}"))
    }
}

#[derive(Clone)]
pub struct ControllerPod {
    pub object: Pod,
    /// The one that is given a `--cloud-config`, or else the first.
    pub container: Container,
    pub flags: Vec<Flag>,
}

/// A pod's variables and arguments can hold a password.
impl fmt::Debug for ControllerPod {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("ControllerPod").field(&self.name()).finish()
    }
}

impl ControllerPod {
    pub(super) fn of(object: Pod) -> Self {
        let containers = object.spec.iter().flat_map(|spec| &spec.containers);
        let lacks_config = |it: &&Container| flags_of(it).iter().all(|flag| flag.name != "cloud-config");
        let container = containers.min_by_key(lacks_config).cloned().unwrap_or_default();
        Self { flags: flags_of(&container), container, object }
    }

    pub fn name(&self) -> String {
        self.object.name_any()
    }

    pub fn namespace(&self) -> String {
        self.object.namespace().unwrap_or_default()
    }

    pub fn service_account(&self) -> &str {
        self.object.spec.as_ref().and_then(|spec| spec.service_account_name.as_deref()).unwrap_or("default")
    }

    /// The last value wins, and an empty one is the same as none.
    pub fn flag(&self, name: &str) -> Option<&str> {
        self.flags.iter().rfind(|flag| flag.name == name)?.value.as_deref().filter(|value| !value.is_empty())
    }

    /// Why the controller's container is not running, if the pod's status says so.
    pub fn obstacle(&self) -> Option<String> {
        let status = self.object.status.as_ref()?;
        let own = status.container_statuses.iter().flatten().find(|it| it.name == self.container.name);
        let explained = |reason: &Option<String>, message: &Option<String>| {
            String::from_iter([reason, message].into_iter().flatten().map(|text| format!(": {text}")))
        };
        match own.and_then(|own| own.state.as_ref()) {
            Some(state) => match (&state.waiting, &state.terminated) {
                (Some(it), _) => Some(format!("its container waits{}", explained(&it.reason, &it.message))),
                (_, Some(it)) => Some(format!("its container has ended with status {}", it.exit_code)),
                (None, None) => None,
            },
            None if status.phase.as_deref() == Some("Pending") => {
                let unmet = status.conditions.iter().flatten().find(|it| it.status == "False");
                let why = unmet.map(|it| explained(&it.reason, &it.message)).unwrap_or_default();
                Some(format!("the pod is pending{why}"))
            }
            None => None,
        }
    }
}

/// The controller takes no positional argument, so a word that follows a flag is its value. Only variables that
/// the pod spells out are expanded, so no flag comes to hold a Secret's value.
fn flags_of(container: &Container) -> Vec<Flag> {
    let spelt_out =
        container.env.iter().flatten().filter_map(|it| Some((it.name.clone(), it.value.clone()?)));
    let variables = BTreeMap::from_iter(spelt_out);
    let line = Vec::from_iter(container.command.iter().chain(&container.args).flatten().map(String::as_str));
    let words = match line[..] {
        // OpenShift starts the controller from a script.
        [shell, "-c" | "-ec", script, ..] if shell.ends_with("sh") => script
            .split_whitespace()
            .filter(|word| *word != "\\")
            .map(|it| it.replace(['"', '\''], ""))
            .collect(),
        _ => Vec::from_iter(line.into_iter().map(str::to_owned)),
    };
    let mut words = words.into_iter().map(|word| expand(&word, &variables)).peekable();
    let mut flags = Vec::new();
    while let Some(word) = words.next() {
        let Some(flag) = word.strip_prefix("--") else { continue };
        let (name, value) = match flag.split_once('=') {
            Some((name, value)) => (name, Some(value.to_owned())),
            None => (flag, words.next_if(|next| !next.starts_with("--") && !next.starts_with("-v"))),
        };
        flags.push(Flag { name: name.replace('_', "-"), value });
    }
    flags
}

/// Replaces `$(NAME)` as the kubelet does: `$$` is one `$`, and an unknown name stays as it is.
pub(super) fn expand(text: &str, variables: &BTreeMap<String, String>) -> String {
    let expand_piece = |piece: &str| {
        let mut parts = piece.split("$(");
        let start = parts.next().unwrap_or_default().to_owned();
        parts.fold(start, |done, part| {
            match part.split_once(')').and_then(|(name, rest)| Some((variables.get(name)?, rest))) {
                Some((value, rest)) => done + value + rest,
                None => done + "$(" + part,
            }
        })
    };
    Vec::from_iter(text.split("$$").map(expand_piece)).join("$")
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn flags(container: Value) -> Vec<String> {
        flags_of(&serde_json::from_value(container).unwrap()).iter().map(Flag::to_string).collect()
    }

    #[test]
    fn flags_are_read_in_each_spelling_and_with_variables() {
        let args = [
            "--cloud_config",
            "/$(DIR)/a",
            "--dry-run",
            "-v=2",
            "--controllers",
            "-route",
            "--x=$$(DIR)$(NO)",
        ];
        assert_eq!(
            flags(
                json!({"name": "c", "command": ["/bin/x"], "args": args, "env": [{"name": "DIR", "value": "etc"}]})
            ),
            ["--cloud-config=/etc/a", "--dry-run", "--controllers=-route", "--x=$(DIR)$(NO)"]
        );
    }

    #[test]
    fn flags_are_found_in_a_script() {
        let script =
            "set -o allexport\nexec /bin/x \\\n  --cloud-config=\"/etc/a\" \\\n  --leader-elect \\\n --v=3\n";
        assert_eq!(
            flags(json!({"name": "c", "command": ["/bin/bash", "-c", script]})),
            ["--cloud-config=/etc/a", "--leader-elect", "--v=3"]
        );
    }
}
