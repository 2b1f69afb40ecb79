package storage

import (
	"net/url"
	"time"

	"github.com/vmware/govmomi/simulator"
	"github.com/vmware/govmomi/vim25/methods"
	"github.com/vmware/govmomi/vim25/soap"
	"github.com/vmware/govmomi/vim25/types"
)

// firstClass is what registration adds to a disk.
type firstClass struct {
	ID                 string    `json:"id"`
	Name               string    `json:"name"`
	Registered         time.Time `json:"registered"`
	KeepAfterDeleteVM  bool      `json:"keepAfterDeleteVm"`
	RelocationDisabled bool      `json:"relocationDisabled"`
}

func (e *endpoint) RegisterDisk(request *types.RegisterDisk) soap.HasFault {
	file, disk, refusal := e.register(request)
	if refusal != nil {
		return &methods.RegisterDiskBody{Fault_: soapFault(refusal)}
	}
	return &methods.RegisterDiskBody{Res: &types.RegisterDiskResponse{Returnval: storageObject(file, disk)}}
}

func (e *endpoint) RetrieveVStorageObject(request *types.RetrieveVStorageObject) soap.HasFault {
	file, disk, refusal := e.openByID(request.Datastore, request.Id)
	if refusal != nil {
		return &methods.RetrieveVStorageObjectBody{Fault_: soapFault(refusal)}
	}
	return &methods.RetrieveVStorageObjectBody{
		Res: &types.RetrieveVStorageObjectResponse{Returnval: storageObject(file, disk)},
	}
}

func (e *endpoint) ListVStorageObject(request *types.ListVStorageObject) soap.HasFault {
	datastore, refusal := e.accessibleDatastore(request.Datastore)
	if refusal != nil {
		return &methods.ListVStorageObjectBody{Fault_: soapFault(refusal)}
	}
	var ids []types.ID
	for _, file := range e.disksOn(datastore) {
		if disk, _ := file.read(); disk.FirstClass != nil {
			ids = append(ids, types.ID{Id: disk.FirstClass.ID})
		}
	}
	return &methods.ListVStorageObjectBody{Res: &types.ListVStorageObjectResponse{Returnval: ids}}
}

func (e *endpoint) SetVStorageObjectControlFlags(request *types.SetVStorageObjectControlFlags) soap.HasFault {
	return &methods.SetVStorageObjectControlFlagsBody{
		Res:    &types.SetVStorageObjectControlFlagsResponse{},
		Fault_: soapFault(e.setControlFlags(request)),
	}
}

func (e *endpoint) DeleteVStorageObjectTask(ctx *simulator.Context, request *types.DeleteVStorageObject_Task) soap.HasFault {
	task := e.startTask(ctx, request, func() (any, fault) {
		file, _, refusal := e.openByID(request.Datastore, request.Id)
		switch {
		case refusal != nil:
			return nil, refusal
		case len(e.holdersOf(file)) > 0:
			return nil, &types.InvalidState{}
		}
		return nil, e.remove(file)
	})
	return &methods.DeleteVStorageObject_TaskBody{Res: &types.DeleteVStorageObject_TaskResponse{Returnval: task}}
}

func (s *Store) register(request *types.RegisterDisk) (location, Disk, fault) {
	address, err := url.Parse(request.Path)
	if err != nil || address.Scheme != "https" || address.Host == "" {
		return location{}, Disk{}, &types.InvalidArgument{InvalidProperty: "path"}
	}
	file, disk, refusal := s.openURL(address)
	switch {
	case refusal != nil:
		return file, disk, refusal
	case disk.FirstClass != nil:
		return file, disk, &types.AlreadyExists{Name: disk.FirstClass.ID}
	}
	disk.FirstClass = &firstClass{ID: randomUUID(), Name: request.Name, Registered: time.Now()}
	if refusal := s.write(file, disk); refusal != nil {
		return file, disk, refusal
	}
	for _, vm := range s.holdersOf(file) {
		devices := s.devicesOf(vm)
		identified := *s.diskUsing(devices, file)
		identified.VDiskId = &types.ID{Id: disk.FirstClass.ID}
		s.setDevices(vm, withDevice(devices, &identified))
	}
	return file, disk, nil
}

func (s *Store) openByID(on reference, id types.ID) (location, Disk, fault) {
	datastore, refusal := s.accessibleDatastore(on)
	if refusal != nil {
		return location{}, Disk{}, refusal
	}
	for _, file := range s.disksOn(datastore) {
		if disk, _ := file.read(); disk.FirstClass != nil && disk.FirstClass.ID == id.Id {
			return file, disk, nil
		}
	}
	return location{}, Disk{}, &types.NotFound{}
}

func (s *Store) setControlFlags(request *types.SetVStorageObjectControlFlags) fault {
	file, disk, refusal := s.openByID(request.Datastore, request.Id)
	if refusal != nil {
		return refusal
	}
	for _, flag := range request.ControlFlags {
		switch flag {
		case "keepAfterDeleteVm":
			disk.FirstClass.KeepAfterDeleteVM = true
		case "disableRelocation":
			disk.FirstClass.RelocationDisabled = true
		default:
			return &types.InvalidArgument{InvalidProperty: "controlFlags"}
		}
	}
	return s.write(file, disk)
}

func storageObject(file location, disk Disk) types.VStorageObject {
	backing := &types.BaseConfigInfoDiskFileBackingInfo{ProvisioningType: string(disk.Type)}
	if disk.Type == types.VirtualDiskTypePreallocated {
		backing.ProvisioningType = "lazyZeroedThick"
	}
	backing.Datastore, backing.FilePath = file.datastore.Self, file.String()
	return types.VStorageObject{Config: types.VStorageObjectConfigInfo{
		BaseConfigInfo: types.BaseConfigInfo{
			Id:                 types.ID{Id: disk.FirstClass.ID},
			Name:               disk.FirstClass.Name,
			CreateTime:         disk.FirstClass.Registered,
			KeepAfterDeleteVm:  &disk.FirstClass.KeepAfterDeleteVM,
			RelocationDisabled: &disk.FirstClass.RelocationDisabled,
			Backing:            backing,
		},
		CapacityInMB:    disk.Bytes / mib,
		ConsumptionType: []string{"disk"},
	}}
}
