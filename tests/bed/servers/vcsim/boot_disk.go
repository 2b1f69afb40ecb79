package main

import (
	"context"

	"github.com/vmware/govmomi/object"
	"github.com/vmware/govmomi/vim25/types"
)

const bootDiskKiB = 16 << 20

// addBootDisk creates a thin disk in the VM's folder, on a new controller of the given type.
func (i *inventory) addBootDisk(ctx context.Context, vm reference, controllerType string) error {
	controller, err := object.VirtualDeviceList{}.CreateSCSIController(controllerType)
	if err != nil {
		return err
	}
	disk := &types.VirtualDisk{CapacityInKB: bootDiskKiB, VirtualDevice: types.VirtualDevice{
		ControllerKey: controller.GetVirtualDevice().Key,
		UnitNumber:    new(int32(0)),
		Backing: &types.VirtualDiskFlatVer2BackingInfo{
			DiskMode:        string(types.VirtualDiskModePersistent),
			ThinProvisioned: new(true),
		},
	}}
	changes, err := object.VirtualDeviceList{controller, disk}.ConfigSpec(types.VirtualDeviceConfigSpecOperationAdd)
	if err == nil {
		_, err = i.finish(i.vm(vm).Reconfigure(ctx, types.VirtualMachineConfigSpec{DeviceChange: changes}))
	}
	return err
}
