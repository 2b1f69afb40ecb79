package storage

import (
	"github.com/vmware/govmomi/simulator"
	"github.com/vmware/govmomi/vim25/mo"
	"github.com/vmware/govmomi/vim25/soap"
	vslm "github.com/vmware/govmomi/vslm/types"
)

// The catalogue finds a First Class Disk without its datastore. Like endpoint, these are called under the
// store's lock.
type (
	catalogueService struct{ *Store }
	catalogue        struct{ *Store }
)

func (s *Store) catalogueEndpoint() *simulator.Registry {
	objects := simulator.NewRegistry()
	objects.Namespace, objects.Path, objects.Cookie = "vslm", "/vslm/sdk", simulator.SOAPCookie
	objects.Handler = func(_ *simulator.Context, method *simulator.Method) (mo.Reference, fault) {
		// The call needs no login, which the simulator allows only under the other name.
		if method.Name == "RetrieveContent" {
			method.Name = "RetrieveServiceContent"
		}
		return nil, nil
	}
	objects.Put(&catalogueService{s})
	objects.Put(&catalogue{s})
	return objects
}

func (*catalogueService) Reference() reference {
	return reference{Type: "VslmServiceInstance", Value: "ServiceInstance"}
}

func (*catalogue) Reference() reference {
	return reference{Type: "VslmVStorageObjectManager", Value: "VStorageObjectManager"}
}

func (c *catalogueService) RetrieveServiceContent(*vslm.RetrieveContent) soap.HasFault {
	about := c.content().About
	return answer(vslm.RetrieveContentResponse{Returnval: vslm.VslmServiceInstanceContent{
		AboutInfo:               vslm.VslmAboutInfo{Name: "VSLM", Vendor: about.Vendor, ApiVersion: "1.0.0", InstanceUuid: about.InstanceUuid},
		SessionManager:          reference{Type: "VslmSessionManager", Value: "SessionManager"},
		VStorageObjectManager:   new(catalogue).Reference(),
		StorageLifecycleManager: reference{Type: "VslmStorageLifecycleManager", Value: "StorageLifecycleManager"},
	}}, nil)
}

func (c *catalogue) VslmRetrieveVStorageObject(ctx *simulator.Context, request *vslm.VslmRetrieveVStorageObject) soap.HasFault {
	disk, refusal := c.findByID(request.Id.Id)
	if refusal == nil {
		refusal = c.guard.Require(ctx, disk.base.datastore.Self, fileManagement)
	}
	return answer(vslm.VslmRetrieveVStorageObjectResponse{Returnval: c.storageObject(disk)}, refusal)
}
