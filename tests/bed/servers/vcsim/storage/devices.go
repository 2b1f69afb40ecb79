package storage

import (
	"fmt"
	"reflect"
	"slices"
	"time"

	"github.com/vmware/govmomi/object"
	"github.com/vmware/govmomi/simulator"
	"github.com/vmware/govmomi/vim25/types"
)

const (
	scsiBuses          = 4
	unitsPerBus        = 16
	controllerUnit     = 7
	firstControllerKey = 1000
	firstDiskKey       = 2000
	// A PVSCSI controller can have this many units, and those past the usual 16 have keys of their own.
	unitsPerWideBus  = 64
	firstWideDiskKey = 131072
)

func controllersIn(devices object.VirtualDeviceList) object.VirtualDeviceList {
	return devices.SelectByType((*types.VirtualSCSIController)(nil))
}

func scsi(device types.BaseVirtualDevice) *types.VirtualSCSIController {
	if controller, ok := device.(types.BaseVirtualSCSIController); ok {
		return controller.GetVirtualSCSIController()
	}
	return nil
}

// diskKey follows from the slot, so a later disk in that slot gets the same key.
func diskKey(bus, unit int32) int32 {
	if unit >= unitsPerBus {
		return firstWideDiskKey + bus*unitsPerWideBus + unit
	}
	return firstDiskKey + bus*unitsPerBus + unit
}

func isFreeUnit(devices object.VirtualDeviceList, bus, unit int32) bool {
	return unit >= 0 && unit < unitsPerBus && unit != controllerUnit && devices.FindByKey(diskKey(bus, unit)) == nil
}

func isFreeBus(devices object.VirtualDeviceList, bus int32) bool {
	return bus >= 0 && bus < scsiBuses && devices.FindByKey(firstControllerKey+bus) == nil
}

// describeDisk is a file as a device shows it.
func describeDisk(bus, unit int32, mode string, file location, disk Disk) *types.VirtualDisk {
	key := diskKey(bus, unit)
	device := &types.VirtualDisk{CapacityInKB: disk.Bytes / kib, CapacityInBytes: disk.Bytes}
	device.VirtualDevice = types.VirtualDevice{
		Key:           key,
		ControllerKey: firstControllerKey + bus,
		UnitNumber:    &unit,
		DeviceInfo: &types.Description{
			Label:   fmt.Sprintf("Hard disk %d", bus*unitsPerBus+unit+1),
			Summary: fmt.Sprintf("%d KB", device.CapacityInKB),
		},
		Backing: &types.VirtualDiskFlatVer2BackingInfo{
			VirtualDeviceFileBackingInfo: fileBacking(file),
			DiskMode:                     mode,
			ThinProvisioned:              new(disk.isThin()),
			EagerlyScrub:                 new(disk.Type == types.VirtualDiskTypeEagerZeroedThick),
			Uuid:                         disk.UUID.dashed(),
			Sharing:                      string(types.VirtualDiskSharingSharingNone),
		},
	}
	if disk.FirstClass != nil {
		device.VDiskId = &types.ID{Id: disk.FirstClass.ID}
	}
	return device
}

func fileBacking(file location) types.VirtualDeviceFileBackingInfo {
	return types.VirtualDeviceFileBackingInfo{FileName: file.String(), Datastore: &file.datastore.Self}
}

// withFile is the device on another file, in the same slot and mode.
func withFile(device *types.VirtualDisk, file location, disk Disk) *types.VirtualDisk {
	bus := device.ControllerKey - firstControllerKey
	return describeDisk(bus, *device.UnitNumber, backingOf(device).DiskMode, file, disk)
}

func withoutDevice(devices object.VirtualDeviceList, key int32) object.VirtualDeviceList {
	return devices.Select(func(device types.BaseVirtualDevice) bool { return device.GetVirtualDevice().Key != key })
}

// withDevice adds the device, or replaces the one with its key.
func withDevice(devices object.VirtualDeviceList, device types.BaseVirtualDevice) object.VirtualDeviceList {
	return append(withoutDevice(devices, device.GetVirtualDevice().Key), device)
}

// setDevices is one change of the VM's configuration, of which watchers hear once.
func (s *Store) setDevices(vm *simulator.VirtualMachine, devices object.VirtualDeviceList, more ...types.PropertyChange) {
	disks := disksIn(devices)
	for _, controller := range controllersIn(devices) {
		listing := shallowCopy(controller)
		scsi(listing).Device = nil
		for _, disk := range disks {
			if disk.ControllerKey == scsi(listing).Key {
				scsi(listing).Device = append(scsi(listing).Device, disk.Key)
			}
		}
		devices = withDevice(devices, listing)
	}
	slices.SortFunc(devices, func(a, b types.BaseVirtualDevice) int {
		return int(a.GetVirtualDevice().Key - b.GetVirtualDevice().Key)
	})
	s.listOnDatastores(vm, disks)
	s.noteHolder(vm, disks)
	now := time.Now().UTC()
	s.update(vm, append(more,
		assign("config.hardware.device", []types.BaseVirtualDevice(devices)),
		assign("config.changeVersion", now.Format(time.RFC3339Nano)),
		assign("config.modified", now),
		assign("summary.config.numVirtualDisks", int32(len(disks))),
	)...)
}

func shallowCopy(device types.BaseVirtualDevice) types.BaseVirtualDevice {
	original := reflect.ValueOf(device).Elem()
	copied := reflect.New(original.Type())
	copied.Elem().Set(original)
	return copied.Interface().(types.BaseVirtualDevice)
}
