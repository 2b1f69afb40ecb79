package storage

import (
	"github.com/vmware/govmomi/simulator"
	"github.com/vmware/govmomi/vim25/mo"
	"github.com/vmware/govmomi/vim25/soap"
)

// receivers names the methods that the store answers, each with the type it must be called on.
var receivers = map[string]string{
	"MakeDirectory":                      "FileManager",
	"CreateDirectory":                    "DatastoreNamespaceManager",
	"ConvertNamespacePathToUuidPath":     "DatastoreNamespaceManager",
	"DeleteDirectory":                    "DatastoreNamespaceManager",
	"SearchDatastore_Task":               "HostDatastoreBrowser",
	"CreateVirtualDisk_Task":             "VirtualDiskManager",
	"DeleteVirtualDisk_Task":             "VirtualDiskManager",
	"ExtendVirtualDisk_Task":             "VirtualDiskManager",
	"CopyVirtualDisk_Task":               "VirtualDiskManager",
	"MoveVirtualDisk_Task":               "VirtualDiskManager",
	"QueryVirtualDiskUuid":               "VirtualDiskManager",
	"SetVirtualDiskUuid":                 "VirtualDiskManager",
	"CreateVM_Task":                      "Folder",
	"ReconfigVM_Task":                    "VirtualMachine",
	"RelocateVM_Task":                    "VirtualMachine",
	"CreateSnapshot_Task":                "VirtualMachine",
	"RemoveAllSnapshots_Task":            "VirtualMachine",
	"Destroy_Task":                       "VirtualMachine",
	"RegisterDisk":                       "VcenterVStorageObjectManager",
	"SetVStorageObjectControlFlags":      "VcenterVStorageObjectManager",
	"RetrieveVStorageObject":             "VcenterVStorageObjectManager",
	"ListVStorageObject":                 "VcenterVStorageObjectManager",
	"DeleteVStorageObject_Task":          "VcenterVStorageObjectManager",
	"ClearVStorageObjectControlFlags":    "VcenterVStorageObjectManager",
	"RetrieveVStorageObjectAssociations": "VcenterVStorageObjectManager",
	"CreateDisk_Task":                    "VcenterVStorageObjectManager",
	"CloneVStorageObject_Task":           "VcenterVStorageObjectManager",
	"ExtendDisk_Task":                    "VcenterVStorageObjectManager",
	"RelocateVStorageObject_Task":        "VcenterVStorageObjectManager",
	"UpdateVStorageObjectPolicy_Task":    "VcenterVStorageObjectManager",
	"RetrieveSnapshotInfo":               "VcenterVStorageObjectManager",
	"VStorageObjectCreateSnapshot_Task":  "VcenterVStorageObjectManager",
	"DeleteSnapshot_Task":                "VcenterVStorageObjectManager",
	"CreateDiskFromSnapshot_Task":        "VcenterVStorageObjectManager",
}

// endpoint has a method for each of the receivers. Since it is a sync.Locker, the simulator holds
// the store's lock during each call.
type endpoint struct{ *Store }

func (*endpoint) Reference() reference {
	return reference{Type: "Store", Value: "store"}
}

func (s *Store) intercept() {
	earlier, own := s.registry.Handler, &endpoint{s}
	s.registry.Handler = func(ctx *simulator.Context, method *simulator.Method) (mo.Reference, fault) {
		handler, refusal := earlier(ctx, method)
		if refusal != nil || !s.answers(ctx, method) {
			return handler, refusal
		}
		// The simulator prefers any object that This names. The body keeps the true receiver.
		method.This = own.Reference()
		return own, nil
	}
}

func (s *Store) answers(ctx *simulator.Context, method *simulator.Method) bool {
	if ctx.Session == nil || receivers[method.Name] != method.This.Type || s.registry.Get(method.This) == nil {
		return false
	}
	// Tests give several VMs one name on purpose.
	return method.Name != "CreateVM_Task" || !isFromTest(ctx)
}

// isFromTest recognises the control API, whose in-process client has no user.
func isFromTest(ctx *simulator.Context) bool {
	return ctx.Session.UserName == ""
}

func soapFault(refusal fault) *soap.Fault {
	if refusal == nil {
		return nil
	}
	return simulator.Fault("", refusal)
}

// reply is the body of any method's answer. The simulator names the element after the response's type.
type reply[Response any] struct {
	Res     *Response `xml:"-"`
	refusal fault
}

func (r *reply[Response]) Fault() *soap.Fault {
	return soapFault(r.refusal)
}

func answer[Response any](response Response, refusal fault) soap.HasFault {
	return &reply[Response]{&response, refusal}
}
