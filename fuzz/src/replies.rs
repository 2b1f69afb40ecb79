//! Gives the vSphere client's calls any replies. None may make it panic or hang.
//!
//! The input's first line names the calls, and the rest is the transport's script. Each seed answers its
//! calls without an error.

use std::sync::LazyLock;

use futures::executor::block_on;

use crate::vclib::wire::transport::set_script;
use crate::vclib::{
    Client, Credentials, Detail, MoRef, Result, Secret, TaskUpdate, TaskWatch, Transport, Watch,
};

static TRANSPORT: LazyLock<Transport> = LazyLock::new(|| Transport::scripted().expect("TLS can be set up"));
static CLIENT: LazyLock<Client> = LazyLock::new(|| {
    set_script(split(include_bytes!("../seeds/reply/login")).1);
    block_on(log_in()).expect("the seed is a login")
});

pub fn read(input: &[u8]) {
    let ((calls, script), client) = (split(input), &*CLIENT);
    set_script(script);
    let outcome = block_on(call(client, calls));
    if !cfg!(feature = "libfuzzer") {
        println!("{}: {outcome:?}", calls.escape_ascii());
    }
}

fn split(input: &[u8]) -> (&[u8], &[u8]) {
    let mut parts = input.splitn(2, |byte| *byte == b'\n');
    (parts.next().unwrap_or_default(), parts.next().unwrap_or_default())
}

fn credentials() -> Credentials {
    Credentials::from_pair(Secret::new("user"), Secret::new("password"))
}

async fn log_in() -> Result<Client> {
    Client::login(TRANSPORT.clone(), &credentials()).await
}

async fn call(client: &Client, calls: &[u8]) -> Result<()> {
    let vms = &[MoRef::vm("vm-1")];
    match calls {
        b"login" => _ = log_in().await?.has_first_class_disks(),
        b"search" => {
            client.find_by_uuid(None, "42").await?;
            client.is_gone(&vms[0]).await?;
            client.scan_vms(None, drop).await?;
        }
        b"vm" => _ = client.read_vms(vms, Detail::NodeAndDisks).await?,
        b"hardware" => _ = client.hardware(&vms[0]).await?,
        b"watch" => {
            let mut watch = Watch::open(client.clone(), Detail::NodeAndDisks).await?;
            watch.catch_up().await?;
            watch.next().await?;
        }
        b"task" => {
            client.unfinished_tasks(None).await?;
            for update in TaskWatch::open(client.clone(), true).await?.next().await? {
                if let TaskUpdate::Ended(_, Ok(result)) = update {
                    _ = (result.disk_files(), result.reference());
                }
            }
        }
        b"storage" => {
            let datacenters = Result::<Vec<_>>::from_iter(client.datacenters(&["dc".into()]).await?)?;
            for datastore in &client.datastores(&datacenters).await? {
                client.make_folder(datastore, "kubevols").await?;
                client.disk_uuid(datastore, "a.vmdk").await?;
                client.register_disk(datastore, "a.vmdk").await?;
                client.descriptor_bytes(datastore, "a.vmdk").await?;
            }
        }
        b"policy" => {
            let datastores = [MoRef::new("Datastore", "datastore-1")];
            client.check_policy(&client.policies().await?, "p-1", &datastores).await?;
        }
        b"tags" => {
            let rest = client.rest_login(&credentials()).await?;
            for tag in rest.attached_tags(vms).await?.values().flatten() {
                if let Some(tag) = rest.tag(tag).await? {
                    rest.category_name(&tag.category_id).await?;
                }
            }
        }
        _ => {}
    }
    Ok(())
}
