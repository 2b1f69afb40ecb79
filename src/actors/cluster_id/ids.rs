//! The ids, and their stored form.

use std::collections::BTreeMap;

use uuid::Uuid;

const UID: &str = "uid";
const PROVIDER_UID: &str = "provider-uid";
/// Leaves room for a volume's name within a datastore's limit on file names.
const MAX_LENGTH: usize = 63;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Ids {
    pub cluster: String,
    pub federation: Option<String>,
}

impl Ids {
    pub fn random() -> Self {
        // Each half of a UUID has a few fixed bits, but in different places.
        let (high, low) = Uuid::new_v4().as_u64_pair();
        Self { cluster: format!("{:016x}", high ^ low), federation: None }
    }

    pub fn from_data(data: &BTreeMap<String, String>) -> Result<Self, String> {
        let (key, cluster) =
            (data.get_key_value(PROVIDER_UID)).or_else(|| data.get_key_value(UID)).ok_or_else(|| {
                format!("it has no key `{UID}`; add it, with the id that this cluster had before")
            })?;
        if !fits_a_file_name(cluster) {
            return Err(format!(
                "its `{key}` cannot be part of a file name; set it to at most {MAX_LENGTH} letters, digits, \
                 `-`, `_` and `.`, starting with a letter or digit"
            ));
        }
        let federation = data.get(UID).filter(|uid| !uid.is_empty() && *uid != cluster);
        Ok(Self { cluster: cluster.clone(), federation: federation.cloned() })
    }

    pub fn to_data(&self) -> BTreeMap<String, String> {
        let uid = self.federation.as_ref().unwrap_or(&self.cluster);
        [(UID.to_owned(), uid.clone()), (PROVIDER_UID.to_owned(), self.cluster.clone())].into()
    }
}

fn fits_a_file_name(id: &str) -> bool {
    id.len() <= MAX_LENGTH
        && id.starts_with(|first: char| first.is_ascii_alphanumeric())
        && id.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(entries: &[(&str, &str)]) -> Result<Ids, String> {
        Ids::from_data(&entries.iter().map(|(key, value)| (key.to_string(), value.to_string())).collect())
    }

    #[test]
    fn uid_names_a_federation_only_beside_a_different_provider_uid() {
        let alone = Ok(Ids { cluster: "east".into(), federation: None });
        assert_eq!(read(&[(UID, "east")]), alone);
        assert_eq!(read(&[(PROVIDER_UID, "east")]), alone);
        assert_eq!(read(&[(UID, "east"), (PROVIDER_UID, "east")]), alone);
        let federated = Ids { cluster: "east".into(), federation: Some("coast".into()) };
        assert_eq!(read(&[(UID, "coast"), (PROVIDER_UID, "east")]).as_ref(), Ok(&federated));
        assert_eq!(Ids::from_data(&federated.to_data()), Ok(federated));
    }

    #[test]
    fn an_id_that_cannot_name_a_file_is_refused_even_beside_a_good_uid() {
        for id in ["", "a/b", "a\\b", "..", "-a", "a b", "a\n", "[ds]", "é", &"a".repeat(MAX_LENGTH + 1)] {
            let problem = read(&[(UID, "good"), (PROVIDER_UID, id)]).unwrap_err();
            assert!(problem.contains("`provider-uid` cannot be part of a file name"), "{id}");
        }
        assert!(read(&[(UID, &"a".repeat(MAX_LENGTH))]).is_ok());
        assert!(read(&[]).unwrap_err().contains("no key `uid`"));
    }
}
