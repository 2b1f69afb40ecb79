package storage

import (
	"context"
	"fmt"

	"github.com/vmware/govmomi/vim25/types"
)

// Rewiring names an attached disk, and the kind of controller that it is to be on: "sata" or "nvme".
type Rewiring struct{ VM, Path, Bus string }

// Rewire moves a disk to a new controller that is not SCSI. Both get the keys that vSphere gives them.
func (s *Store) Rewire(_ context.Context, request Rewiring) (Nothing, error) {
	vm, device, err := s.attached(Attachment{VM: request.VM, Path: request.Path})
	if err != nil {
		return Nothing{}, err
	}
	moved := *device
	var controller types.BaseVirtualDevice
	switch request.Bus {
	case "sata":
		controller, moved.ControllerKey, moved.Key = new(types.VirtualAHCIController), 15000, 16000
	case "nvme":
		controller, moved.ControllerKey, moved.Key = new(types.VirtualNVMEController), 31000, 32000
	default:
		return Nothing{}, fmt.Errorf("%q is neither sata nor nvme", request.Bus)
	}
	controller.GetVirtualDevice().Key, moved.UnitNumber = moved.ControllerKey, new(int32(0))
	s.setDevices(vm, withDevice(withDevice(withoutDevice(s.devicesOf(vm), device.Key), controller), &moved))
	return Nothing{}, nil
}

// BootFrom makes an attached disk the only entry of its VM's boot order.
func (s *Store) BootFrom(_ context.Context, request Attachment) (Nothing, error) {
	vm, device, err := s.attached(request)
	if err != nil {
		return Nothing{}, err
	}
	entry := &types.VirtualMachineBootOptionsBootableDiskDevice{DeviceKey: device.Key}
	options := &types.VirtualMachineBootOptions{BootOrder: []types.BaseVirtualMachineBootOptionsBootableDevice{entry}}
	s.setDevices(vm, s.devicesOf(vm), assign("config.bootOptions", options))
	return Nothing{}, nil
}
