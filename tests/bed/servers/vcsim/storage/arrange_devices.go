package storage

import (
	"context"
	"errors"
	"fmt"

	"github.com/vmware/govmomi/object"
	"github.com/vmware/govmomi/simulator"
	"github.com/vmware/govmomi/vim25/types"
)

const paravirtual = "pvscsi"

// Attachment is a file on a VM. Only attaching reads the mode, and only moving the destination.
type Attachment struct{ VM, Path, Mode, Destination string }

// ControllerSpec names a type as govmomi does, such as "pvscsi".
type ControllerSpec struct{ VM, Type string }

// AddController takes the lowest free bus.
func (s *Store) AddController(_ context.Context, spec ControllerSpec) (Nothing, error) {
	vm, refusal := s.vm(spec.VM)
	if refusal != nil {
		return Nothing{}, asError(refusal)
	}
	return Nothing{}, s.addController(vm, spec.Type)
}

// Attach takes the first free slot, on a new PVSCSI controller if there is none. Locks apply.
func (s *Store) Attach(_ context.Context, request Attachment) (Nothing, error) {
	vm, refusal := s.vm(request.VM)
	if refusal != nil {
		return Nothing{}, asError(refusal)
	}
	disk := diskInFreeSlot(s.devicesOf(vm))
	if disk == nil {
		if err := s.addController(vm, paravirtual); err != nil {
			return Nothing{}, err
		}
		disk = diskInFreeSlot(s.devicesOf(vm))
	}
	backing := &types.VirtualDiskFlatVer2BackingInfo{DiskMode: request.Mode}
	backing.FileName, disk.Backing = request.Path, backing
	return Nothing{}, s.changeDevice(vm, types.VirtualDeviceConfigSpecOperationAdd, disk)
}

// Detach keeps the file.
func (s *Store) Detach(_ context.Context, request Attachment) (Nothing, error) {
	vm, device, err := s.attached(request)
	if err != nil {
		return Nothing{}, err
	}
	return Nothing{}, s.changeDevice(vm, types.VirtualDeviceConfigSpecOperationRemove, device)
}

// MoveAttached is a Storage vMotion of one disk. It creates the folders, and gives the new path.
func (s *Store) MoveAttached(_ context.Context, request Attachment) (string, error) {
	vm, device, err := s.attached(request)
	if err != nil {
		return "", err
	}
	if backingOf(device).Parent != nil {
		return "", errors.New("a disk under a snapshot cannot be moved")
	}
	to, refusal := s.locate(s.datacenterOf(vm), request.Destination)
	if refusal == nil {
		to, refusal = s.inEnsuredFolder(to)
	}
	if refusal == nil {
		refusal = s.move(s.chainOf(device)[0], to)
	}
	if refusal != nil {
		return "", asError(refusal)
	}
	disk, _ := to.read()
	s.setDevices(vm, withDevice(s.devicesOf(vm), withFile(device, to, disk)))
	return to.String(), nil
}

func (s *Store) attached(request Attachment) (*simulator.VirtualMachine, *types.VirtualDisk, error) {
	vm, refusal := s.vm(request.VM)
	if refusal != nil {
		return nil, nil, asError(refusal)
	}
	file, refusal := s.locate(s.datacenterOf(vm), request.Path)
	if refusal != nil {
		return nil, nil, asError(refusal)
	}
	device := s.diskUsing(s.devicesOf(vm), file)
	if device == nil {
		return nil, nil, fmt.Errorf("%s is not attached to %s", file, vm.Name)
	}
	return vm, device, nil
}

func (s *Store) addController(vm *simulator.VirtualMachine, kind string) error {
	controller, err := s.devicesOf(vm).CreateSCSIController(kind)
	if err != nil {
		return err
	}
	return s.changeDevice(vm, types.VirtualDeviceConfigSpecOperationAdd, controller)
}

func (s *Store) changeDevice(
	vm *simulator.VirtualMachine, operation types.VirtualDeviceConfigSpecOperation, device types.BaseVirtualDevice,
) error {
	change := &types.VirtualDeviceConfigSpec{Operation: operation, Device: device}
	spec := types.VirtualMachineConfigSpec{DeviceChange: []types.BaseVirtualDeviceConfigSpec{change}}
	return asError(s.reconfigure(s.newContext(), vm, spec))
}

func diskInFreeSlot(devices object.VirtualDeviceList) *types.VirtualDisk {
	for _, controller := range controllersIn(devices) {
		for unit := range int32(unitsPerBus) {
			if isFreeUnit(devices, scsi(controller).BusNumber, unit) {
				slot := types.VirtualDevice{ControllerKey: scsi(controller).Key, UnitNumber: &unit}
				return &types.VirtualDisk{VirtualDevice: slot}
			}
		}
	}
	return nil
}
