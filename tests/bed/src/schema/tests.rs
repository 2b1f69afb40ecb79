//! Each case spoils a valid request in one way.

use super::check;

const READ: &str = r#"<RetrievePropertiesEx xmlns="urn:vim25">
  <_this type="PropertyCollector">propertyCollector</_this>
  <specSet>
    <propSet><type>VirtualMachine</type><pathSet>guest.net</pathSet></propSet>
    <objectSet>
      <obj type="ListView">view-1</obj><skip>true</skip>
      <selectSet xsi:type="TraversalSpec"><type>ListView</type><path>view</path></selectSet>
    </objectSet>
  </specSet>
  <options/>
</RetrievePropertiesEx>"#;

const RECONFIGURE: &str = r#"<ReconfigVM_Task xmlns="urn:vim25">
  <_this type="VirtualMachine">vm-1</_this>
  <spec>
    <deviceChange>
      <operation>add</operation>
      <device xsi:type="VirtualDisk"><key>-1</key><capacityInKB>1</capacityInKB></device>
    </deviceChange>
    <extraConfig><key>a</key><value xsi:type="xsd:string">b</value></extraConfig>
    <sevEnabled>false</sevEnabled>
  </spec>
</ReconfigVM_Task>"#;

fn check_as(action: &str, call: &str) -> Result<(), String> {
    let envelope = format!(
        r#"<e:Envelope xmlns:e="http://schemas.xmlsoap.org/soap/envelope/"
            xmlns:xsd="http://www.w3.org/2001/XMLSchema"
            xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance"><e:Body>{call}</e:Body></e:Envelope>"#
    );
    check(Some(action), &envelope, "8.0.3.0")
}

fn check_edited(call: &str, old: &str, new: &str) -> Result<(), String> {
    assert!(call.contains(old), "the request has no {old}");
    check_as("\"urn:vim25/8.0.3.0\"", &call.replace(old, new))
}

#[track_caller]
fn assert_refused(verdict: Result<(), String>, reason: &str) {
    let problem = verdict.expect_err(reason);
    assert!(problem.contains(reason), "refused with {problem:?}, not {reason:?}");
}

#[test]
fn valid_requests_pass() {
    let pbm = r#"<PbmRetrieveServiceContent xmlns="urn:pbm">
        <_this type="PbmServiceInstance">ServiceInstance</_this></PbmRetrieveServiceContent>"#;
    assert_eq!(check_as("urn:vim25/6.5", READ), Ok(()));
    assert_eq!(check_as("urn:vim25/8.0.3.0", RECONFIGURE), Ok(()));
    assert_eq!(check_as("urn:pbm/2.0", pbm), Ok(()));
}

#[test]
fn fields_come_in_order_and_once() {
    assert_refused(
        check_edited(READ, "<specSet>", "<options/><specSet>"),
        "specSet must come before options",
    );
    assert_refused(check_edited(READ, "<options/>", "<options/><options/>"), "only once");
    let own_field_first = check_edited(RECONFIGURE, "<key>-1", "<capacityInKB>1</capacityInKB><key>-1");
    assert_refused(own_field_first, "key must come before capacityInKB");
}

#[test]
fn required_fields_are_present() {
    assert_refused(check_edited(READ, "<options/>", ""), "RetrievePropertiesEx lacks options");
    assert_refused(check_edited(RECONFIGURE, "<capacityInKB>1</capacityInKB>", ""), "lacks capacityInKB");
}

#[test]
fn unknown_names_are_refused() {
    assert_refused(check_edited(READ, "<options/>", "<options><max>1</max></options>"), "max is not a field");
    assert_refused(check_edited(READ, "<options/>", r#"<options xmlns=""/>"#), "not in namespace");
    assert_refused(check_edited(READ, "RetrievePropertiesEx", "Retrieve"), "no method urn:vim25/Retrieve");
}

#[test]
fn subtypes_and_untyped_values_need_a_fitting_xsi_type() {
    assert_refused(check_edited(READ, r#" xsi:type="TraversalSpec""#, ""), "xsi:type missing");
    assert_refused(check_edited(READ, "xsi:type", "type"), "xsi:type missing");
    assert_refused(check_edited(READ, "TraversalSpec", "ObjectSpec"), "not a SelectionSpec");
    assert_refused(check_edited(RECONFIGURE, r#" xsi:type="xsd:string""#, ""), "needs an xsi:type");
    assert_refused(check_edited(RECONFIGURE, "xsd:string", "string"), "undefined xsi:type");
}

#[test]
fn values_fit_their_types() {
    assert_refused(check_edited(READ, "true", "True"), "not a valid boolean");
    assert_refused(check_edited(READ, "guest.net", "<b>guest.net</b>"), "not a valid PropertyPath");
    assert_refused(check_edited(READ, r#" type="ListView""#, ""), "needs a type attribute");
    assert_refused(check_edited(READ, r#""PropertyCollector""#, r#""Folder""#), "not a PropertyCollector");
    assert_refused(check_edited(RECONFIGURE, ">add<", ">insert<"), "not a VirtualDeviceConfigSpecOperation");
}

#[test]
fn nothing_is_newer_than_the_soap_action() {
    assert_refused(check_as("urn:vim25/6.7", RECONFIGURE), "sevEnabled is newer");
    assert_refused(check_as("urn:vim25/4.0", READ), "RetrievePropertiesEx is newer");
    assert_refused(check_as("urn:vim25/6.7", &READ.replace("guest.net", "config.sevEnabled")), "is newer");
}

#[test]
fn the_soap_action_is_a_version_that_the_server_speaks() {
    assert_refused(check(None, READ, "8.0.3.0"), "header is missing");
    assert_refused(check_as("urn:vim25", READ), "names no API version");
    assert_refused(check_as("urn:vim25/9.0.0.0", READ), "newer than the server's");
}

#[test]
fn cns_requests_are_checked_by_the_version_of_vsan() {
    let relocate = r#"<CnsRelocateVolume xmlns="urn:vsan"><_this type="CnsVolumeManager">manager</_this>
        <relocateSpecs xsi:type="CnsBlockVolumeRelocateSpec"><volumeId><id>a</id></volumeId>
        <datastore type="Datastore">datastore-1</datastore></relocateSpecs></CnsRelocateVolume>"#;
    assert_eq!(check_as("urn:vsan/8.0.0.4", relocate), Ok(()));
    assert_eq!(check_as("urn:vsan/vSAN 7.0U3", READ), Ok(()));
    assert_refused(check_as("urn:vsan/vSAN 7.0U3", relocate), "CnsRelocateVolume is newer");
    assert_refused(check_as("urn:vim25/8.0.3.0", relocate), "CnsRelocateVolume is newer");
    assert_refused(check_as("urn:vsan/8.0.0.4", &relocate.replace("<id>a</id>", "a")), "lacks id");
}

#[test]
fn inherited_nested_and_keyed_paths_pass() {
    for path in
        ["name", "config.ftInfo.role", r#"config.extraConfig["a.b"].value"#, "config.hardware.device[2]"]
    {
        assert_eq!(check_edited(READ, "guest.net", path), Ok(()), "{path}");
    }
}

#[test]
fn paths_that_lead_nowhere_are_refused() {
    for (path, reason) in [
        ("guest.hostname", "GuestInfo has no property"),
        ("guest.net.ipAddress", "net is an array"),
        ("guest.net[4000]", "not an array with keys"),
        ("config.extraConfig[a.b]", "malformed"),
        ("runtime.host.name", "host has no parts"),
    ] {
        assert_refused(check_edited(READ, "guest.net", path), reason);
    }
    assert_refused(check_edited(READ, ">VirtualMachine<", ">GuestInfo<"), "not a managed object type");
    assert_refused(check_edited(READ, "<path>view", "<path>views"), "ListView has no property");
    assert_refused(
        check_edited(READ, "ListView</type><path>view", "Folder</type><path>name"),
        "no references",
    );
}
