package storage

import (
	"github.com/vmware/govmomi/simulator"
	"github.com/vmware/govmomi/vim25/soap"
	"github.com/vmware/govmomi/vim25/types"
)

func (e *endpoint) RegisterDisk(request *types.RegisterDisk) soap.HasFault {
	disk, refusal := e.register(request.Path, request.Name)
	return answer(types.RegisterDiskResponse{Returnval: e.storageObject(disk)}, refusal)
}

func (e *endpoint) RetrieveVStorageObject(request *types.RetrieveVStorageObject) soap.HasFault {
	disk, refusal := e.openByID(request.Datastore, request.Id)
	return answer(types.RetrieveVStorageObjectResponse{Returnval: e.storageObject(disk)}, refusal)
}

func (e *endpoint) RetrieveVStorageObjectAssociations(request *types.RetrieveVStorageObjectAssociations) soap.HasFault {
	var response types.RetrieveVStorageObjectAssociationsResponse
	for _, wanted := range request.Ids {
		disk, refusal := e.openByID(wanted.Datastore, wanted.Id)
		entry := types.VStorageObjectAssociations{Id: wanted.Id, Fault: localized(refusal)}
		if refusal == nil {
			entry.VmDiskAssociations = e.associationsOf(disk)
		}
		response.Returnval = append(response.Returnval, entry)
	}
	return answer(response, nil)
}

func (e *endpoint) ListVStorageObject(request *types.ListVStorageObject) soap.HasFault {
	var response types.ListVStorageObjectResponse
	datastore, refusal := e.accessibleDatastore(request.Datastore)
	if refusal == nil {
		for _, disk := range e.fcdsOn(datastore) {
			response.Returnval = append(response.Returnval, types.ID{Id: disk.id()})
		}
	}
	return answer(response, refusal)
}

func (e *endpoint) SetVStorageObjectControlFlags(request *types.SetVStorageObjectControlFlags) soap.HasFault {
	refusal := e.setControlFlags(request.Datastore, request.Id, request.ControlFlags, true)
	return answer(types.SetVStorageObjectControlFlagsResponse{}, refusal)
}

func (e *endpoint) ClearVStorageObjectControlFlags(request *types.ClearVStorageObjectControlFlags) soap.HasFault {
	refusal := e.setControlFlags(request.Datastore, request.Id, request.ControlFlags, false)
	return answer(types.ClearVStorageObjectControlFlagsResponse{}, refusal)
}

func (e *endpoint) CreateDiskTask(ctx *simulator.Context, request *types.CreateDisk_Task) soap.HasFault {
	task := e.startTask(ctx, request, func() (any, fault) {
		spec := request.Spec
		disk := newDisk(spec.CapacityInMB*mib, types.VirtualDiskTypeThin)
		// Unlike a clone, a new disk outlives its VM unless the spec says otherwise.
		disk.FirstClass = newRegistration("", spec.Name, spec.KeepAfterDeleteVm == nil || *spec.KeepAfterDeleteVm)
		return e.createBySpec(disk, spec.BackingSpec, spec.Profile)
	})
	return answer(types.CreateDisk_TaskResponse{Returnval: task}, nil)
}

func (e *endpoint) CloneVStorageObjectTask(ctx *simulator.Context, request *types.CloneVStorageObject_Task) soap.HasFault {
	task := e.startTask(ctx, request, e.onFCD(request.Datastore, request.Id, func(source fcd) (any, fault) {
		if refusal := e.checkUnlocked(source.base, nil); refusal != nil {
			return nil, refusal
		}
		disk := e.copyOf(source, source.Content)
		disk.FirstClass = newRegistration("", request.Spec.Name, isSet(request.Spec.KeepAfterDeleteVm))
		return e.createBySpec(disk, request.Spec.BackingSpec, request.Spec.Profile)
	}))
	return answer(types.CloneVStorageObject_TaskResponse{Returnval: task}, nil)
}

func (e *endpoint) DeleteVStorageObjectTask(ctx *simulator.Context, request *types.DeleteVStorageObject_Task) soap.HasFault {
	task := e.startTask(ctx, request, e.onDetachedFCD(request.Datastore, request.Id, func(disk fcd) (any, fault) {
		return nil, e.removeFCD(disk)
	}))
	return answer(types.DeleteVStorageObject_TaskResponse{Returnval: task}, nil)
}

func (e *endpoint) ExtendDiskTask(ctx *simulator.Context, request *types.ExtendDisk_Task) soap.HasFault {
	task := e.startTask(ctx, request, e.onDetachedFCD(request.Datastore, request.Id, func(disk fcd) (any, fault) {
		return nil, e.extendFCD(disk, request.NewCapacityInMB)
	}))
	return answer(types.ExtendDisk_TaskResponse{Returnval: task}, nil)
}

func (e *endpoint) RelocateVStorageObjectTask(ctx *simulator.Context, request *types.RelocateVStorageObject_Task) soap.HasFault {
	task := e.startTask(ctx, request, e.onDetachedFCD(request.Datastore, request.Id, func(disk fcd) (any, fault) {
		if request.Spec.BackingSpec == nil {
			return nil, &types.InvalidArgument{InvalidProperty: "backingSpec"}
		}
		target := request.Spec.BackingSpec.GetVslmCreateSpecBackingSpec()
		moved, refusal := e.relocateFCD(disk, target.Datastore, target.Path, request.Spec.Profile)
		return e.storageObject(moved), refusal
	}))
	return answer(types.RelocateVStorageObject_TaskResponse{Returnval: task}, nil)
}

func (e *endpoint) UpdateVStorageObjectPolicyTask(
	ctx *simulator.Context, request *types.UpdateVStorageObjectPolicy_Task,
) soap.HasFault {
	task := e.startTask(ctx, request, e.onFCD(request.Datastore, request.Id, func(disk fcd) (any, fault) {
		changed, refusal := e.withProfile(disk.Disk, request.Profile)
		if refusal != nil {
			return nil, refusal
		}
		return nil, e.write(disk.base, changed)
	}))
	return answer(types.UpdateVStorageObjectPolicy_TaskResponse{Returnval: task}, nil)
}

// onFCD looks the disk up when the task runs.
func (s *Store) onFCD(datastore reference, id types.ID, effect func(fcd) (any, fault)) func() (any, fault) {
	return func() (any, fault) {
		disk, refusal := s.openByID(datastore, id)
		if refusal != nil {
			return nil, refusal
		}
		return effect(disk)
	}
}

func (s *Store) onDetachedFCD(datastore reference, id types.ID, effect func(fcd) (any, fault)) func() (any, fault) {
	return s.onFCD(datastore, id, func(disk fcd) (any, fault) {
		if len(s.holdersOf(disk.base)) > 0 {
			return nil, &types.InvalidState{}
		}
		return effect(disk)
	})
}

func (s *Store) setControlFlags(datastore reference, id types.ID, flags []string, value bool) fault {
	disk, refusal := s.openByID(datastore, id)
	if refusal != nil {
		return refusal
	}
	for _, flag := range flags {
		switch flag {
		case "keepAfterDeleteVm":
			disk.FirstClass.KeepAfterDeleteVM = value
		case "disableRelocation":
			disk.FirstClass.RelocationDisabled = value
		case "enableChangedBlockTracking":
			disk.FirstClass.ChangeTracking = value
		default:
			return &types.InvalidArgument{InvalidProperty: "controlFlags"}
		}
	}
	return s.write(disk.base, disk.Disk)
}

// createBySpec keeps the disk's format unless the spec names one.
func (s *Store) createBySpec(
	disk Disk, backing types.BaseVslmCreateSpecBackingSpec, profile []types.BaseVirtualMachineProfileSpec,
) (any, fault) {
	spec, ok := backing.(*types.VslmCreateSpecDiskFileBackingSpec)
	if !ok {
		return nil, &types.InvalidArgument{InvalidProperty: "backingSpec"}
	}
	for format, name := range provisioningTypes {
		if name == spec.ProvisioningType {
			disk.Type = format
		}
	}
	if spec.ProvisioningType != "" && spec.ProvisioningType != provisioningTypes[disk.Type] {
		return nil, &types.InvalidArgument{InvalidProperty: "provisioningType"}
	}
	datastore, refusal := s.accessibleDatastore(spec.Datastore)
	if refusal != nil {
		return nil, refusal
	}
	if disk, refusal = s.withProfile(disk, profile); refusal != nil {
		return nil, refusal
	}
	created, refusal := s.createFCD(datastore, spec.Path, disk)
	return s.storageObject(created), refusal
}

func (s *Store) relocateFCD(disk fcd, to reference, folder string, profile []types.BaseVirtualMachineProfileSpec) (fcd, fault) {
	target, refusal := s.accessibleDatastore(to)
	if refusal == nil {
		disk.Disk, refusal = s.withProfile(disk.Disk, profile)
	}
	switch {
	case refusal != nil:
		return disk, refusal
	case target.Summary.Url == disk.base.datastore.Summary.Url:
		return disk, &types.AlreadyExists{Name: disk.id()}
	case disk.FirstClass.RelocationDisabled:
		return disk, &types.InvalidState{}
	case len(profile) > 0 && !s.policyNamed(disk.Policy).allows(target):
		return disk, &types.InvalidArgument{InvalidProperty: "profile"}
	}
	for _, vm := range s.holdersOf(disk.base) {
		if !isMounted(target, s.draftOf(vm).host) {
			return disk, &types.InvalidDatastore{Datastore: &target.Self, Name: target.Name}
		}
	}
	file, refusal := s.unusedFileIn(target, folder)
	if refusal != nil {
		return disk, refusal
	}
	return s.moveFCD(disk, file)
}
