//! `--record`, and the bed's replay of its file.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use testbed::*;

use super::scene::*;
use crate::support::*;

const ABOUT_LOGINS: [&str; 3] = ["token-login", "signed-rest-login", "cloned-session-tags"];

/// Records a whole run, in an inventory whose names appear nowhere else. One line is contradicted.
async fn record() -> (Scene, PathBuf) {
    let user = "marmot@burrow.example".into();
    let mut scene =
        Scene::start_with(VCenterOptions { user, password: "Quince-83".into(), ..Default::default() }).await;
    let vcenter = &scene.vcenter;
    vcenter
        .create_vm(VmSpec::named("payroll").guest(Guest::with_ip("ledger.burrow.example", "198.51.100.23")))
        .await;
    vcenter.create_vm(VmSpec::named("770231").uuid("4213aaaa-bbbb-cccc-dddd-0050569a77fe")).await;
    vcenter.create_cns_volume(CnsVolumeSpec::block("invoices", &scene.crimson)).await;
    vcenter.create_folder(&vcenter.find("DC0/vm").await, "Sandkästen").await;
    vcenter.set_file_server("tarn9.burrow.example").await;
    vcenter.rename(&vcenter.find("DC0_C0_H0").await, "203.0.113.77").await;
    vcenter.rename(&vcenter.find("DC0").await, "Oslo Nord").await;
    vcenter.copies_keep_uuid(true).await;

    let config = vcenter.ini() + "datacenters = \"Oslo Nord\"\n[Workspace]\nfolder = \"Sandkästen\"\n";
    scene.machine = Machine::with_config(&config);
    let file = scene.machine.directory.path().join("run.json");
    let ran = scene.machine.run(&format!("{EVERYTHING} --yes -o json --record={}", file.display())).await;
    assert_eq!(by_outcome(&ran)["contradicted"], ["restore-uuid"]);
    (scene, file)
}

#[track_caller]
fn assert_none_survives<'a>(file: &Path, secrets: impl IntoIterator<Item = &'a str>) {
    let recorded = std::fs::read_to_string(file).unwrap().to_lowercase();
    for secret in secrets {
        let place = recorded.find(&secret.to_lowercase());
        assert_eq!(place.map(|at| &recorded[at.saturating_sub(200)..at + secret.len()]), None);
    }
}

#[tokio::test]
async fn no_secret_name_or_address_survives() {
    let (Scene { vcenter, crimson, machine, .. }, file) = record().await;
    let cookie = |request: &Request| Some(request.header("cookie")?.split('"').nth(1)?.to_owned());
    let mut cookies = Vec::from_iter(vcenter.requests().iter().filter_map(cookie));
    cookies.dedup();
    assert!(cookies.len() >= 2);
    let (host, port) = (vcenter.host(), format!(":{}", vcenter.port()));
    let storage_id = crimson.url().trim_end_matches('/').rsplit('/').next().unwrap();
    let secrets =
        ["Quince", "marmot", "burrow", &host, &port, "127.0.0.1", "198.51.100", "203.0.113", "ledger"];
    let names =
        ["payroll", "770231<", "0050569a77fe", "invoices", "Sandk", "tarn9", "Oslo", "DC0_", "LocalDS"];
    let storage = ["crimson", "indigo", "platinum", storage_id];
    assert_none_survives(
        &file,
        secrets.into_iter().chain(names).chain(storage).chain(cookies.iter().map(String::as_str)),
    );

    let user = SolutionUser::generate().await;
    let login = format!(
        "user = {:?}\npassword = {:?}\n[Labels]\nzone = z\nregion = r\n",
        user.certificate, user.pkcs8_key
    );
    let file = machine.directory.path().join("certificate.json");
    let flags = format!("--yes --only=signed-rest-login --record={}", file.display());
    assert_eq!(
        Machine::with_config(&(vcenter.ini_address() + &vcenter.ini_trust() + &login))
            .run(&flags)
            .await
            .status,
        0
    );
    let requests = vcenter.requests();
    let rest_session = requests.iter().find_map(|it| it.header("vmware-api-session-id")).unwrap();
    let pem_lines = [&user.certificate, &user.pkcs8_key].map(|pem| pem.lines().nth(2).unwrap());
    assert_none_survives(&file, pem_lines.into_iter().chain([rest_session, "Assertion", &host]));
}

/// Replays the file that `RECORDING` names, or else a fresh one.
#[tokio::test]
async fn a_replay_gives_the_recorded_outcomes() {
    let mut recording = match std::env::var_os("RECORDING") {
        Some(file) => Recording::read(file.as_ref()),
        None => {
            let (_scene, file) = record().await;
            Recording::read(&file)
        }
    };
    recording.outcomes.retain(|line, _| !ABOUT_LOGINS.contains(&line.as_str()));
    let vcenter = VCenter::replaying(&recording).await;
    let lines = Vec::from_iter(recording.outcomes.keys().map(String::as_str)).join(",");
    let (machine, flags) =
        (Machine::with_config(&(vcenter.ini() + &recording.ini())), format!("--yes -o json --only={lines}"));
    let ran = Ran::of(&flags, machine.command(&flags).args(recording.flags())).await;

    assert_eq!(vcenter.departures_from_recording(), Vec::<String>::new());
    let outcomes = by_outcome(&ran)
        .into_iter()
        .flat_map(|(outcome, lines)| lines.into_iter().map(move |line| (line, outcome.clone())));
    assert_eq!(BTreeMap::from_iter(outcomes), recording.outcomes);
}
