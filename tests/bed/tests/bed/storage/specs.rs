//! Device changes.

pub const FIRST_CONTROLLER: i32 = 1000;

pub fn add_controller(bus: i32) -> String {
    format!(
        r#"<deviceChange><operation>add</operation><device xsi:type="ParaVirtualSCSIController">
        <key>{}</key><busNumber>{bus}</busNumber><sharedBus>noSharing</sharedBus></device></deviceChange>"#,
        new_controller_key(bus)
    )
}

pub fn new_controller_key(bus: i32) -> i32 {
    -100 - bus
}

pub struct DiskChange<'a> {
    pub operation: &'a str,
    pub file_operation: Option<&'a str>,
    pub key: i32,
    pub path: &'a str,
    pub controller: i32,
    pub unit: i32,
    pub bytes: u64,
    pub profile: &'a str,
}

impl<'a> DiskChange<'a> {
    pub fn add(path: &'a str, unit: i32) -> Self {
        Self {
            operation: "add",
            file_operation: None,
            key: -1 - unit,
            path,
            controller: FIRST_CONTROLLER,
            unit,
            bytes: 0,
            profile: "",
        }
    }

    /// An edit or removal of the VM's first disk.
    pub fn of_first(operation: &'a str, path: &'a str) -> Self {
        Self { operation, key: 2000, ..Self::add(path, 0) }
    }

    pub fn xml(&self) -> String {
        let Self { operation, key, path, controller, unit, bytes, profile, .. } = self;
        let file_operation = self.file_operation.map(|name| format!("<fileOperation>{name}</fileOperation>"));
        format!(
            r#"<deviceChange><operation>{operation}</operation>{}<device xsi:type="VirtualDisk"><key>{key}</key>
            <backing xsi:type="VirtualDiskFlatVer2BackingInfo"><fileName>{path}</fileName>
            <diskMode>independent_persistent</diskMode></backing><controllerKey>{controller}</controllerKey>
            <unitNumber>{unit}</unitNumber><capacityInKB>{}</capacityInKB>
            <capacityInBytes>{bytes}</capacityInBytes></device>{profile}</deviceChange>"#,
            file_operation.unwrap_or_default(),
            bytes / 1024,
        )
    }
}

pub fn attach(path: &str, unit: i32) -> String {
    DiskChange::add(path, unit).xml()
}
