use std::fs;
use std::path::PathBuf;

use super::*;

const SECRET: &str = "secret.yaml";

fn directory() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("config")
}

fn sample(name: &str) -> Config {
    Config::load_in(&directory().join(name), &Environment::empty()).unwrap_or_else(|error| panic!("{error}"))
}

#[test]
fn every_sample_loads_without_a_warning() {
    let names =
        fs::read_dir(directory()).unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap());
    let names: Vec<_> = names.filter(|name| name != SECRET && name != "storage-classes.yaml").collect();
    assert!(names.len() >= 4, "{names:?}");
    for name in names {
        assert_eq!(sample(&name).warnings(), [""; 0]);
    }
}

#[test]
fn the_ini_and_yaml_samples_mean_the_same() {
    let mut yaml = sample("vsphere.yaml");
    // INI has a list on one line, which is split only against the inventory.
    for vcenter in yaml.vcenters.iter_mut().filter(|vcenter| !vcenter.datacenters.is_empty()) {
        vcenter.datacenters = vec![vcenter.datacenters.join(", ")];
    }
    assert_eq!(sample("vsphere.conf"), yaml);
}

#[test]
fn the_sample_secret_serves_every_vcenter_of_the_sample_config() {
    let manifest = yaml_tree::parse(&fs::read_to_string(directory().join(SECRET)).unwrap()).unwrap().root;
    let entries = manifest.get("stringData").unwrap().entries().iter();
    let data =
        entries.map(|(key, value)| (key.text().unwrap().into(), value.text().unwrap().into())).collect();
    for vcenter in sample("vsphere.yaml").vcenters {
        assert_eq!(credentials_in(&data, &vcenter.endpoint).err(), None);
    }
}

#[test]
fn an_unreadable_file_is_named() {
    let path = directory().join("absent.conf");
    let message = Config::load_in(&path, &Environment::empty()).unwrap_err().to_string();
    assert!(message.starts_with(&format!("{}: cannot read", path.display())), "{message}");
}
