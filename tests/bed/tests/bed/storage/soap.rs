//! The storage methods, written out by hand.

use testbed::{ObjectRef, Reply, VCenter, Vm, eventually};

use crate::client::Client;

pub struct Session {
    pub client: Client,
    pub datacenter: ObjectRef,
    content: Reply,
}

/// The reply to a call, or the `info` of a finished task.
#[derive(Debug)]
pub struct Outcome(pub Reply);

impl Outcome {
    /// The type of the fault, or `ok`.
    pub fn verdict(&self) -> String {
        let document = roxmltree::Document::parse(&self.0.body).unwrap();
        let mut faults = document.descendants().filter(|node| {
            node.has_tag_name("fault") || node.is_element() && node.parent().unwrap().has_tag_name("detail")
        });
        // An entry's `fault` has no type, and holds the one that has.
        let kind =
            faults.find_map(|fault| fault.attribute(("http://www.w3.org/2001/XMLSchema-instance", "type")));
        kind.unwrap_or("ok").into()
    }

    pub fn value(&self, element: &str) -> String {
        let mut texts = self.0.values(element).into_iter();
        // An ID is an `id` inside another.
        texts
            .find(|text| element != "id" || !text.is_empty())
            .unwrap_or_else(|| panic!("no {element} in {}", self.0.body))
    }
}

pub fn reference(element: &str, object: &ObjectRef) -> String {
    format!(r#"<{element} type="{}">{}</{element}>"#, object.kind, object.id)
}

pub fn object(kind: &str, id: &str) -> ObjectRef {
    ObjectRef { kind: kind.into(), id: id.into() }
}

impl Session {
    pub async fn open(vcenter: &VCenter) -> Self {
        let mut client = Client::anonymous(vcenter);
        let content = client.service_content().await.unwrap();
        let manager = reference("_this", &object("SessionManager", &content.values("sessionManager")[0]));
        let login =
            format!("<userName>{}</userName><password>{}</password>", vcenter.user(), vcenter.password());
        let reply = client.call("Login", &(manager + &login)).await;
        client.cookie = reply.headers["set-cookie"].to_str().unwrap().split(';').next().unwrap().into();

        let mut session = Self { client, datacenter: object("Datacenter", ""), content };
        let children = session.read(&session.service("rootFolder"), "childEntity").await;
        session.datacenter.id = children.value("ManagedObjectReference");
        session
    }

    /// An object that the service content names.
    pub fn service(&self, field: &str) -> ObjectRef {
        let document = roxmltree::Document::parse(&self.content.body).unwrap();
        let element = document.descendants().find(|node| node.has_tag_name(field)).unwrap();
        object(element.attribute("type").unwrap(), element.text().unwrap())
    }

    pub async fn call(&self, on: &ObjectRef, method: &str, fields: &str) -> Outcome {
        Outcome(self.client.call(method, &(reference("_this", on) + fields)).await)
    }

    pub async fn start(&self, on: &ObjectRef, method: &str, fields: &str) -> ObjectRef {
        object("Task", &self.call(on, method, fields).await.value("returnval"))
    }

    pub async fn finish(&self, task: &ObjectRef) -> Outcome {
        let has_ended = |info: &Outcome| ["success", "error"].contains(&info.value("state").as_str());
        eventually("the task to end", async || self.read(task, "info").await, has_ended).await
    }

    /// Calls a method, and waits for its task if it has one.
    pub async fn run(&self, on: &ObjectRef, method: &str, fields: &str) -> Outcome {
        if method.ends_with("_Task") {
            self.finish(&self.start(on, method, fields).await).await
        } else {
            self.call(on, method, fields).await
        }
    }

    pub async fn read(&self, object: &ObjectRef, path: &str) -> Outcome {
        let properties = format!("<propSet><type>{}</type><pathSet>{path}</pathSet></propSet>", object.kind);
        self.retrieve(&properties, &reference("obj", object)).await
    }

    pub async fn retrieve(&self, properties: &str, objects: &str) -> Outcome {
        let fields = format!("<specSet>{properties}<objectSet>{objects}</objectSet></specSet><options/>");
        self.call(&self.service("propertyCollector"), "RetrievePropertiesEx", &fields).await
    }

    pub async fn on_disk(&self, method: &str, path: &str, rest: &str) -> Outcome {
        let fields = format!("<name>{path}</name>{}{rest}", reference("datacenter", &self.datacenter));
        self.run(&self.service("virtualDiskManager"), method, &fields).await
    }

    pub async fn create_disk(&self, path: &str, disk_type: &str, bytes: u64) -> Outcome {
        let spec = format!(
            r#"<spec xsi:type="FileBackedVirtualDiskSpec"><diskType>{disk_type}</diskType>
            <adapterType>lsiLogic</adapterType><capacityKb>{}</capacityKb></spec>"#,
            bytes / 1024
        );
        self.on_disk("CreateVirtualDisk_Task", path, &spec).await
    }

    pub async fn extend_disk(&self, path: &str, bytes: u64) -> Outcome {
        self.on_disk(
            "ExtendVirtualDisk_Task",
            path,
            &format!("<newCapacityKb>{}</newCapacityKb>", bytes / 1024),
        )
        .await
    }

    pub async fn delete_disk(&self, path: &str) -> Outcome {
        self.on_disk("DeleteVirtualDisk_Task", path, "").await
    }

    pub async fn disk_uuid(&self, path: &str) -> Outcome {
        self.on_disk("QueryVirtualDiskUuid", path, "").await
    }

    /// The verb is `Copy` or `Move`.
    pub async fn transfer(&self, verb: &str, from: &str, to: &str) -> Outcome {
        let datacenter = reference("sourceDatacenter", &self.datacenter);
        let fields = format!("<sourceName>{from}</sourceName>{datacenter}<destName>{to}</destName>");
        self.run(&self.service("virtualDiskManager"), &format!("{verb}VirtualDisk_Task"), &fields).await
    }

    pub async fn make_directory(&self, path: &str) -> Outcome {
        let fields = format!("<name>{path}</name>{}", reference("datacenter", &self.datacenter));
        self.call(&self.service("fileManager"), "MakeDirectory", &fields).await
    }

    pub async fn start_reconfigure(&self, vm: &Vm, spec: &str) -> ObjectRef {
        self.start(&vm.reference, "ReconfigVM_Task", &format!("<spec>{spec}</spec>")).await
    }

    pub async fn reconfigure(&self, vm: &Vm, spec: &str) -> Outcome {
        self.finish(&self.start_reconfigure(vm, spec).await).await
    }

    /// The VM's present `changeVersion`, as the start of a spec.
    pub async fn change_version(&self, vm: &Vm) -> String {
        let version = self.read(&vm.reference, "config.changeVersion").await.value("val");
        format!("<changeVersion>{version}</changeVersion>")
    }
}
