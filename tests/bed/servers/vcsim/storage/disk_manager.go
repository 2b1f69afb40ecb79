package storage

import (
	"slices"

	"github.com/vmware/govmomi/simulator"
	"github.com/vmware/govmomi/vim25/methods"
	"github.com/vmware/govmomi/vim25/soap"
	"github.com/vmware/govmomi/vim25/types"
)

func (e *endpoint) CreateVirtualDiskTask(ctx *simulator.Context, request *types.CreateVirtualDisk_Task) soap.HasFault {
	task := e.startTask(ctx, request, func() (any, fault) { return request.Name, e.createDisk(request) })
	return &methods.CreateVirtualDisk_TaskBody{Res: &types.CreateVirtualDisk_TaskResponse{Returnval: task}}
}

func (e *endpoint) DeleteVirtualDiskTask(ctx *simulator.Context, request *types.DeleteVirtualDisk_Task) soap.HasFault {
	task := e.startTask(ctx, request, func() (any, fault) { return nil, e.deleteDisk(request) })
	return &methods.DeleteVirtualDisk_TaskBody{Res: &types.DeleteVirtualDisk_TaskResponse{Returnval: task}}
}

func (e *endpoint) ExtendVirtualDiskTask(ctx *simulator.Context, request *types.ExtendVirtualDisk_Task) soap.HasFault {
	task := e.startTask(ctx, request, func() (any, fault) { return nil, e.extendDisk(request) })
	return &methods.ExtendVirtualDisk_TaskBody{Res: &types.ExtendVirtualDisk_TaskResponse{Returnval: task}}
}

func (e *endpoint) CopyVirtualDiskTask(ctx *simulator.Context, request *types.CopyVirtualDisk_Task) soap.HasFault {
	task := e.startTask(ctx, request, func() (any, fault) { return request.DestName, e.copyDisk(request) })
	return &methods.CopyVirtualDisk_TaskBody{Res: &types.CopyVirtualDisk_TaskResponse{Returnval: task}}
}

func (e *endpoint) MoveVirtualDiskTask(ctx *simulator.Context, request *types.MoveVirtualDisk_Task) soap.HasFault {
	task := e.startTask(ctx, request, func() (any, fault) { return request.DestName, e.moveDisk(request) })
	return &methods.MoveVirtualDisk_TaskBody{Res: &types.MoveVirtualDisk_TaskResponse{Returnval: task}}
}

func (e *endpoint) QueryVirtualDiskUuid(request *types.QueryVirtualDiskUuid) soap.HasFault {
	_, disk, refusal := e.open(request.Datacenter, request.Name)
	if refusal != nil {
		return &methods.QueryVirtualDiskUuidBody{Fault_: soapFault(refusal)}
	}
	return &methods.QueryVirtualDiskUuidBody{Res: &types.QueryVirtualDiskUuidResponse{Returnval: disk.UUID.spaced()}}
}

func (e *endpoint) SetVirtualDiskUuid(request *types.SetVirtualDiskUuid) soap.HasFault {
	return &methods.SetVirtualDiskUuidBody{
		Res:    &types.SetVirtualDiskUuidResponse{},
		Fault_: soapFault(e.setUUID(request)),
	}
}

func (s *Store) open(datacenter *reference, name string) (location, Disk, fault) {
	file, refusal := s.locateArgument(datacenter, name)
	if refusal != nil {
		return file, Disk{}, refusal
	}
	disk, refusal := file.read()
	return file, disk, refusal
}

func (s *Store) openUnlocked(datacenter *reference, name string) (location, Disk, fault) {
	file, disk, refusal := s.open(datacenter, name)
	if refusal == nil {
		refusal = s.checkUnlocked(file, nil)
	}
	return file, disk, refusal
}

func formatIn(spec types.BaseVirtualDiskSpec) (types.VirtualDiskType, fault) {
	format := types.VirtualDiskType(spec.GetVirtualDiskSpec().DiskType)
	if !slices.Contains(format.Values(), format) {
		return "", &types.InvalidArgument{InvalidProperty: "diskType"}
	}
	return format, nil
}

func (s *Store) createDisk(request *types.CreateVirtualDisk_Task) fault {
	spec, ok := request.Spec.(*types.FileBackedVirtualDiskSpec)
	if !ok {
		return &types.InvalidArgument{InvalidProperty: "spec"}
	}
	format, refusal := formatIn(spec)
	if refusal != nil {
		return refusal
	}
	disk, refusal := s.withProfile(newDisk(spec.CapacityKb*kib, format), spec.Profile)
	if refusal != nil {
		return refusal
	}
	file, refusal := s.locateArgument(request.Datacenter, request.Name)
	if refusal != nil {
		return refusal
	}
	return s.create(file, disk)
}

func (s *Store) deleteDisk(request *types.DeleteVirtualDisk_Task) fault {
	file, _, refusal := s.openUnlocked(request.Datacenter, request.Name)
	if refusal != nil {
		return refusal
	}
	return s.remove(file)
}

func (s *Store) extendDisk(request *types.ExtendVirtualDisk_Task) fault {
	file, disk, refusal := s.openUnlocked(request.Datacenter, request.Name)
	if refusal != nil {
		return refusal
	}
	if request.NewCapacityKb*kib < disk.Bytes {
		return &types.InvalidArgument{InvalidProperty: "newCapacityKb"}
	}
	disk.Bytes = request.NewCapacityKb * kib
	// Without the flag, the new part is zeroed as the rest was.
	if disk.Type == types.VirtualDiskTypeEagerZeroedThick && request.EagerZero != nil && !*request.EagerZero {
		disk.Type = types.VirtualDiskTypePreallocated
	}
	return s.write(file, disk)
}

func (s *Store) setUUID(request *types.SetVirtualDiskUuid) fault {
	file, disk, refusal := s.openUnlocked(request.Datacenter, request.Name)
	if refusal != nil {
		return refusal
	}
	uuid, ok := parseDiskUUID(request.Uuid)
	if !ok {
		return &types.InvalidArgument{InvalidProperty: "uuid"}
	}
	disk.UUID = uuid
	return s.write(file, disk)
}
