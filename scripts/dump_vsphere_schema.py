"""Print VMware's vim25, pbm, vsan and vslm tables of types and privileges as JSON, for the test bed."""

import json
import sys
from typing import Any

from pyVmomi import VmomiSupport as vmomi

NAMESPACES = ("urn:pbm", "urn:vim25", "urn:vsan", "urn:vslm")
REFERENCE = "ManagedObjectReference"
PRIMITIVES = ("anyType", "boolean", "byte", "short", "int", "long", "float", "double", "string")
# pyvmomi gives every data object these two fields, which the WSDL does not have.
UNSENT_FIELDS = ("dynamicType", "dynamicProperty")

# pyvmomi leaves out three of the queries of CNS, which govmomi has.
# "?" marks an optional field, and "*" one that repeats.
UNLISTED_SINCE = "vsan.version.version11"
UNLISTED_METHODS = {
    "CnsQueryAllVolume": {"filter": "CnsQueryFilter", "selection": "CnsQuerySelection?"},
    "CnsQuerySnapshots": {"snapshotQueryFilter": "CnsSnapshotQueryFilter"},
    "CnsQueryVolumeInfo": {"volumes": "CnsVolumeId*"},
}
UNLISTED_TYPES = {
    "CnsSnapshotQueryFilter": {"snapshotQuerySpecs": "CnsSnapshotQuerySpec*", "cursor": "CnsCursor?"},
    "CnsSnapshotQuerySpec": {"volumeId": "CnsVolumeId", "snapshotId": "CnsSnapshotId?"},
}

Json = dict[str, Any]


def wire_name(vmodl_type: Any) -> str:
    return REFERENCE if vmodl_type is vmomi.ManagedObject else str(vmomi.GetWsdlName(vmodl_type))


def describe_field(field: Any) -> Json:
    repeated = issubclass(field.type, list)
    return {
        "name": field.name,
        "type": wire_name(field.type.Item if repeated else field.type),
        "repeated": repeated,
        "optional": bool(field.flags & vmomi.F_OPTIONAL),
        "since": field.version,
        "privilege": getattr(field, "privId", None),
    }


def describe_type(vmodl_type: Any) -> Json:
    if issubclass(vmodl_type, vmomi.Enum):
        return {"kind": "enum", "values": list(vmodl_type.values)}
    base = vmodl_type.__bases__[0]
    has_base = issubclass(base, (vmomi.ManagedObject, vmomi.DataObject))
    return {
        "kind": "managed" if issubclass(vmodl_type, vmomi.ManagedObject) else "data",
        "base": wire_name(base) if has_base else None,
        "since": vmodl_type._version,
        "fields": [describe_field(f) for f in vmodl_type._propList if f.name not in UNSENT_FIELDS],
    }


def describe_array(item: str) -> Json:
    field = {"name": item, "type": item, "repeated": True, "optional": True}
    return {"kind": "data", "fields": [field]}


def describe_method(namespace: str, name: str) -> Json:
    info = vmomi.GetWsdlMethod(namespace, name).info
    receiver = wire_name(vmomi.GetVmodlType(info.typeName))
    this = {"name": "_this", "type": receiver, "repeated": False, "optional": False}
    fields = [this, *map(describe_field, info.params)]
    return {"since": info.version, "privilege": info.privId, "fields": fields}


def describe_unlisted(fields: dict[str, str]) -> Json:
    described = [
        {"name": name, "type": kind.rstrip("?*"), "repeated": kind[-1] == "*", "optional": kind[-1] in "?*"}
        for name, kind in fields.items()
    ]
    return {"since": UNLISTED_SINCE, "fields": described}


def all_types() -> Json:
    # pyvmomi loads types lazily and forgets each definition once it is loaded.
    names = sorted(key for key in {*vmomi._wsdlDefMap, *vmomi._wsdlTypeMap} if key[0] in NAMESPACES)
    loaded = (vmomi.GetWsdlType(namespace, name) for namespace, name in names)
    described = (vmomi.ManagedObject, vmomi.DataObject, vmomi.Enum)
    types = {wire_name(each): describe_type(each) for each in loaded if issubclass(each, described)}
    types |= {name: {"kind": "data"} | describe_unlisted(fields) for name, fields in UNLISTED_TYPES.items()}
    items = [*PRIMITIVES, *types]
    return types | {f"ArrayOf{item[0].upper()}{item[1:]}": describe_array(item) for item in items}


def all_methods() -> Json:
    keys = [key for key in vmomi._wsdlMethodMap if key[0] in NAMESPACES]
    methods = {f"{namespace}/{name}": describe_method(namespace, name) for namespace, name in keys}
    for name, fields in UNLISTED_METHODS.items():
        methods[f"urn:vsan/{name}"] = describe_unlisted({"_this": "CnsVolumeManager"} | fields)
    # pyvmomi sends this call in one namespace and govmomi in the other.
    methods["urn:vsan/VsanClusterGetConfig"] = methods["urn:vim25/VsanClusterGetConfig"]
    return methods


def all_versions() -> Json:
    """Map each SOAPAction to the internal versions that it includes."""
    return {
        f"urn:{action}": sorted({version, *vmomi.parentMap[version]})
        for action, version in vmomi.versionMap.items()
        if f"urn:{action}".startswith(NAMESPACES)
    }


if __name__ == "__main__":
    json.dump({"types": all_types(), "methods": all_methods(), "versions": all_versions()}, sys.stdout)
